"""Bias and risk of a scale's calibration over λ. `goldcheck simulate` draws the same plot."""

import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from goldcheck.report.blocks import Heading, Notes, Plot, Table
from goldcheck.report.numbers import decimal, rows_of
from goldcheck.report.parts import Artifact, Part
from goldcheck.report.plotting import BLUE, GREEN, LEGEND, MUTED, ORANGE, WIDTH, Panel, rule
from goldcheck.stats import ScaleGrid

PARAMETERS = {"a": ("Slopes", BLUE, "o"), "d": ("Intercepts", ORANGE, "s")}
MEASURES = [
    ("Slope bias", "bias_a", "z.3f"),
    ("Intercept bias", "bias_d", "z.3f"),
    ("Ability risk", "risk", ".4f"),
    ("Coverage", "coverage", ".1%"),
    ("Failed fits", "failed", ","),
]


def grid_parts(grid: ScaleGrid) -> Iterator[Part]:
    plot = Plot(
        lambda: scale_lambda_plot(grid),
        "Bias of the item parameters, and ability risk, over λ.",
        "λ = 0 uses the gold answers alone. Ability risk is the variance that uncertain item "
        f"parameters add to a score. From {grid.replications:,} simulated calibrations on "
        f"{grid.n_observed:,} audited and {grid.n_generated:,} other units (seed {grid.seed}).",
    )
    rows = [[title, *(decimal(x, form) for x in grid.curve[key])] for title, key, form in MEASURES]
    table = Table(["λ", *(f"{lam:g}" for lam in grid.curve["lam"])], rows, style="short")
    notes = Notes([*grid.summary, *grid.notes])
    yield from (Heading("Bias and risk over λ"), plot, table, notes)
    yield Artifact("lambda", [Heading("Bias and risk of the scale over λ"), plot, notes])


def scale_lambda_plot(grid: ScaleGrid) -> Figure:
    """Bias over λ, and ability risk over λ."""
    figure = Figure((WIDTH, 3.3))
    left, right = (Panel(figure, x, 1.0, 2.9, 1.95) for x in (0.55, 4.2))
    _draw_bias(left, grid)
    _draw_risk(right, grid)
    for panel in (left, right):
        panel.set_xlim(-0.03, 1.03)
        rule(panel.yaxis, 5)
        below = {"transform": panel.transAxes, "color": MUTED}
        panel.write(0.5, -0.17, "λ, the weight on the LLM's responses", ha="center", **below)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.23), ncols=2, **LEGEND)
    return figure


def _draw_bias(panel: Panel, grid: ScaleGrid) -> None:
    for row in rows_of(grid.naive_bias):
        title, colour, marker = PARAMETERS[row.parameter]
        _draw_band(panel, grid, f"bias_{row.parameter}", title, colour, marker)
        if math.isfinite(row.bias):
            panel.axhline(row.bias, color=colour, lw=1.1, ls="--", label="Naive pooling")
    panel.axhline(0, color=MUTED, lw=0.6)
    panel.add_heading("Mean bias, ±2 Monte Carlo SE")


def _draw_risk(panel: Panel, grid: ScaleGrid) -> None:
    _draw_band(panel, grid, "risk", "Mean risk", GREEN, "o")
    if grid.best_lambda is not None:
        panel.axvline(grid.best_lambda, color=MUTED, lw=0.8, ls=":", label="Lowest mean")
    optima = [lam for lam in grid.best_lambda_by_replication if lam is not None]
    foot = panel.get_xaxis_transform()
    panel.vlines(optima, 0, 0.06, GREEN, lw=0.9, transform=foot, label="Each replication's best")
    low, high = panel.get_ylim()
    panel.set_ylim(max(low - 0.1 * (high - low), 0), high)  # room for the ticks
    panel.add_heading("Ability risk, ±2 Monte Carlo SE")


def _draw_band(panel: Panel, grid: ScaleGrid, key: str, name: str, colour: str, dot: str) -> None:
    lam, mean, se = (grid.curve[column] for column in ("lam", key, f"{key}_se"))
    panel.fill_between(lam, mean - 2 * se, mean + 2 * se, color=colour, alpha=0.15, lw=0)
    panel.plot(lam, mean, f"{dot}-", ms=3, lw=1.3, color=colour, label=name)
