"""Closing a run's record, with what became of its units."""

from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import runs
from goldcheck.db import units as unit_store
from goldcheck.db.labels import failure_example
from goldcheck.labellers.outcomes import MEANINGS, Reason
from goldcheck.pipeline.drift import served_models
from goldcheck.pipeline.job import Job
from goldcheck.pipeline.progress import Progress
from goldcheck.pipeline.results import RunSummary, Status

BATCHES_LISTED = 20


def close_run(
    connection: Connection, job: Job, progress: Progress, had_errors: bool = False, **kept: Any
) -> RunSummary:
    run, failures = runs.get_run(connection, job.run_id), _failures(connection, progress.units)
    complete, any_scorable = not progress.unfinished.any(), not progress.excluded.all()
    status: Status = "complete" if complete and not had_errors else "partial"
    status = status if any_scorable else "failed"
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
        rows.append((*counts, MEANINGS[reason], len(sent), named, example))
    columns = ["reason", "outcome", "units", "meaning", "n_batches", "batches", "example"]
    return pd.DataFrame(rows, columns=columns).sort_values("units", ascending=False, kind="stable")
