"""The plots. Each takes a part of results.json and returns a Figure."""

from collections import Counter

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from goldcheck.report.numbers import Record
from goldcheck.report.plotting import (
    BLUE,
    FONT_SIZE,
    INK,
    MUTED,
    ORANGE,
    RULE,
    WIDTH,
    add_axes,
    add_heading,
    add_legend,
    column,
    name_rows,
    percent_tick,
    room_for,
    short_name,
    write,
)
from goldcheck.report.sections.shares import leading
from goldcheck.stats.agreement.scores import NO_ANSWER
from goldcheck.stats.result import level

MOST_CATEGORIES = 80  # what a printed page holds
ROOMY_CATEGORIES = 30


def shares_plot(rows: list[Record], conf: float | None = None) -> Figure:
    """The naive shares and, given their confidence level, the corrected ones with intervals."""
    kept = {row["category"] for row in leading(rows, MOST_CATEGORIES)}
    rows = [row for row in rows if row["category"] in kept]
    names = [short_name(row["category"]) for row in rows]
    step, size = (0.175, FONT_SIZE) if len(rows) <= ROOMY_CATEGORIES else (0.105, 6.0)
    height, left = max(step * len(rows), 0.7), room_for(names, size)
    figure = Figure((WIDTH, height + 0.65))
    axes = add_axes(figure, left, 0.3, WIDTH - left - 0.25, height)
    places, naive, dot = np.arange(len(rows)), column(rows, "share_naive"), size * 0.6
    axes.hlines(places, 0, 1, RULE, lw=0.4, transform=axes.get_yaxis_transform(), zorder=0)
    axes.plot(naive, places, "D", ms=dot, mfc="white", color=ORANGE, label="Naive: the model's own")
    if conf is not None:
        label = f"Corrected, with {level(conf)} interval"
        axes.hlines(places, column(rows, "ci_lo"), column(rows, "ci_hi"), BLUE, lw=1.3)
        axes.plot(column(rows, "share_corrected"), places, "o", ms=dot, color=BLUE, label=label)
    axes.axvline(0, color=MUTED, lw=0.6)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(percent_tick)
    axes.grid(axis="x")
    name_rows(axes, names, size)
    add_legend(figure, axes)
    return figure


def comparison_plot(comparison: Record) -> Figure:
    """Agreement and kappa with their intervals, on one scale, for each labeller."""
    measures = {"agreement": "Agreement", "kappa": "Kappa"}
    if comparison["residual"] is not None:
        measures["agreement_substantive"] = "Substantive agreement"
    styles = {"model": (BLUE, "o", -0.15), "baseline": (ORANGE, "s", 0.15)}
    height, left = 0.38 * len(measures), room_for(list(measures.values()))
    figure = Figure((WIDTH, height + 0.65))
    axes = add_axes(figure, left, 0.3, WIDTH - left - 0.25, height)
    for who, (colour, marker, shift) in styles.items():
        if comparison[who]:
            scores = [comparison[who][measure] for measure in measures]
            places = np.arange(len(scores)) + (shift if comparison["baseline"] else 0)
            axes.hlines(places, column(scores, "ci_lo"), column(scores, "ci_hi"), colour, lw=1.3)
            estimates = column(scores, "estimate")
            axes.plot(estimates, places, marker, ms=5, color=colour, label=who.capitalize())
    axes.set_xlim(min(axes.get_xlim()[0], 0), 1.02)
    axes.grid(axis="x")
    name_rows(axes, list(measures.values()))
    add_legend(figure, axes)
    return figure


def confusion_plot(scores: Record) -> Figure:
    """One labeller's labels against gold. A cell is shaded by its share of the gold row."""
    errors = Counter(
        {r["category"]: r["n_gold"] + r["n_predicted"] - 2 * r["correct"] for r in scores["table"]}
    )
    kept = dict(errors.most_common(MOST_CATEGORIES))
    totals = {r["category"]: r["n_gold"] for r in scores["table"] if r["category"] in kept}
    labels = [*totals, None] if scores["n_no_answer"] else [*totals]
    place = {label: index for index, label in enumerate(labels)}
    names = [NO_ANSWER if label is None else short_name(label) for label in labels]
    roomy = len(totals) <= ROOMY_CATEGORIES
    size = FONT_SIZE if roomy else 4.5
    margin = room_for(names, size) + 0.2
    cell = min(0.55, (WIDTH - margin - 0.1) / len(labels))
    across, down = cell * len(labels), cell * len(totals)
    figure = Figure((WIDTH, down + margin + 0.05))
    left = margin + (WIDTH - margin - across) / 2
    axes = add_axes(figure, left, 0.05, across, down)
    axes.set_axis_off()
    axes.set_xlim(-0.5, len(labels) - 0.5)
    name_rows(axes, names[: len(totals)], size)
    for x, name in enumerate(names):
        write(axes, x, -0.5 - 0.06 / cell, name, size=size, rotation=90, ha="center", va="bottom")
    edge = -0.5 - (margin - 0.12) / cell
    write(axes, (len(labels) - 1) / 2, edge, "Label given", ha="center", color=MUTED)
    write(axes, edge, (len(totals) - 1) / 2, "Gold", rotation=90, va="center", color=MUTED)
    rows, columns = np.arange(len(totals) + 1) - 0.5, np.arange(len(labels) + 1) - 0.5
    axes.hlines(rows, columns[0], columns[-1], RULE, lw=0.4, clip_on=False)
    axes.vlines(columns, rows[0], rows[-1], RULE, lw=0.4, clip_on=False)

    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    squares, colours = [], []
    for pair in scores["confusion"]:
        if pair["gold"] in totals and pair["label"] in place:
            x, y, n = place[pair["label"]], place[pair["gold"]], pair["n"]
            depth = 0.15 + 0.7 * n / totals[pair["gold"]]
            squares.append(corners + np.array([x, y]))
            colours.append(colormaps["Blues" if x == y else "Oranges"](depth))
            if roomy:
                fit = min(FONT_SIZE, 72 * cell / (0.7 * max(len(str(n)), 2)))
                ink = "white" if depth > 0.6 else INK
                write(axes, x, y, str(n), ha="center", size=fit, color=ink)
    axes.add_collection(PolyCollection(squares, facecolors=colours, lw=0), autolim=False)
    return figure


def lambda_plot(grid: Record) -> Figure:
    """Bias and error over λ. They share a scale, which shows how little of the error is bias."""
    figure = Figure((WIDTH, 2.3))
    axes = add_axes(figure, 0.5, 0.45, WIDTH - 0.75, 1.5)
    lam = column(grid["overall"], "lam")
    error, bias = (100 * column(grid["overall"], name) for name in ("rmse", "bias"))
    axes.plot(lam, error, "o-", ms=3.5, lw=1.3, color=BLUE, label="Root mean squared error")
    axes.plot(
        lam, bias, "s-", ms=3, lw=1.3, color=ORANGE, label="Mean absolute bias", clip_on=False
    )
    if grid["best_lambda"] is not None:
        axes.axvline(grid["best_lambda"], color=MUTED, lw=0.8, ls="--", label="Lowest error")
    axes.set_ylim(0, 1.12 * axes.get_ylim()[1])
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="y")
    add_heading(axes, "Percentage points")
    below = {"transform": axes.transAxes, "color": MUTED}
    write(axes, 0.5, -0.23, "λ, the weight on the model's labels", ha="center", **below)
    add_legend(figure, axes)
    return figure
