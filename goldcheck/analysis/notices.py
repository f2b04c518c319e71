"""What a reader must be told of the run and its gold labels, before the numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from goldcheck.auditing.label_files import MARK
from goldcheck.auditing.summary import GoldSummary
from goldcheck.coding.summary import RunSummary
from goldcheck.db.ledger import Entry, first_broken
from goldcheck.db.runs import drift_warning
from goldcheck.labellers.outcomes import UNUSABLE
from goldcheck.stats.result import counted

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


@dataclass(frozen=True)
class Notice:
    """A caveat that must stand above the scores."""

    kind: Literal["failed", "partial", "provisional", "simulated", "warning"]
    text: str


def ledger_notices(ledger: list[Entry]) -> Iterator[Notice]:
    if (entry := first_broken(ledger)) is not None:
        yield Notice(
            "warning",
            f"The ledger was altered: its hash chain breaks at entry {entry}. It no longer shows "
            "how often the test labels were looked at, and no bundle of this study will verify.",
        )


def run_notices(
    run: RunSummary, gold: GoldSummary | None, errors: Mapping[str, str], *, synthetic: bool
) -> Iterator[Notice]:
    why = f" {run.stop_message}" if run.stop_message else ""
    if run.status == "failed":
        yield Notice("failed", f"No unit has a usable label, so there are no results.{why}")
        return
    if run.is_pilot:
        yield Notice(
            "provisional",
            f"Pilot: these results are of {counted(run.units, 'unit')} drawn at random, and not of "
            "the corpus. A full run keeps their labels.",
        )
    if not run.complete:
        scored = f"{run.units - run.excluded:,} of {run.units:,} units"
        again = "The same command" if run.is_pilot else "`goldcheck rerun`"
        remedy = "" if run.stopped in UNUSABLE else f" {again} sends the rest."
        yield Notice("partial", f"Partial run: results on {scored}.{why}{remedy}")
    elif run.excluded:
        rejected = counted(run.excluded, "unit")
        yield Notice(
            "warning",
            f"The provider rejected the content of {rejected}, so the run is as complete as it "
            "can be. A comparison that lacks such a unit is partial, and draws no verdict.",
        )
    if run.withdrawn:
        gone = counted(run.withdrawn, "unit")
        yield Notice("warning", f"These results leave out {gone} that the corpus no longer has.")
    if drift := drift_warning(run.served_models):
        yield Notice("warning", drift)
    for analysis, message in errors.items():
        yield Notice("partial", f"The {analysis} failed ({message}). The other analyses stand.")
    if gold and gold.status == "draft":
        yield Notice("provisional", "Provisional: the gold labels are a draft, not yet reviewed.")
    if run.source == "simulated":
        yield Notice("simulated", "Simulated: these labels come from no real model.")
    if synthetic:
        yield Notice("simulated", "Synthetic: the texts and gold labels were generated.")
    if run.no_answer >= MANY_UNANSWERED * run.units:
        yield Notice(
            "warning",
            f"The model gave no usable answer for {run.no_answer:,} of {run.units:,} units. The "
            "main shares are those of the other units, which may differ from these.",
        )
    if gold:
        yield from _gold_notices(gold)


def _gold_notices(gold: GoldSummary) -> Iterator[Notice]:
    yield from (Notice("warning", fault) for fault in gold.design_faults)
    for count, problem in GOLD_WARNINGS.items():
        if n := gold[count]:
            yield Notice("warning", f"{n:,} of the gold rows: each {problem}.")
    for count, why in SET_ASIDE.items():
        if gold[count] and gold.sample == "random":
            yield Notice(
                "warning", f"Corrected shares leave out {counted(gold[count], 'unit')} {why}."
            )
    if day := gold.frame_assumed:
        yield Notice(
            "warning",
            f"The audit was drawn before goldcheck first read the corpus, on {day}. If the corpus "
            "grew between the two, the corrected shares are wrong.",
        )
    for name, n in gold.n_outdated.items():
        yield Notice(
            "warning",
            f"The gold labels of {counted(n, 'unit')} were given before the categories of {name} "
            "changed, and are not used. Where a file has been labelled again, say so in a column "
            f"`{MARK}` that holds {gold.codebook_mark}.",
        )
    gaps = [f"{name} is blank in {counted(n, 'row')}" for name, n in gold.n_blank.items() if n]
    gaps += [
        f"{name} was skipped in {counted(n, 'row')}"
        for name, n in gold.n_skipped.items()
        if not gold.n_blank.get(name)
    ]
    if n := gold.n_awaited:
        gaps.append(f"a label is missing for {n:,} of the {gold.n_drawn:,} drawn units")
    if n := gold.n_unsettled:
        yield Notice(
            "provisional",
            f"The coders' disagreement on {counted(n, 'unit')} is unsettled. Until it is settled, "
            "each has the label of one of its coders, chosen by the seed.",
        )
    for gap in gaps:
        yield Notice(
            "provisional",
            f"The gold labels are unfinished: {gap}. If the hard cases are the ones left out, the "
            "scores flatter the model.",
        )
