"""What the results say about the human labels and how they were sampled."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.auditing.design import AuditDesign, by_variable
from goldcheck.auditing.offers import mark_of
from goldcheck.auditing.skips import skipped_cells
from goldcheck.db.audits import list_audits
from goldcheck.json_view import JsonView
from goldcheck.stats import Reliability
from goldcheck.study.settings import Study

# What the migration from format 0001 can find in a stored design.
FAULTS = {
    "short_corpus": (
        "Audit {id} was drawn while {n_affected:,} units were missing from the corpus. Those that "
        "have returned had less chance than their weights say, so the corrected shares and the "
        "scores may be biased. If its sheet is still out, `goldcheck audit cancel` it. Otherwise "
        "mark the units that were missing in a `stratum` column of `export --gold`, and use "
        "`goldcheck correct` on that file."
    ),
    "forced_splits": (
        "Audit {id} was cancelled, but left {n_affected:,} units of rare model labels in the test "
        "split, so the corrected shares and the scores may be biased. `goldcheck correct` on the "
        "file of `export --gold` is not, with the model's label as its `--stratum`."
    ),
}


@dataclass(frozen=True, kw_only=True)
class StratumSummary:
    """The present units that one audit took into one stratum."""

    audit: int
    kind: Literal["file", "draw"]
    variable: str | None = None  # whose model labels made the strata
    label: str  # for display only, such as "topic=health"; empty if not stratified
    test_rate: float
    units: int
    drawn: int
    test: int


@dataclass(frozen=True, kw_only=True)
class GoldSummary(JsonView):
    """Counts are of units, but `n_unmatched`, `n_blank` and `n_split_kept` count a file's rows."""

    labelled_by: str | None = None
    status: Literal["draft", "reviewed"] = "draft"
    independent_of: tuple[str, ...] = ()
    not_independent_of: tuple[str, ...] = ()
    version: int
    hash: str
    sample: Literal["random", "other"] = "random"
    link_by: Literal["id", "text"]
    n_dev: int
    n_test: int
    dev_labels: Literal["unused", "training", "counted"] = "unused"  # by the headline shares
    n_drawn: int
    n_awaited: int  # drawn, and not labelled yet
    n_unsettled: int  # the coders disagree
    n_skipped: dict[str, int] = field(default_factory=dict)  # these four by variable
    share_skipped: dict[str, float] = field(
        default_factory=dict
    )  # of the corpus that they stand for
    n_outdated: dict[str, int] = field(default_factory=dict)  # labelled for other categories
    n_to_relabel: dict[str, int] = field(default_factory=dict)  # the drawn ones of those
    codebook_mark: str = ""
    n_coders: int
    alpha: dict[str, Reliability]
    strata: list[StratumSummary]
    n_unmatched: int
    n_blank: dict[str, int]
    n_empty_rows: int = 0  # of a random gold file
    n_split_kept: int
    n_stale: int  # labelled for a wording that has since been edited
    stale_ids: list[str]
    n_withdrawn: int
    n_undrawn: int = 0  # labelled, but outside the random sample
    n_split_by_hand: int
    n_coded_early: int = 0
    frame_assumed: str | None  # the day of the first reading, if that stands for the frame
    design_faults: tuple[str, ...] = ()  # sentences on a stored design that is known to be biased


def stratum_name(variable: str, label: str) -> str:
    return f"{variable}={label}" if variable else ""


def summarise_gold(
    connection: Connection, study: Study, units: pd.DataFrame, design: AuditDesign, version_id: int
) -> GoldSummary:
    """All that can be said without a look at the test labels."""
    coders, audits = gate.describe_coders(connection, study, units), list_audits(connection)
    from_file = design.sample["drawn_in"].isin([a["id"] for a in audits if a["kind"] == "file"])
    awaited = design.awaited.difference(design.sample.index[from_file])
    by_hand = units.index[units["in_corpus"] & units["split_by_hand"]]
    labellers = ("model", "baseline") if study.baseline else ("model",)
    version = gate.describe_version(connection, version_id)
    skipped = skipped_cells(study, design, units, version.pop("unfinished", ()))
    n_rows = version.pop("n_rows_skipped", 0)  # of the gold file, whose units are in no sample
    n_skipped = {str(name): int(n) + n_rows for name, n in skipped.sum().items() if n or n_rows}
    seen = 1 - n_rows / (n_rows + from_file.sum() or 1)
    outdated = gate.which_are_labelled(connection, version_id, outdated=True)
    return GoldSummary(
        **study.gold.model_dump(include={"labelled_by", "status", "independent_of"}),
        not_independent_of=tuple(who for who in labellers if who not in study.gold.independent_of),
        **version,
        n_drawn=len(design.sample),
        n_awaited=len(awaited),
        n_unsettled=len(coders.unsettled),
        n_skipped=n_skipped,
        share_skipped={
            name: 1 - seen * (1 - _weighted(design, skipped[name])) for name in n_skipped
        },
        n_outdated=by_variable(outdated),
        n_to_relabel=by_variable(design.outdated),
        codebook_mark=mark_of(study.codebook),
        n_coders=coders.n_coders,
        alpha=coders.alpha,
        strata=_strata(design),
        n_split_by_hand=int((~design.frame["covered"].reindex(by_hand, fill_value=False)).sum()),
        design_faults=tuple(
            FAULTS[fault].format(id=audit["id"], **audit["details"])
            for audit in audits
            if (fault := audit["details"].get("fault"))
            and (fault == "forced_splits" or "cancelled" not in audit["details"])
        ),
    )


def _weighted(design: AuditDesign, skipped: "pd.Series[bool]") -> float:
    """The weighted share of skips among the test units that the coders have reached."""
    reached = design.sample["test"] & (skipped | design.labelled[skipped.name])
    weights = 1 / design.units["test_chance"][reached.index[reached]]
    return float(weights[skipped[reached]].sum() / (weights.sum() or 1))


def _strata(design: AuditDesign) -> list[StratumSummary]:
    covered = design.frame[design.frame["covered"]].groupby("cohort")
    counts = covered.agg(units=("test", "size"), drawn=("drawn_in", "count"), test=("test", "sum"))
    table = design.cohorts.join(counts.reindex(design.cohorts.index, fill_value=0)).sort_index()
    is_absent_part = (table["units"] == 0) & table.duplicated(["audit_id", "label"])
    return [
        StratumSummary(
            audit=cohort["audit_id"],
            kind=cohort["kind"],
            variable=cohort["variable"] or None,
            label=stratum_name(cohort["variable"], cohort["label"]),
            test_rate=cohort["test_chance"],
            **{name: cohort[name] for name in counts.columns},
        )
        for cohort in table[~is_absent_part].to_dict("records")
    ]
