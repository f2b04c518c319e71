"""A variable's shares: corrected where there is an audit, and else the model's own."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from goldcheck.analysis.results import Results
from goldcheck.report import plotting
from goldcheck.report.blocks import Heading, Notes, Paragraph, Plot, Table
from goldcheck.report.numbers import decimal, interval, intervals, number, percent, points, rows_of
from goldcheck.report.parts import Artifact, Findings, InTerminal, Part
from goldcheck.report.plotting import BLUE, FONT_SIZE, MOST_CATEGORIES, ORANGE, ROOMY_CATEGORIES
from goldcheck.report.sections.gold_labels import stratified_by
from goldcheck.report.text import Span, with_code
from goldcheck.stats import Correction
from goldcheck.stats.inputs import ROUNDING
from goldcheck.stats.result import counted, level
from goldcheck.stats.shares.correction import misses

CATEGORIES_NAMED = 3
ROWS_IN_TERMINAL = 6
# The suffixes of the columns in `Correction.estimators`.
ESTIMATORS = {"human": "Human-only", "corrected": "Corrected", "tuned": "Tuned"}
WITH_ASSISTED = ESTIMATORS | {"corrected": "Difference", "assisted": "Assisted"}
DEV_LABELS = {
    "counted": "It counts the dev labels too, since nobody has read them.",
    "training": "It counts the test labels. The dev labels only train it, since they have been "
    "read or were not split off by today's lots.",
}


def section(results: Results, name: str) -> Iterator[Part]:
    if correction := results.correction.get(name):
        yield from _corrected(results, name, correction)
    elif name in results.shares:
        yield from _uncorrected(results, name, results.shares[name])


def is_census(correction: Correction) -> bool:
    return correction.n_audit == correction.n_corpus


def _labelled_units(results: Results, n: int) -> str:
    return ("the pilot's " if results.run.is_pilot else "the ") + counted(n, "labelled unit")


def scope(results: Results, correction: Correction) -> str:
    """The units behind the corrected shares."""
    units = _labelled_units(results, correction.n_corpus)
    if correction.estimator == "assisted" and correction.n_parse_failures:
        units = units.replace("labelled ", "")
    return f"{units} that the audit speaks for" if correction.n_unaudited else units


def _headline_key(correction: Correction) -> str:
    return "corrected" if correction.estimator == "difference" else correction.estimator


def _estimators(correction: Correction) -> dict[str, str]:
    return WITH_ASSISTED if correction.estimator == "assisted" else ESTIMATORS


def dev_labels_used(results: Results) -> list[str]:
    """What to say after naming the assisted estimator."""
    gold = results.gold
    return (
        [DEV_LABELS[gold.dev_labels]] if gold and gold.n_dev and gold.dev_labels != "unused" else []
    )


def headline(correction: Correction) -> str:
    return f"The headline shares use the {correction.estimator} estimator."


def _uncorrected(results: Results, name: str, shares: pd.DataFrame) -> Iterator[Part]:
    units, listed = _labelled_units(results, shares["n"].sum()), _largest(shares)
    yield Findings([f"Of {units}, the model gives {listed}. These shares are uncorrected."])
    yield Heading(f"Shares{' in the pilot' if results.run.is_pilot else ''}, uncorrected")
    caption = "The model's own shares. They carry whatever bias the model has."
    if len(shares) > MOST_CATEGORIES:
        caption += f" Only the {MOST_CATEGORIES} largest are drawn."
    yield Plot(lambda: _plot(shares), f"The model's own shares of {name}.", caption)
    yield _naive_table(shares, "Naive share", "Units")
    yield from _in_terminal(shares)
    table = _naive_table(shares, "Naive, not corrected")
    yield Artifact("shares", [Heading(f"Shares of {name}"), table])


def _corrected(results: Results, name: str, correction: Correction) -> Iterator[Part]:
    shares, units, conf = correction.table, scope(results, correction), level(correction.conf)
    yield Findings(list(_findings(correction, units)))
    yield from _in_terminal(shares, correction)
    pilot = ", in the pilot" if results.run.is_pilot else ""
    without = ", without the unaudited units" if correction.n_unaudited else ""
    yield Heading(f"Naive and corrected shares{pilot}{without}")
    strata = f" in {correction.n_strata:,} weighted strata" if correction.n_strata > 1 else ""
    caption = (
        f"Shares of {units}, corrected with an audit of {correction.n_audit:,}{strata} "
        f"({correction.estimator} estimator, {conf} {correction.interval} intervals). Each "
        "interval holds for its own category, not for all at once, and takes the gold labels as "
        "right."
    )
    if len(shares) > MOST_CATEGORIES:
        caption += f" Only the {MOST_CATEGORIES} largest corrections are drawn."
    yield Plot(lambda: _plot(shares, conf), f"Naive and corrected shares of {name}.", caption)
    marked = misses(shares) & (not is_census(correction))
    yield _corrected_table(correction, marked, of_corpus=not (pilot or without))
    footnote = ["* The naive share lies outside the interval."] if marked.any() else []
    yield Notes([*footnote, *correction.notes])

    estimators = _estimator_table(correction), Notes(estimator_notes(correction))
    head = Heading(f"Shares of {name}"), Paragraph(f"Of {units}, with {conf} intervals.")
    yield Artifact("shares", [*head, *estimators])
    if correction.unaudited is not None:
        yield Heading("Unaudited units, uncorrected")
        intro = (
            f"No audit speaks for {counted(correction.n_unaudited, 'unit')} yet. These are the "
            "model's own shares of those it labelled, with whatever bias it has. `goldcheck audit "
            "draw` writes the sheet for them, and `goldcheck audit add` takes it back."
        )
        table = _naive_table(correction.unaudited, "Naive, not corrected", "Unaudited units")
        yield from (Paragraph(with_code(intro), "intro"), table, Artifact("shares", [table]))
    if not is_census(correction):
        yield Heading("The estimators side by side")
        yield from (_estimator_intro(results, name, correction), *estimators)


def _naive_table(shares: pd.DataFrame, title: str, counts: str | None = None) -> Table:
    table = Table.named("Category", shares["category"])
    if counts:
        table.add(counts, shares["n"].map(number))
    table.add(title, shares["share_naive"].map(percent))
    return table


def _corrected_table(correction: Correction, marked: "pd.Series[bool]", of_corpus: bool) -> Table:
    shares, table = correction.table, _naive_table(correction.table, "Naive")
    corrected = "Corrected" + f" ({correction.estimator})" * (correction.estimator != "difference")
    limits = f"{level(correction.conf)} interval"
    table.add(corrected, [Span("bold", percent(share)) for share in shares["share_corrected"]])
    table.add(limits, intervals(shares))
    marks = [Span("mark", "*" if missed else "") for missed in marked]
    table.add("Change, points", zip(_change(shares).map(points), marks, strict=True))
    if (whole := correction.whole_corpus) is not None:
        table.add(corrected, whole["share_corrected"].map(percent))
        table.add(limits, intervals(whole))
        labelled, everyone = correction.n_corpus, correction.n_corpus + correction.n_parse_failures
        wider = f"{'Whole corpus' if of_corpus else 'With unlabelled units'} ({everyone:,})"
        table.spanners = [("", 1), (f"Labelled units ({labelled:,})", 4), (wider, 2)]
    return table


def estimator_notes(correction: Correction) -> list[str]:
    """Which one leads and, where the audit can tell, what the model adds in human labels."""
    if correction.labels_worth is None:
        return [headline(correction)]
    total, n = round(correction.labels_worth), correction.n_audit
    if correction.n_strata > 1:  # the gain or loss is then partly the design's
        gain = "counting both the model's labels and the strata"
    elif total > n:
        gain = f"so the model was worth about {total - n:,} more"
    else:
        gain = "so the model added nothing"
    return [
        headline(correction),
        f"With the {correction.best_estimator} estimator, the audit of {n:,} is as precise as "
        f"about {total:,} randomly drawn human labels used alone, {gain}.",
    ]


def _estimator_table(correction: Correction) -> Table:
    shares = correction.estimators
    table = Table.named("Category", shares["category"], style="one-line")
    table.add("Naive", shares["share_naive"].map(percent))
    for key, title in _estimators(correction).items():
        values = shares[[f"share_{key}", f"ci_lo_{key}", f"ci_hi_{key}"]].to_numpy()
        cells = [(percent(share), Span("small", interval(lo, hi))) for share, lo, hi in values]
        table.add(f"{title} (headline)" if key == _headline_key(correction) else title, cells)
    table.add("Tuned λ", shares["lambda_tuned"].map(decimal))
    return table


def _estimator_intro(results: Results, name: str, correction: Correction) -> Paragraph:
    intro = (
        f"All for {scope(results, correction)}, with {level(correction.conf)} intervals. Naive "
        "uses the model alone, and human-only the audit alone. Corrected is the difference "
        "estimator, which gives the model the weight λ = 1. Tuned chooses λ for each category, so "
        "its shares need not sum to 100%."
    )
    if correction.estimator == "assisted":
        intro = " ".join(
            [
                f"With {level(correction.conf)} intervals. Assisted predicts each human label from "
                "the model's, the text and any hints, and corrects those predictions.",
                *dev_labels_used(results),
                "The others use the test units that the model labelled. Human-only uses no model, "
                "difference gives it the weight λ = 1, and tuned chooses λ for each category.",
            ]
        )
    elif results.gold and name in stratified_by(results.gold):
        intro += (
            " The strata are the model's labels, so here even the human-only estimate draws on "
            "them, and the last three can coincide."
        )
    return Paragraph(intro, "intro")


def _in_terminal(shares: pd.DataFrame, correction: Correction | None = None) -> Iterator[Part]:
    shown = shares if len(shares) <= ROWS_IN_TERMINAL else _leading(shares, ROWS_IN_TERMINAL)
    table = Table.named("category", shown["category"])
    table.add("naive", shown["share_naive"].map(percent))
    if correction:
        main, beside = _headline_key(correction), correction.estimators.loc[shown.index]
        table.add(main, shown["share_corrected"].map(percent))
        table.add(f"{level(correction.conf)} interval", intervals(shown))
        for key, title in _estimators(correction).items():
            if key != main:
                table.add(title.lower(), beside[f"share_{key}"].map(percent))
    yield InTerminal(table)
    if len(shares) > ROWS_IN_TERMINAL:
        yield InTerminal(Paragraph(f"The report has all {len(shares)} categories."))


def _change(shares: pd.DataFrame) -> "pd.Series[float]":
    """How far the correction moves each share."""
    return shares["share_corrected"] - shares["share_naive"]


def _leading(shares: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The largest corrections first; without a correction, the largest shares."""
    size = _change(shares).abs() if "share_corrected" in shares else shares["share_naive"]
    # Rounded, so that equal sizes keep the codebook's order.
    return shares.iloc[np.argsort(-size.fillna(0).round(12), kind="stable")].head(limit)


