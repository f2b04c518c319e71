"""Everything that the analyses may use, read once from the database."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from goldcheck.db import gold as gold_store
from goldcheck.db import runs
from goldcheck.labellers.outcomes import Outcome
from goldcheck.pipeline.job import Job
from goldcheck.pipeline.progress import Progress, load_progress
from goldcheck.pipeline.selection import unsent_reason
from goldcheck.study.codebook import Codebook


@dataclass(frozen=True)
class Evidence:
    """The frames are indexed by unit. No analysis reads anything else."""

    codebook: Codebook
    scale: tuple[str, ...]  # its items
    scale_model: Literal["2pl", "1pl"]
    seed: int
    protocol_hash: str
    protocol_label: str
    stopped: str | None
    gold_details: dict[str, Any] | None
    baseline_details: dict[str, Any] | None
    progress: Progress = field(repr=False)
    gold: pd.DataFrame = field(repr=False)  # the test split: a column for each variable
    baseline: "pd.Series[str] | None" = field(repr=False)

    @property
    def any_scorable(self) -> bool:
        return bool((self.progress.units["outcome"] != Outcome.EXCLUDED).any())

    @property
    def in_frame(self) -> "pd.Series[bool]":
        """The units that the audit could have drawn."""
        last_ingest = (self.gold_details or {}).get("frame_ingest") or 0
        units = self.progress.units
        return units["in_corpus"] & (units["ingest_id"] <= last_ingest)

    @property
    def equal_weights(self) -> bool:
        return True


def gather_evidence(job: Job) -> Evidence:
    """Reads the test labels, and so writes to the ledger, unless there is nothing to score."""
    with job.db.read() as connection:
        run = runs.get_run(connection, job.run_id)
        progress = load_progress(connection, job.locked, job.units, unsent_reason(run))
        version_id = run["gold_version_id"] if job.study.gold else None
        version = version_id and gold_store.get_version(connection, version_id)
        baseline = baseline_details = None
        if job.baseline and version:
            baseline = job.baseline.label(
                connection, progress.units[progress.units["split"] == "test"]
            )
            baseline_details = job.baseline.describe(baseline)
    gold = pd.DataFrame(index=progress.units.index[:0])
    if version and not progress.excluded.all():
        gold = gold_store.look_at_test_labels(
            job.db,
            version["id"],
            job.run_id,
            "analysis",
            protocol=job.locked.hash,
            baseline=baseline_details and baseline_details["hash"],
        )
    codebook = job.locked.protocol.codebook
    return Evidence(
        codebook=codebook,
        scale=job.study.scale.items if job.study.scale else (),
        scale_model=job.study.scale.model if job.study.scale else "2pl",
        seed=job.study.seed,
        protocol_hash=job.locked.hash,
        protocol_label=job.locked.label,
        stopped=run["stopped"],
        gold_details=version
        and {"version": version_id, "hash": version["hash"], **version["details"]},
        baseline_details=baseline_details,
        progress=progress,
        gold=gold.reindex(columns=list(codebook.variables)).astype("str"),
        baseline=baseline,
    )
