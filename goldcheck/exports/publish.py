"""Ending a run: put the results together, write the files, and close the run's record."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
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
from goldcheck.tables.writing import guarded_csv, replacing


def publish(
    job: Job, evidence: Evidence, done: Mapping[str, Any], errors: dict[str, str]
) -> Results:
    study, calibration = job.study, done.get("calibration", ScaleAnalysis()).calibration
    items = calibration.items if calibration else None
    with job.db.write() as connection:
        run = close_run(connection, job, evidence.progress, bool(errors), items=plain(items))
        # The files show the ledger, so it is stored first. The status vouches for them, so last.
        runs.set_status(connection, job.run_id, "running")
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
        message = (
            f"Cannot write {error.filename or results.folder}: {error.strerror}. "
            "The labels are stored; run again to write the results."
        )
        with suppress(StorageError), job.db.write() as connection:  # the same disk may be full
            runs.record_stop(connection, job.run_id, "storage", message)
            runs.set_status(connection, job.run_id, "failed")
        raise StorageError(message) from error
    with job.db.write() as connection:
        runs.set_status(connection, job.run_id, run.status)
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
    files = {"labels.csv": guarded_csv(labels), **result_files(results)}
    private = {"labels.csv"} if job.study.corpus.id is None else set()  # it then has the texts
    by_text = results.gold is not None and results.gold.link_by == "text"
    if private or (by_text and not job.units["in_corpus"].all()):
        private.add("results.json")  # it can name units by their texts' hashes
    _place(files, results.folder, private)
    if job.kind != "pilot":
        _place(files, results.folder.with_name("latest"), private)


def _place(files: dict[str, bytes], folder: Path, private: set[str]) -> None:
    """Wherever this is cut short, the folder holds whole files, and of one run only."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:  # they take their places as this ends
        for name, content in files.items():
            draft = drafts.enter_context(replacing(folder / name, private=name in private))
            draft.write_bytes(content)
            _sync(draft)  # now, so that the old files are gone for only an instant
        for name in files:
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):  # for a power cut; not every system can sync a folder
        _sync(folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
