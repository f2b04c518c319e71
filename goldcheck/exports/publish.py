"""Ending a run: put the results together, write the files, and close the run's record."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.results import Results, StudySummary, collect_results
from goldcheck.analysis.scale import ScaleAnalysis, ability_scores
from goldcheck.coding.job import Job
from goldcheck.coding.summary import close_run
from goldcheck.corpus.progress import Progress
from goldcheck.db import ledger, runs
from goldcheck.db import units as unit_store
from goldcheck.errors import StorageError
from goldcheck.labellers.outcomes import Outcome
from goldcheck.stats import plain
from goldcheck.study.hashing import fingerprint
from goldcheck.tables.writing import replacing, write_table


def publish(
    job: Job, evidence: Evidence, done: Mapping[str, Any], errors: dict[str, str]
) -> Results:
    study, calibration = job.study, done.get("calibration", ScaleAnalysis()).calibration
    items = calibration.items if calibration else None
    with job.db.write() as connection:
        run = close_run(connection, job, evidence.progress, bool(errors), items=plain(items))
        entries = ledger.entries(connection)
    results = collect_results(
        evidence,
        done,
        errors,
        study=StudySummary(study.name, study.seed, study.synthetic, evidence.scale, evidence.by),
        run=run,
        locked=job.locked,
        ledger=entries,
        folder=results_folder(job, run.started_at),
    )
    with job.db.write() as connection:
        runs.record_results(connection, job.run_id, fingerprint(results.to_dict()))
    try:
        _write_files(job, label_table(job, evidence.progress, items), results)
    except OSError as error:
        raise StorageError(
            f"Cannot write {error.filename or results.folder}: {error.strerror}. "
            "The labels are stored; run again to write the results."
        ) from error
    return results


def results_folder(job: Job, started_at: str) -> Path:
    kind = "pilot" if job.kind == "pilot" else "run"
    return (
        job.study.path.parent
        / "results"
        / f"{started_at[:19].replace(':', '')}-{kind}-{job.run_id}"
    )


def label_table(job: Job, progress: Progress, items: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each unit of the corpus, in order of arrival. `items` is the calibrated scale."""
    units = progress.units[progress.units["in_corpus"]].sort_values("position")
    scored = units["outcome"] != Outcome.EXCLUDED
    table = pd.concat([units["key"].rename("id"), progress.labels.loc[units.index]], axis="columns")
    if items is not None:
        table = table.join(ability_scores(items, table))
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


def result_files(results: Results) -> dict[str, bytes]:
    from goldcheck.report.html import render_report  # a plain `export` need not load Matplotlib

    content = orjson.dumps(results.to_dict(), option=orjson.OPT_INDENT_2)
    return {"results.json": content, "report.html": render_report(results).encode()}


def _write_files(job: Job, labels: pd.DataFrame, results: Results) -> None:
    folder = results.folder
    folder.mkdir(parents=True, exist_ok=True)
    private = {"labels.csv"} if job.study.corpus.id is None else set()  # it then has the texts
    with replacing(folder / "labels.csv", private=bool(private)) as draft:
        write_table(labels, draft)
    for name, content in result_files(results).items():
        (folder / name).write_bytes(content)
    if job.kind != "pilot":
        latest = folder.with_name("latest")
        latest.mkdir(exist_ok=True)
        with ExitStack() as drafts:  # all are written before any takes its place
            for file in folder.iterdir():
                copy = replacing(latest / file.name, private=file.name in private)
                shutil.copyfile(file, drafts.enter_context(copy))
