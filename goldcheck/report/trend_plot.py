"""Shares over time, with a panel for each category."""

import math
import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from goldcheck.report.numbers import Record
from goldcheck.report.plotting import (
    BLUE,
    ORANGE,
    WIDTH,
    add_axes,
    add_heading,
    add_legend,
    column,
    percent_tick,
    short_name,
)
from goldcheck.report.sections.by_group import GroupView
from goldcheck.stats.result import level
from goldcheck.stats.shares.groups import BLANK

PERIOD = re.compile(r"(\d+)(?:-([WQ]?)(\d+))?")
IN_A_YEAR = {"W": 53, "Q": 4, "": 12}
PANEL_HEIGHT = 1.6
ROOMY_PERIODS = 40
MOST_TICKS = 4


def trend_plot(view: GroupView) -> Figure:
    across = min(len(view.categories), 2)
    down, width = math.ceil(len(view.categories) / across), WIDTH / across
    figure = Figure((WIDTH, down * PANEL_HEIGHT + 0.3))
    for place, name in enumerate(view.categories):
        row, side = divmod(place, across)
        bottom = (down - row - 1) * PANEL_HEIGHT + 0.3
        axes = add_axes(figure, side * width + 0.5, bottom, width - 0.8, PANEL_HEIGHT - 0.6)
        _panel(axes, [row for row in view.by_category[name] if row["group"] != BLANK], view)
        add_heading(axes, short_name(name))
    add_legend(figure, figure.axes[0])
    return figure


def _panel(axes: Axes, rows: list[Record], view: GroupView) -> None:
    times = np.array([_time(row["group"]) for row in rows])
    dot, line = (3.5, 1.2) if len(rows) <= ROOMY_PERIODS else (1.2, 0.4)
    naive, label = column(rows, "share_naive"), "Naive: the model's own"
    axes.plot(times, naive, "D-", ms=dot, lw=line * 0.7, mfc="white", color=ORANGE, label=label)
    if not np.isnan(corrected := column(rows, "share_corrected")).all():
        label = f"Corrected, with {level(view.result['conf'])} interval"
        limits = column(rows, "ci_lo"), column(rows, "ci_hi")
        axes.vlines(times, *limits, BLUE, lw=line, alpha=0.6)
        axes.plot(times, corrected, "o", ms=dot, color=BLUE, label=label)
    # Spread evenly over time, so that the names never overlap.
    marks = [0]
    for place in range(1, len(rows)):
        if times[place] - times[marks[-1]] >= np.ptp(times) / (MOST_TICKS - 0.1):
            marks.append(place)
    axes.set_xticks(times[marks], [rows[place]["group"] for place in marks])
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(percent_tick)
    axes.grid(axis="y")


def _time(period: str) -> float:
    """In years, so that a period without texts leaves a gap."""
    year, kind, number = PERIOD.findall(period)[0]
    return int(year) + (int(number or 1) - 1) / IN_A_YEAR[kind]
