"""Agreement with gold: each labeller's scores, and the model's confusions."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from goldcheck.analysis.results import Results
from goldcheck.report import plotting
from goldcheck.report.blocks import Heading, Notes, Paragraph, Plot, Table
from goldcheck.report.numbers import decimal, number, percent, points, score
from goldcheck.report.parts import Artifact, Findings, Part
from goldcheck.report.plotting import FONT_SIZE, MOST_CATEGORIES, MUTED, RULE, WIDTH
from goldcheck.report.text import BREAK, Span, Text
from goldcheck.stats import Comparison, LabellerScores, Score
from goldcheck.stats.result import counted, level

MISTAKES_LISTED = 10
STYLES = {"Model": (plotting.BLUE, "o", -0.15), "Baseline": (plotting.ORANGE, "s", 0.15)}


def section(results: Results, name: str) -> Iterator[Part]:
    if not (result := results.comparison.get(name)):
        return
    sentences = result.partial_notice, _finding(results, result), result.verdict
    yield Findings([sentence for sentence in sentences if sentence])
    yield Heading("Agreement with gold")
    if result.partial_notice:
        yield Paragraph(result.partial_notice, "notice partial")
    elif result.verdict:
        yield Paragraph(result.verdict, "lead")
    yield Plot(lambda: _score_plot(result), f"Agreement with gold on {name}.", _caption(result))
    yield _score_table(result)
    if result.n_only_model_right is not None:
        yield Paragraph(
            f"Only the model is right on {counted(result.n_only_model_right, 'unit')}, and only "
            f"the baseline on {result.n_only_baseline_right:,}"
            f"{', before weighting' if result.weighted else ''}."
        )
    yield Notes(result.notes)
    yield from _precision_and_recall(result)
    yield from _confusions(name, result)
    yield _artifact(name, result)


def _labellers(result: Comparison) -> dict[str, LabellerScores]:
    return {"Model": result.model} | ({"Baseline": result.baseline} if result.baseline else {})


def _finding(results: Results, result: Comparison) -> str:
    weighted = ", weighted by the sampling design" if result.weighted else ""
    sentence = (
        f"On {counted(result.excerpts_scored, 'test unit')}{weighted}, the model's agreement with "
        f"gold is {score(result.model.agreement)} and its kappa is "
        f"{score(result.model.kappa, decimal)}."
    )
    if baseline := result.baseline:
        agreement, kappa = score(baseline.agreement), score(baseline.kappa, decimal)
        sentence += f" The baseline's are {agreement} and {kappa}."
    if results.gold and results.gold.sample == "other":
        sentence += " These units are not a random sample, so the corpus may score differently."
    return sentence


def _caption(result: Comparison) -> str:
    if result.weighted:
        also = " and its difference" if result.baseline else ""
        methods = f"score intervals for agreement{also}, bootstrap within strata for kappa{also}"
    else:
        also = " and the paired differences" if result.baseline else ""
        methods = f"Wilson for agreement, bootstrap for kappa{also}"
    caption = (
        f"{'Weighted scores' if result.weighted else 'Scores'} on "
        f"{counted(result.excerpts_scored, 'test unit')}, with {level(result.conf)} intervals: "
        f"{methods} ({counted(result.resamples, 'resample')}, seed {result.seed})."
    )
    if result.weighted:
        caption += " Each unit counts for the units that it stands for in its stratum."
    if (label := result.residual) is not None:
        caption += f" Substantive agreement leaves out the units whose gold label is “{label}”."
    return caption


def _score_table(result: Comparison) -> Table:
    def with_counts(value: Score) -> Text:
        if not value.n:
            return score(value)
        return score(value), BREAK, Span("muted", f"{value.correct:,}/{value.n:,}")

    measures = ["Agreement", "Cohen's kappa", "Substantive agreement", "Macro-F1"]
    table = Table.named("Measure", measures, style="short")
    for who, own in _labellers(result).items():
        agreement, substantive = with_counts(own.agreement), with_counts(own.agreement_substantive)
        table.add(who, [agreement, score(own.kappa, decimal), substantive, decimal(own.macro_f1)])
    if gap := result.difference:
        agreement = score(gap.agreement, points), BREAK, Span("muted", "points")
        table.add("Model less baseline", [agreement, score(gap.kappa, decimal), "", ""])
    if result.residual is None:
        table.rows = [row for row in table.rows if row[0] != "Substantive agreement"]
    return table


def _precision_and_recall(result: Comparison) -> Iterator[Part]:
    yield Heading("Precision and recall")
    intro = (
        "Precision is the share of a label's uses that gold confirms. Recall is the share of a "
        "gold category that was found. A dash means there is nothing to divide by. Macro-F1 is "
        "the mean F1 of the categories that gold or the labeller used."
    )
    if result.weighted:
        intro += " Precision, recall and F1 are weighted; the counts are not."
    yield Paragraph(intro, "intro")
    table = Table.named("Category", result.model.table["category"])
    table.add("In gold", result.model.table["n_gold"].map(number))
    for scores in _labellers(result).values():
        table.add("Given", scores.table["n_predicted"].map(number))
        table.add("Precision", scores.table["precision"].map(percent))
        table.add("Recall", scores.table["recall"].map(percent))
    table.spanners = [("", 2), *((who, 3) for who in _labellers(result))]
    yield table


def _confusions(name: str, result: Comparison) -> Iterator[Part]:
    yield Heading("Confusion matrix")
    unweighted = ", not weighted: a stratum that was sampled heavily looks larger than it is"
    caption = (
        f"The model's labels against gold, in test units{unweighted if result.weighted else ''}. "
        "Blue cells agree and orange cells do not. The darker a cell, the larger its share of the "
        "row."
    )
    counts, names = result.model.confusion.to_numpy(), list(result.model.confusion.index)
    if len(names) > MOST_CATEGORIES:
        caption += f" Only the {MOST_CATEGORIES} categories with the most disagreements are drawn."
    alt, listed = f"The model's labels against gold for {name}.", "the most frequent disagreements"
    yield Plot(lambda: _confusion_plot(result.model), alt, caption, tabulated=listed)
    said: list[Text] = [*names, Span("italic", "no answer")]
    mistakes = [(gold, label) for gold, label in np.argwhere(counts) if gold != label]
    mistakes.sort(key=lambda cell: -counts[cell])
    if rows := [[names[y], said[x], number(counts[y, x])] for y, x in mistakes[:MISTAKES_LISTED]]:
        yield Table(["Gold", "Model", "Units"], rows, listed.capitalize(), "short", [1])
    else:
        yield Paragraph("The model and gold agree on every test unit that was scored.")


def _artifact(name: str, result: Comparison) -> Artifact:
    caveats = []
    if not result.complete:
        caveats.append(f"Partial: {len(result.excluded_ids):,} test units are excluded.")
    if result.weighted:
        caveats.append("The scores are weighted by the sampling design.")
    rows = [
        [who.lower(), score(own.agreement), score(own.kappa, decimal), decimal(own.macro_f1)]
        for who, own in _labellers(result).items()
    ]
    table = Table(["Labeller", "Agreement", "Kappa", "Macro-F1"], rows)
    heading, verdict = f"Agreement with gold on {name}", result.verdict or "No verdict is drawn."
    return Artifact("comparison", [Heading(heading), Notes(caveats), table, Paragraph(verdict)])


def _score_plot(result: Comparison) -> Figure:
    """Agreement and kappa with their intervals, on one scale, for each labeller."""
    measures = ["Agreement", "Kappa"]
    if result.residual is not None:
        measures.append("Substantive agreement")
    figure, panel = plotting.row_panel(measures, 0.38 * len(measures))
    for who in _labellers(result):
        colour, marker, shift = STYLES[who]
        table = result.table[result.table["labeller"] == who.lower()]
        places = np.arange(len(measures)) + (shift if result.baseline else 0)
        panel.hlines(places, table["ci_lo"], table["ci_hi"], colour, lw=1.3)
        panel.plot(table["estimate"], places, marker, ms=5, color=colour, label=who)
    panel.set_xlim(min(panel.get_xlim()[0], 0), 1.02)
    panel.grid(axis="x")
    panel.add_legend()
    return figure


def _confusion_plot(scores: LabellerScores) -> Figure:
    """One labeller's labels against gold. A cell is shaded by its share of the gold row."""
    table = scores.table
    errors = table["n_gold"] + table["n_predicted"] - 2 * table["correct"]
    kept = sorted(errors.nlargest(MOST_CATEGORIES).index)
    matrix = scores.confusion.iloc[kept, [*kept, -1] if scores.n_no_answer else kept]
    counts, totals = matrix.to_numpy(), table["n_gold"].to_numpy()[kept]
    names = [plotting.short_name(label) for label in matrix.columns]
    down, across = counts.shape
    roomy = down <= plotting.ROOMY_CATEGORIES
    size = FONT_SIZE if roomy else 4.5
    margin = plotting.room_for(names, size) + 0.2
    cell = min(0.55, (WIDTH - margin - 0.1) / across)
    figure = Figure((WIDTH, cell * down + margin + 0.05))
    left = margin + (WIDTH - margin - cell * across) / 2
    panel = plotting.Panel(figure, left, 0.05, cell * across, cell * down)
    panel.set_axis_off()
    panel.set_xlim(-0.5, across - 0.5)
    panel.name_rows(names[:down], size)
    for x, name in enumerate(names):
        panel.write(x, -0.5 - 0.06 / cell, name, size=size, rotation=90, ha="center", va="bottom")
    edge = -0.5 - (margin - 0.12) / cell
    panel.write((across - 1) / 2, edge, "Label given", ha="center", color=MUTED)
    panel.write(edge, (down - 1) / 2, "Gold", rotation=90, va="center", color=MUTED)
    panel.hlines(np.arange(down + 1) - 0.5, -0.5, across - 0.5, RULE, lw=0.4, clip_on=False)
    panel.vlines(np.arange(across + 1) - 0.5, -0.5, down - 0.5, RULE, lw=0.4, clip_on=False)

    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    squares, colours = [], []
    for y, x in np.argwhere(counts):
        depth, n = 0.15 + 0.7 * counts[y, x] / totals[y], str(counts[y, x])
        squares.append(corners + np.array([x, y]))
        colours.append(colormaps["Blues" if x == y else "Oranges"](depth))
        if roomy:
            fit = min(FONT_SIZE, 72 * cell / (0.7 * max(len(n), 2)))
            ink = "white" if depth > 0.6 else plotting.INK
            panel.write(x, y, n, ha="center", size=fit, color=ink)
    panel.add_collection(PolyCollection(squares, facecolors=colours, lw=0), autolim=False)
    return figure
