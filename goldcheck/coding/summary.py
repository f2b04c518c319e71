"""Closing a run's record, with what became of its units."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import pandas as pd
from sqlalchemy import Connection

from goldcheck.coding.job import Job
from goldcheck.corpus.progress import Progress
from goldcheck.db import runs
from goldcheck.db import units as unit_store
from goldcheck.db.labels import failure_example
from goldcheck.db.runs import ServedModel, served_models
from goldcheck.labellers.outcomes import MEANINGS, Reason
from goldcheck.labellers.providers.faults import own_words
from goldcheck.labellers.providers.prices import format_spending
from goldcheck.stats.result import Block, Result

BATCHES_LISTED = 20
FAILURE_COLUMNS = ["reason", "outcome", "units", "meaning", "n_batches", "batches", "example"]
Status = Literal["complete", "partial", "failed"]
EXIT_STATUS = {"complete": 0, "failed": 1, "partial": 3}


class RunUsage(TypedDict):
    calls: int
    attempts: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None
    uncosted_attempts: int  # which may have been billed, and are not in `cost`
    uncosted_bound: float | None  # the most that those can have cost
    served: dict[str, int]  # the units that each version of the model labelled


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunSummary(Result):
    """The counts cover every present unit, whichever run labelled it. `usage` is this run's."""

    id: int
    kind: str
    status: Status
    complete: bool
    stopped: str | None
    stop_message: str | None
    started_at: str
    version: str
    source: str | None  # None until something is scorable
    units: int
    answered: int
    no_answer: int
    excluded: int
    blank: int
    withdrawn: int = 0  # units that the corpus once had
    masked: int  # units in which a name was replaced
    cut: int  # units longer than max_words
    failures: dict[str, int]
    table: pd.DataFrame  # FAILURE_COLUMNS, for each reason
    usage: RunUsage
    served_models: list[ServedModel]

    @property
    def is_pilot(self) -> bool:
        return self.kind == "pilot"

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [
            f"Run {self.id} ({self.status}): {self.units:,} units, {self.answered:,} answered, "
            f"{self.no_answer:,} with no answer, {self.excluded:,} excluded. "
            f"{self.usage['calls']:,} calls, cost {format_spending(self.usage)}."
        ]
        return [*blocks, self.table[["reason", "outcome", "units"]]] if self.failures else blocks


def close_run(
    connection: Connection, job: Job, progress: Progress, had_errors: bool = False, **kept: Any
) -> RunSummary:
    run, failures = runs.get_run(connection, job.run_id), _failures(connection, progress.units)
    complete, any_scorable = not progress.unfinished.any(), not progress.excluded.all()
    status: Status = "complete" if complete and not had_errors else "partial"
    status = status if progress.labels.notna().any(axis=None) else "failed"
    counts: dict[str, Any] = {
        **progress.counts,
        "failures": dict(zip(failures["reason"], failures["units"].tolist(), strict=True)),
        "usage": runs.spending(connection, job.run_id),
    }
    runs.finish_run(connection, job.run_id, status, counts | kept)
    return RunSummary(
        **{
            key: run[key]
            for key in ("id", "kind", "stopped", "stop_message", "started_at", "version")
        },
        **counts,
        status=status,
        complete=complete,
        source=job.locked.protocol.source if any_scorable else None,
        blank=unit_store.list_ingests(connection)[-1]["n_blank"],
        withdrawn=int((job.units["withdrawn"] & job.units["in_corpus"]).sum()),
        table=failures,
        served_models=served_models(connection, job.locked.id),
    )


def _failures(connection: Connection, units: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, failed in units[units["reason"] != Reason.OK].groupby("reason"):
        reason = Reason(str(name))
        sent = failed[["run_id", "batch"]].dropna().drop_duplicates()
        batches = sent.sort_values(["run_id", "batch"]).to_numpy(int)[:BATCHES_LISTED].tolist()
        named = [f"{run}-{batch}" for run, batch in batches]
        example = failure_example(connection, named[0], reason) if named else None
        counts = (reason.value, reason.outcome.value, len(failed))
        rows.append((*counts, MEANINGS[reason], len(sent), named, example and own_words(example)))
    table = pd.DataFrame(rows, columns=FAILURE_COLUMNS)
    return table.sort_values("units", ascending=False, kind="stable")
