"""A scale: its items' parameters, and the model's answers to them."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Facts, Heading, Notes, Plot, Table
from goldcheck.report.numbers import UNDEFINED, decimal, interval, percent, rows_of, score
from goldcheck.report.parts import Artifact, Findings, InTerminal, Part
from goldcheck.report.plotting import BLUE, MUTED, ORANGE, WIDTH, Panel, room_for, rule, short_name
from goldcheck.report.sections.scale_grid import PARAMETERS, grid_parts
from goldcheck.report.sections.shares import headline, scope
from goldcheck.report.text import Span
from goldcheck.stats import Calibration, ScaleGrid
from goldcheck.stats.result import counted, level


def section(results: Results) -> Iterator[Part]:
    items = results.study.scale
    if not items or results.run.source is None:
        return
    yield Facts([(Span("name", item), results.variables[item].question) for item in items])
    answers = _answer_table(results)
    if results.calibration:
        yield from _parameters(results.calibration)
    else:
        yield Findings([f"The scale's {counted(len(items), 'item')} are not calibrated."])
        yield InTerminal(answers)
    if isinstance(grid := results.lambda_grid.get("scale"), ScaleGrid):
        yield from grid_parts(grid)
    yield from (Heading("The model's answers, item by item"), answers)
    grouped = ", with its shares by group" if any(results.groups.values()) else ""
    yield Notes([*_answer_notes(results), f"results.json has each item's full analyses{grouped}."])


def _parameters(calibration: Calibration) -> Iterator[Part]:
    fit, table = calibration.fit, _parameter_table(calibration)
    helped = f", with the model's for {fit.n_generated:,} more" if fit.n_generated else ""
    findings = [
        f"The {counted(len(fit.items), 'item')} are calibrated ({fit.model.upper()}) on the gold "
        f"answers for {counted(fit.n_observed, 'test unit')}{helped}.",
        *calibration.summary,
        *calibration.notes,
        "The ability scores in labels.csv (theta) apply these parameters to the model's answers, "
        "so each score keeps the model's errors. A score of −6 or 6 means off the scale.",
    ]
    caption = (
        "The chance of a yes is logistic(a θ + d), where the trait θ is standard normal. The fit "
        f"is at λ = {calibration.best_lambda:.3g}."
    )
    if calibration.naive:
        caption += (
            " The naive fit takes the model's answers for more human ones, and inherits their bias."
        )
    plot = Plot(lambda: _plot(calibration), "Each item's slope and intercept.", caption)
    yield from (Findings(findings), Heading("Item parameters"), plot, table, InTerminal(table))
    yield Artifact("scale", [Heading("The scale's item parameters"), table, Notes(findings)])


def _parameter_table(calibration: Calibration) -> Table:
    """The calibrated parameters, beside those of each other fit that there is."""
    table = Table.named("Item", calibration.items["item"])
    shown = calibration.table.drop(columns="item").map(decimal)
    table.add("Slope a (SE)", shown["a"] + " (" + shown["se_a"] + ")")
    table.add("Intercept d (SE)", shown["d"] + " (" + shown["se_d"] + ")")
    for fit, title in (("human", "Human-only a, d"), ("naive", "Naive a, d")):
        if f"a_{fit}" in shown:
            table.add(title, shown[f"a_{fit}"] + ", " + shown[f"d_{fit}"])
    return table


def _answer_table(results: Results) -> Table:
    """Each item's share of yes, and its agreement with gold. Empty columns are left out."""
    rows = [dict(_answer_row(results, item)) for item in results.study.scale]
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return Table(titles, [[row.get(title, UNDEFINED) for title in titles] for row in rows])


def _answer_row(results: Results, item: str) -> Iterator[tuple[str, str]]:
    yield "Item", item
    correction = results.correction.get(item)
    if (table := correction.table if correction else results.shares.get(item)) is not None:
        [yes] = [row for row in rows_of(table) if row.category == "yes"]
        yield "Yes, naive", percent(yes.share_naive)
        if correction:
            yield "Corrected", percent(yes.share_corrected)
            yield f"{level(correction.conf)} interval", interval(yes.ci_lo, yes.ci_hi)
    if comparison := results.comparison.get(item):
        yield "Agreement", score(comparison.model.agreement)
        yield "Kappa", score(comparison.model.kappa, decimal)


def _answer_notes(results: Results) -> Iterator[str]:
    """The caveats of the items' own analyses. One that holds for all items is said once."""
    concerned: dict[str, list[str]] = {}
    for item in results.study.scale:
        for note in _item_notes(results, item):
            concerned.setdefault(note, []).append(item)
    for note, items in concerned.items():
        yield note if len(items) == len(results.study.scale) else f"{', '.join(items)}: {note}"


def _item_notes(results: Results, item: str) -> Iterator[str]:
    comparison = results.comparison.get(item)
    if comparison and comparison.partial_notice:
        yield comparison.partial_notice
    if correction := results.correction.get(item):
        yield f"The shares are those of {scope(results, correction)}. {headline(correction)}"
        yield from correction.notes
    if comparison and comparison.weighted:
        yield "Agreement and kappa are weighted by the sampling design."


def _plot(calibration: Calibration) -> Figure:
    """Each item's slope and intercept with their intervals, beside those of the naive fit."""
    items, naive = calibration.items, calibration.naive
    names, places = [short_name(item) for item in items["item"]], np.arange(len(items))
    height, left = max(0.175 * len(items), 0.9), room_for(names)
    figure, width = Figure((WIDTH, height + 0.9)), (WIDTH - left - 0.5) / 2
    label = f"Calibrated, with {level(calibration.fit.conf)} interval"
    for side, (key, (title, _, _)) in enumerate(PARAMETERS.items()):
        panel = Panel(figure, left + side * (width + 0.3), 0.3, width, height)
        if naive:
            pooled = naive.items[key]
            panel.plot(
                pooled, places, "D", ms=4.8, mfc="white", color=ORANGE, label="Naive: pooled"
            )
        panel.hlines(places, items[f"{key}_lo"], items[f"{key}_hi"], BLUE, lw=1.3)
        panel.plot(items[key], places, "o", ms=4.8, color=BLUE, label=label)
        panel.axvline(0, color=MUTED, lw=0.6)
        rule(panel.xaxis, 6)
        panel.name_rows([""] * len(names) if side else names)
        panel.add_heading(f"{title} ({key})")
    panel.add_legend()
    return figure
