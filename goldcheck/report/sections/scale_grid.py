"""The plots of a scale. Each takes a part of results.json and returns a Figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from goldcheck.report.numbers import Record
from goldcheck.report.plotting import (
    BLUE,
    FONT_SIZE,
    MUTED,
    ORANGE,
    WIDTH,
    add_axes,
    add_heading,
    add_legend,
    column,
    name_rows,
    room_for,
    short_name,
    write,
)
from goldcheck.stats.result import level

GREEN = "#2b7a5b"
PARAMETERS = {"a": ("Slopes", BLUE, "o"), "d": ("Intercepts", ORANGE, "s")}


def items_plot(calibration: Record) -> Figure:
    """Each item's slope and intercept with their intervals, beside those of the naive fit."""
    rows, naive = calibration["items"], calibration["naive"]
    names, places = [short_name(row["item"]) for row in rows], np.arange(len(rows))
    height, left = max(0.175 * len(rows), 0.9), room_for(names)
    figure, width = Figure((WIDTH, height + 0.9)), (WIDTH - left - 0.5) / 2
    label = f"Calibrated, with {level(calibration['fit']['conf'])} interval"
    for panel, (key, (title, _, _)) in enumerate(PARAMETERS.items()):
        axes = add_axes(figure, left + panel * (width + 0.3), 0.3, width, height)
        if naive:
            pooled = column(naive["items"], key)
            axes.plot(pooled, places, "D", ms=4.8, mfc="white", color=ORANGE, label="Naive: pooled")
        axes.hlines(places, column(rows, f"{key}_lo"), column(rows, f"{key}_hi"), BLUE, lw=1.3)
        axes.plot(column(rows, key), places, "o", ms=4.8, color=BLUE, label=label)
        axes.axvline(0, color=MUTED, lw=0.6)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.grid(axis="x")
        name_rows(axes, [""] * len(names) if panel else names)
        add_heading(axes, f"{title} ({key})")
    add_legend(figure, axes)
    return figure


def scale_lambda_plot(grid: Record) -> Figure:
    """Bias over λ, and ability risk over λ."""
    figure = Figure((WIDTH, 3.3))
    left, right = (add_axes(figure, x, 1.0, 2.9, 1.95) for x in (0.55, 4.2))
    _draw_bias(left, grid)
    _draw_risk(right, grid)
    for axes in (left, right):
        axes.set_xlim(-0.03, 1.03)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        below = {"transform": axes.transAxes, "color": MUTED}
        write(axes, 0.5, -0.17, "λ, the weight on the LLM's responses", ha="center", **below)
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.23),
            ncols=2,
            frameon=False,
            fontsize=FONT_SIZE,
        )
    return figure


def _draw_bias(axes: Axes, grid: Record) -> None:
    for row in grid["naive_bias"]:
        title, colour, marker = PARAMETERS[row["parameter"]]
        _draw_band(axes, grid, f"bias_{row['parameter']}", title, colour, marker)
        if row["bias"] is not None:
            axes.axhline(row["bias"], color=colour, lw=1.1, ls="--", label="Naive pooling")
    axes.axhline(0, color=MUTED, lw=0.6)
    add_heading(axes, "Mean bias, ±2 Monte Carlo SE")


def _draw_risk(axes: Axes, grid: Record) -> None:
    _draw_band(axes, grid, "risk", "Mean risk", GREEN, "o")
    if grid["best_lambda"] is not None:
        axes.axvline(grid["best_lambda"], color=MUTED, lw=0.8, ls=":", label="Lowest mean")
    optima = [lam for lam in grid["best_lambda_by_replication"] if lam is not None]
    axes.vlines(
        optima,
        0,
        0.06,
        GREEN,
        lw=0.9,
        transform=axes.get_xaxis_transform(),
        label="Each replication's best",
    )
    low, high = axes.get_ylim()
    axes.set_ylim(max(low - 0.1 * (high - low), 0), high)  # room for the ticks
    add_heading(axes, "Ability risk, ±2 Monte Carlo SE")


def _draw_band(axes: Axes, grid: Record, key: str, label: str, colour: str, marker: str) -> None:
    lam, mean, se = (column(grid["curve"], name) for name in ("lam", key, f"{key}_se"))
    axes.fill_between(lam, mean - 2 * se, mean + 2 * se, color=colour, alpha=0.15, lw=0)
    axes.plot(lam, mean, f"{marker}-", ms=3, lw=1.3, color=colour, label=label)
