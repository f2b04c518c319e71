"""The gold labels: who made them, how they were sampled, and how their coders agreed."""

from collections.abc import Iterator

from goldcheck.analysis.results import Results
from goldcheck.auditing.summary import GoldSummary, StratumSummary, stratum_name
from goldcheck.report.blocks import Facts, Notes, Paragraph, Table
from goldcheck.report.numbers import UNDEFINED, decimal, interval, number, percent
from goldcheck.report.parts import Part
from goldcheck.report.text import Span, Text, joined, lines
from goldcheck.stats import NO_ANSWER
from goldcheck.stats.result import counted, level

MOST_STRATA = 100
SAMPLES = {
    frozenset({"file"}): "declared to be a random sample",
    frozenset({"draw"}): "a random sample drawn by goldcheck",
    frozenset({"file", "draw"}): (
        "in part declared to be a random sample, and in part drawn at random by goldcheck"
    ),
}


def section(results: Results) -> Iterator[Part]:
    if not (gold := results.gold):
        yield Paragraph("This study has no gold labels, so nothing here was checked against them.")
        return
    yield Facts(list(_facts(gold)))
    if gold.strata:
        among = ", among the pilot's units" if results.run.is_pilot else ""
        yield Table(
            ["Stratum", "Audit", "Units", "Drawn", "Test units", "Test rate"],
            [_stratum_row(stratum) for stratum in gold.strata[:MOST_STRATA]],
            f"The sampling design{among}. The test rate is the share of a stratum's units that "
            "were drawn for the test split.",
            "short" if len(gold.strata) < 20 else "",
        )
    if len(gold.strata) > MOST_STRATA:
        yield Notes([f"results.json has all {len(gold.strata):,} strata."])
    if who := " or the ".join(gold.not_independent_of):
        caveat = (
            ", as far as the study file says. Gold labels that were shaped by a labeller, or that "
            "shaped it, can overstate its agreement."
        )
        yield Paragraph([Span("bold", f"The gold labels are not independent of the {who}"), caveat])


def sampling(gold: GoldSummary) -> str:
    """Completes "The gold units are"."""
    if gold.sample != "random":
        return "not a random sample of the corpus"
    phrase = SAMPLES[frozenset(stratum.kind for stratum in gold.strata)]
    if by := stratified_by(gold):
        phrase += f", stratified by the model's label for {joined(by)}"
    if (rounds := len({stratum.audit for stratum in gold.strata})) > 1:
        phrase += f", in {rounds:,} rounds, each from units that no earlier one covered"
    return phrase


def stratified_by(gold: GoldSummary) -> list[str]:
    """The variables whose model labels made strata."""
    return list(dict.fromkeys(stratum.variable for stratum in gold.strata if stratum.variable))


def coder_agreement(gold: GoldSummary) -> Iterator[str]:
    for name, result in gold.alpha.items():
        subject = (
            f"Krippendorff's alpha ({result.level}) for {name}, among "
            f"{counted(result.n_coders, 'coder')} on {counted(result.n_units, 'unit')},"
        )
        if result.alpha is None:
            yield f"{subject} is undefined. {result.reason}"
        elif result.ci_lo == result.ci_hi:
            yield f"{subject} is {decimal(result.alpha)}."
        else:
            yield (
                f"{subject} is {decimal(result.alpha)} ({level(result.conf)} bootstrap interval "
                f"{interval(result.ci_lo, result.ci_hi, decimal)})."
            )


def _facts(gold: GoldSummary) -> Iterator[tuple[str, Text]]:
    yield "Labelled by", gold.labelled_by or "Not stated in the study file"
    yield "Status", "Reviewed" if gold.status == "reviewed" else "Draft, not yet reviewed"
    sample = sampling(gold)
    yield "Sample", sample[0].upper() + sample[1:]
    split = f"{counted(gold.n_test, 'test unit')} for scoring, {gold.n_dev:,} for development"
    yield "Split", f"{split}; linked by {gold.link_by}"
    if gold.n_coders:
        unnamed = Span("muted", "(a sheet returned without a coder's name counts as one)")
        yield "Coders", [f"{gold.n_coders:,} on the audit sheets ", unnamed]
        alphas = lines(list(coder_agreement(gold)))
        yield "Their agreement", alphas or "Not measured: no unit has labels from two coders"
    if n := gold.n_awaited:
        yield "Awaited", f"A label for {n:,} of the {counted(gold.n_drawn, 'drawn unit')}"
    if n := gold.n_unsettled:
        disputed = f"The coders' disagreement on {counted(n, 'unit')}"
        yield "Unsettled", f"{disputed}; one coder's label counts, chosen by the seed"
    if gold.n_skipped:
        yield (
            "Skipped",
            joined([f"{name} in {counted(n, 'row')}" for name, n in gold.n_skipped.items()]),
        )
    if who := " and the ".join(gold.independent_of):
        yield "Independent of", f"The {who}, as the study file declares"
    yield f"Version {gold.version}", Span("code", gold.hash)


def _stratum_row(stratum: StratumSummary) -> list[str]:
    unanswered = stratum.variable and stratum.label == stratum_name(stratum.variable, "")
    return [
        stratum.label + NO_ANSWER if unanswered else stratum.label or "All units",
        f"{stratum.audit} ({'gold file' if stratum.kind == 'file' else 'drawn'})",
        *map(number, (stratum.units, stratum.drawn, stratum.test)),
        percent(stratum.test / stratum.units) if stratum.units else UNDEFINED,
    ]
