"""Bias and error of a variable's shares over λ, from simulated audits."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Heading, Notes, Plot, Table
from goldcheck.report.numbers import decimal, percent
from goldcheck.report.parts import Artifact, Findings, Part
from goldcheck.report.plotting import BLUE, MUTED, ORANGE, WIDTH, Panel
from goldcheck.stats import ShareGrid
from goldcheck.stats.result import counted, level


def section(results: Results, name: str) -> Iterator[Part]:
    grid, correction = results.lambda_grid.get(name), results.correction.get(name)
    if not isinstance(grid, ShareGrid):
        return
    yield Heading("Bias and error over λ")
    if (best := grid.best_lambda) is None:
        yield Notes(grid.notes)
        return
    is_headline = correction is not None and correction.estimator == "difference"
    yield Findings([_finding(grid, is_headline)])
    at_one = "the correction in this report" if is_headline else "the difference estimator"
    plot = Plot(
        lambda: _plot(grid, best),
        f"Bias and error of the shares of {name} over λ.",
        f"λ = 0 uses the audit alone, and λ = 1 is {at_one}. Pooled over the categories, from "
        f"{grid.replications:,} simulated audits of {grid.n_audit:,} out of "
        f"{counted(grid.n_corpus, 'unit')} (seed {grid.seed}). A bias near its simulation error "
        "is noise.",
    )
    yield from (plot, Artifact("lambda", [Heading(f"Bias and error of {name} over λ"), plot]))
    rows = [
        ["Error, points", *grid.overall["rmse"].map(_points)],
        ["Bias, points", *grid.overall["bias"].map(_points)],
        ["Its simulation error", *grid.overall["bias_se"].map(_points)],
        ["Mean coverage", *grid.overall["coverage"].map(percent)],
        ["Lowest coverage", *grid.overall["coverage_min"].map(percent)],
    ]
    yield Table(["λ", *(f"{lam:g}" for lam in grid.overall["lam"])], rows, style="short")
    meaning = f"Coverage is how often a category's {level(grid.conf)} interval held the true share."
    yield Notes([meaning, *grid.notes])


def _points(error: float) -> str:
    return decimal(100 * error, ".2f")


def _finding(grid: ShareGrid, is_headline: bool) -> str:
    error, best = dict(grid.overall[["lam", "rmse"]].to_numpy()), grid.best_lambda
    sentence = (
        f"In simulated audits like this one, a share's typical error is {_points(error[0])} "
        f"points from the audit alone (λ = 0) and {_points(error[1])} with the "
        f"{'correction used here' if is_headline else 'difference estimator'} (λ = 1). "
        f"It is lowest at λ = {best:g}"
    )
    sentence += "." if best in (0, 1) else f" ({_points(error[best])})."
    if error[1] > error[0]:
        sentence += " At λ = 1, the model's labels show no gain over the audit alone."
    return sentence


def _plot(grid: ShareGrid, best: float) -> Figure:
    """Bias and error share a scale, which shows how little of the error is bias."""
    figure = Figure((WIDTH, 2.3))
    panel = Panel(figure, 0.5, 0.45, WIDTH - 0.75, 1.5)
    lam, error, bias = grid.overall["lam"], 100 * grid.overall["rmse"], 100 * grid.overall["bias"]
    panel.plot(lam, error, "o-", ms=3.5, lw=1.3, color=BLUE, label="Root mean squared error")
    panel.plot(
        lam, bias, "s-", ms=3, lw=1.3, color=ORANGE, label="Mean absolute bias", clip_on=False
    )
    panel.axvline(best, color=MUTED, lw=0.8, ls="--", label="Lowest error")
    panel.set_ylim(0, 1.12 * panel.get_ylim()[1])
    panel.yaxis.set_major_locator(MaxNLocator(4))
    panel.grid(axis="y")
    panel.add_heading("Percentage points")
    below = {"transform": panel.transAxes, "color": MUTED}
    panel.write(0.5, -0.23, "λ, the weight on the model's labels", ha="center", **below)
    panel.add_legend()
    return figure