def _largest(shares: pd.DataFrame) -> str:
    rows = rows_of(_leading(shares, CATEGORIES_NAMED))
    return ", ".join(f"“{row.category}” to {percent(row.share_naive)}" for row in rows if row.n)


def _findings(correction: Correction, units: str) -> Iterator[str]:
    shares = correction.table
    if len(shares) == 2:  # each share is the other's mirror, so there is one finding
        yes = shares[shares["category"] == "yes"]
        shares = yes if len(yes) else shares.nlargest(1, "share_naive")
    yield _largest_corrections(shares, correction, units)
    if not is_census(correction):
        yield _bias(shares, correction.biased)
        yield " ".join(estimator_notes(correction))
    if correction.unaudited is not None:
        listed = _largest(correction.unaudited)
        yield (
            f"No audit speaks for {counted(correction.n_unaudited, 'other unit')} yet, and no "
            "corrected share includes them."
        ) + (f" Uncorrected, the model gives {listed} of those it labelled." if listed else "")


def _largest_corrections(shares: pd.DataFrame, correction: Correction, units: str) -> str:
    leading = _leading(shares, CATEGORIES_NAMED)
    first, moved = rows_of(leading)[0], rows_of(leading[_change(leading).abs() > ROUNDING])
    opening = "The largest correction: the" if len(shares) > 1 and moved else "The"
    text = f"{opening} model gives “{first.category}” to {percent(first.share_naive)} of {units}. "
    if is_census(correction):
        text += f"Gold covers them all, and its share is {percent(first.share_corrected)}."
    else:
        text += (
            f"Corrected with an audit of {correction.n_audit:,}, the share is "
            f"{percent(first.share_corrected)} ({level(correction.conf)} interval "
            f"{interval(first.ci_lo, first.ci_hi)})."
        )
    others = ", and ".join(
        f"“{row.category}” moves from {percent(row.share_naive)} to {percent(row.share_corrected)}"
        for row in moved[1:]
    )
    return f"{text} Next, {others}." if others else text


