"""What a reader must be told before the numbers, and what a run left out."""

from collections.abc import Iterator, Mapping
from typing import Any

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.results import Notice
from goldcheck.coding.drift import drift_warning
from goldcheck.coding.summary import RunSummary
from goldcheck.labellers.outcomes import UNUSABLE
from goldcheck.stats.result import counted, plain
from goldcheck.study.settings import Study

MANY_UNANSWERED = 0.05
GOLD_WARNINGS = {
    "n_stale": "was labelled for a wording that has since been edited, and is not used",
    "n_unmatched": "matches no unit of the corpus, and is not used",
    "n_withdrawn": "is for a unit that has left the corpus, and is not used",
    "n_undrawn": "is for a unit that the audit covers and did not draw, and is not scored. If "
    "the gold file is to be the audit, `goldcheck audit cancel` takes back a draw",
    "n_split_kept": "names another split than the one it was first given, which it keeps",
}
SET_ASIDE = {
    "n_split_by_hand": "whose split was set by hand, so that no audit could draw them fairly",
    "n_coded_early": "that `tune` coded, until the run is complete",
}


def notices(
    study: Study,
    evidence: Evidence,
    run: RunSummary,
    analyses: Mapping[str, Any],
    errors: Mapping[str, str],
) -> Iterator[Notice]:
    why = f" {run.stop_message}" if run.stop_message else ""
    if run.status == "failed":
        yield Notice("failed", f"No unit is scorable, so there are no results.{why}")
        return
    if run.kind == "pilot":
        yield Notice(
            "provisional",
            f"Pilot: these results are of {counted(run.units, 'unit')} drawn at random, and not of "
            "the corpus. A full run keeps their labels.",
        )
    if not run.complete:
        scored = f"{run.units - run.excluded:,} of {run.units:,} units"
        again = "The same command" if run.kind == "pilot" else "`goldcheck rerun`"
        remedy = "" if run.stopped in UNUSABLE else f" {again} sends the rest."
        yield Notice("partial", f"Partial run: results on {scored}.{why}{remedy}")
    elif run.excluded:
        rejected = counted(run.excluded, "unit")
        yield Notice(
            "warning",
            f"The provider rejected the content of {rejected}, so the run is as complete as it "
            "can be. A comparison that lacks such a unit is partial, and draws no verdict.",
        )
    if drift := drift_warning(run.served_models):
        yield Notice("warning", drift)
    for analysis, message in errors.items():
        yield Notice("partial", f"The {analysis} failed ({message}). The other analyses stand.")
    if evidence.gold_details and study.gold.status == "draft":
        yield Notice("provisional", "Provisional: the gold labels are a draft, not yet reviewed.")
    if run.source == "simulated":
        yield Notice("simulated", "Simulated: these labels come from no real model.")
    if study.synthetic:
        yield Notice("simulated", "Synthetic: the texts and gold labels were generated.")
    if run.no_answer >= MANY_UNANSWERED * run.units:
        yield Notice(
            "warning",
            f"The model gave no usable answer for {run.no_answer:,} of {run.units:,} units. The "
            "main shares are those of the other units, which may differ from these.",
        )
    if evidence.gold_details:
        yield from _gold_notices(plain(evidence.gold_details))
    for name, correction in analyses.get("correction", {}).items():
        if correction.implausible:
            yield Notice(
                "warning",
                f"The audit of {name} does not look like a random sample: its model labels are "
                "unlike those of the corpus. If it is not one, the corrected shares are wrong.",
            )
        gold = plain(evidence.gold_details)
        if correction.n_unaudited > gold["n_split_by_hand"] + gold["n_coded_early"]:
            yield Notice(
                "warning",
                f"The corrected shares of {name} are not those of the whole corpus: no audit "
                f"speaks for {counted(correction.n_unaudited, 'unit')} yet. `goldcheck audit draw` "
                "writes the sheet for them, and `goldcheck audit add` takes it back.",
            )


def _gold_notices(gold: Mapping[str, Any]) -> Iterator[Notice]:
    for count, problem in GOLD_WARNINGS.items():
        if n := gold[count]:
            yield Notice("warning", f"{n:,} of the gold rows: each {problem}.")
    for count, why in SET_ASIDE.items():
        if gold[count] and gold["sample"] == "random":
            yield Notice(
                "warning", f"Corrected shares leave out {counted(gold[count], 'unit')} {why}."
            )
    if day := gold["frame_assumed"]:
        yield Notice(
            "warning",
            f"The audit was drawn before goldcheck first read the corpus, on {day}. If the corpus "
            "grew between the two, the corrected shares are wrong.",
        )
    gaps = [f"{name} is blank in {counted(n, 'row')}" for name, n in gold["n_blank"].items() if n]
    if n := gold["n_awaited"]:
        gaps.append(f"a label is missing for {n:,} of the {gold['n_drawn']:,} drawn units")
    if n := gold["n_unsettled"]:
        gaps.append(f"the coders' disagreement on {counted(n, 'unit')} is unsettled")
    for gap in gaps:
        yield Notice(
            "provisional",
            f"The gold labels are unfinished: {gap}. If the hard cases are the ones left out, the "
            "scores flatter the model.",
        )


def left_out(study: Study, evidence: Evidence, analyses: Mapping[str, Any]) -> Iterator[str]:
    if evidence.any_scorable:
        yield from _left_out_of_shares(study, evidence, analyses)
    if (scale := analyses.get("calibration")) and scale.left_out:
        yield scale.left_out


def _left_out_of_shares(
    study: Study, evidence: Evidence, analyses: Mapping[str, Any]
) -> Iterator[str]:
    if evidence.gold_details is None:
        yield (
            "There are no gold labels, so the shares are the model's own and may be biased. "
            "Correction, comparison and the λ grid are left out. `goldcheck audit draw` writes a "
            "sheet to label."
        )
        return
    is_random = evidence.gold_details.sample == "random"
    if len(evidence.gold) and not is_random:
        yield (
            "The gold labels are not a random sample of this corpus, so the shares are the "
            "model's own. Correction and the λ grid are left out."
        )
    for name in evidence.codebook.variables:
        if "comparison" in analyses and name not in analyses["comparison"]:
            yield f"No test unit has a gold label for {name} and a scorable outcome: no scores."
        elif is_random and name not in analyses.get("correction", [name]):
            yield f"The model labelled no audited unit for {name}, so its shares are not corrected."
    if study.baseline is None:
        yield "There is no baseline, so the model is scored alone and no verdict is drawn."
