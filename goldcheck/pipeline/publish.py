"""Ending a run: put the results together, write the files, and close the run's record."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import ledger, runs
from goldcheck.db import units as unit_store
from goldcheck.db.labels import failure_example
from goldcheck.errors import StorageError
from goldcheck.labellers.outcomes import MEANINGS, Outcome, Reason
from goldcheck.pipeline.analyses import published_numbers
from goldcheck.pipeline.drift import served_models
from goldcheck.pipeline.evidence import Evidence
from goldcheck.pipeline.job import Job
from goldcheck.pipeline.notices import left_out, notices
from goldcheck.pipeline.progress import Progress
from goldcheck.pipeline.results import Results, RunSummary, Status
from goldcheck.pipeline.scale import ability_scores
from goldcheck.report.exports import write_table
from goldcheck.report.html import render_report
from goldcheck.stats import Calibration

BATCHES_LISTED = 20


def publish(
    job: Job, evidence: Evidence, analyses: Mapping[str, Any], errors: Mapping[str, str]
) -> Results:
    study = job.study
    with job.db.write() as connection:
        run = _summarise(connection, job, evidence, bool(errors))
        kept = ("units", "answered", "no_answer", "excluded", "failures", "usage")
        runs.finish_run(connection, run.id, run.status, {k: getattr(run, k) for k in kept})
        entries = ledger.entries(connection)
    stamp = run.started_at[:19].replace(":", "")
    results = Results(
        study={
            "name": study.name,
            "seed": study.seed,
            "synthetic": study.synthetic,
            "scale": evidence.scale,
        },
        run=run,
        notices=list(notices(study, evidence, run, analyses, errors)),
        **published_numbers(evidence, analyses),
        left_out=list(left_out(study, evidence, analyses)),
        errors=dict(errors),
        protocol={
            "hash": job.locked.hash,
            "label": job.locked.label,
            "locked_at": job.locked.locked_at,
            **job.locked.protocol.model_dump(mode="json"),
        },
        gold=_describe_gold(job, evidence),
        baseline=evidence.baseline_details,
        ledger=entries,
        folder=study.path.parent / "results" / f"{stamp}-run-{run.id}",
    )
    try:
        _write_files(job, evidence.progress, results)
    except OSError as error:
        raise StorageError(
            f"Cannot write {error.filename or results.folder}: {error.strerror}. "
            "The labels are stored; run again to write the results."
        ) from error
    return results


def _summarise(connection: Connection, job: Job, evidence: Evidence, errors: bool) -> RunSummary:
    units, run = evidence.progress.units, runs.get_run(connection, job.run_id)
    complete = not evidence.progress.unfinished.any()
    status: Status = "complete" if complete and not errors else "partial"
    outcomes = units["outcome"].value_counts()
    failures = _failures(connection, units)
    return RunSummary(
        id=job.run_id,
        kind=run["kind"],
        status=status if evidence.any_scorable else "failed",
        complete=complete,
        stopped=run["stopped"],
        stop_message=run["stop_message"],
        started_at=run["started_at"],
        version=run["version"],
        source=job.locked.protocol.source if evidence.any_scorable else None,
        units=len(units),
        answered=int(outcomes.get(Outcome.ANSWERED, 0)),
        no_answer=int(outcomes.get(Outcome.NO_ANSWER, 0)),
        excluded=int(outcomes.get(Outcome.EXCLUDED, 0)),
        blank=unit_store.list_ingests(connection)[-1]["n_blank"],
        failures=dict(zip(failures["reason"], failures["units"].tolist(), strict=True)),
        table=failures,
        usage=runs.spending(connection, job.run_id),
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


def _describe_gold(job: Job, evidence: Evidence) -> dict[str, Any] | None:
    settings = job.study.gold
    if evidence.gold_details is None:
        return None
    labellers = ["model", "baseline"] if job.baseline else ["model"]
    return {
        **settings.model_dump(include={"labelled_by", "status", "independent_of"}),
        "not_independent_of": [who for who in labellers if who not in settings.independent_of],
        **evidence.gold_details,
    }


def label_table(
    job: Job, progress: Progress, calibration: Calibration | None = None
) -> pd.DataFrame:
    """A row for each unit of the corpus, in order of arrival."""
    units = progress.units[progress.units["in_corpus"]].sort_values("position")
    scored = units["outcome"] != Outcome.EXCLUDED
    table = pd.concat([units["key"].rename("id"), progress.labels.loc[units.index]], axis="columns")
    if calibration:
        table = table.join(ability_scores(calibration, table))
    table = table.assign(
        outcome=units["outcome"],
        reason=units["reason"],
        scored=scored,
        source=pd.Series(job.locked.protocol.source, units.index, "str").where(scored),
    )
    if job.study.corpus.id is None:  # the text is then the only way to join
        with job.db.read() as connection:
            texts = unit_store.load_texts(connection, units.index.tolist())
        table["text"] = [texts[unit][0] for unit in units.index]
    return table


def _write_files(job: Job, progress: Progress, results: Results) -> None:
    folder, content = results.folder, results.to_dict()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
    write_table(label_table(job, progress, results.calibration), folder / "labels.csv")
    (folder / "report.html").write_text(render_report(content), encoding="utf-8")
    _copy_to_latest(folder)


def _copy_to_latest(folder: Path) -> None:
    latest = folder.with_name("latest")
    latest.mkdir(exist_ok=True)
    drafts = [Path(shutil.copyfile(f, latest / f".{f.name}")) for f in folder.iterdir()]
    for draft in drafts:  # no reader ever sees half a file
        draft.replace(latest / draft.name[1:])