def _bias(shares: pd.DataFrame, biased: tuple[str, ...]) -> str:
    n, n_missed = len(shares), misses(shares).sum()
    if not n_missed:
        where = "the interval" if n == 1 else "the interval for every category"
        return (
            f"The model's own share lies inside {where}. The audit shows no clear bias, "
            "but cannot rule out one that fits in the interval."
        )
    outside = "The model's own share lies outside the interval"
    if n > 1:
        outside += f" for {n_missed} of {n} categories"
    clear = shares[shares["category"].isin(biased)]
    if clear.empty:
        return f"{outside}. Among this many intervals, chance could do that: no clear bias."
    named: dict[str, list[str]] = {}
    for row in rows_of(_leading(clear, CATEGORIES_NAMED)):
        error = "overcounts" if row.share_naive > row.share_corrected else "undercounts"
        named.setdefault(error, []).append(f"“{row.category}”")
    listed = ", and ".join(f"{error} {' and '.join(names)}" for error, names in named.items())
    others = ", among others" if len(clear) > CATEGORIES_NAMED else ""
    return f"{outside}, by more than chance explains. It {listed}{others}."


def _plot(shares: pd.DataFrame, conf: str | None = None) -> Figure:
    """The naive shares and, given their confidence level, the corrected ones with intervals."""
    shares = _leading(shares, MOST_CATEGORIES).sort_index()
    names = [plotting.short_name(name) for name in shares["category"]]
    step, size = (0.175, FONT_SIZE) if len(names) <= ROOMY_CATEGORIES else (0.105, 6.0)
    figure, panel = plotting.row_panel(names, max(step * len(names), 0.7), size)
    places, dot = np.arange(len(names)), size * 0.6
    across = panel.get_yaxis_transform()
    panel.hlines(places, 0, 1, plotting.RULE, lw=0.4, transform=across, zorder=0)
    label = "Naive: the model's own"
    panel.plot(shares["share_naive"], places, "D", ms=dot, mfc="white", color=ORANGE, label=label)
    if conf is not None:
        label = f"Corrected, with {conf} interval"
        panel.hlines(places, shares["ci_lo"], shares["ci_hi"], BLUE, lw=1.3)
        panel.plot(shares["share_corrected"], places, "o", ms=dot, color=BLUE, label=label)
    panel.axvline(0, color=plotting.MUTED, lw=0.6)
    plotting.rule(panel.xaxis, 7, percent=True)
    panel.add_legend()
    return figure
