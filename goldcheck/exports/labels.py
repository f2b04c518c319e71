"""The last run's labels beside the corpus, for other tools."""

from pathlib import Path

import numpy as np
import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.withholding import why_withheld
from goldcheck.coding.job import Job
from goldcheck.corpus.progress import Progress
from goldcheck.corpus.reading import read_corpus_tables, refuse_as_output, text_hashes, text_keys
from goldcheck.db import calls as call_store
from goldcheck.db import runs
from goldcheck.errors import InputError
from goldcheck.exports.last_run import last_job
from goldcheck.exports.publish import label_table
from goldcheck.study.settings import Study
from goldcheck.tables.spelling import unused_name
from goldcheck.tables.writing import check_fits, write_table, writing

PLAIN_NUMBER = r"(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?)?"  # no leading zero, and nothing to round


def export_labels(study: Study, out: Path | None, *, gold: bool) -> pd.DataFrame:
    if out is None:
        return _labelled_corpus(study, None, gold)
    refuse_as_output(study, out)
    with writing(out) as draft:
        write_table(table := _labelled_corpus(study, out, gold), draft)
    return table


def _labelled_corpus(study: Study, out: Path | None, gold: bool) -> pd.DataFrame:
    """Every column of the corpus files. One that shares a name with ours gains "_corpus"."""
    corpus, hashes = _read_rows(study)
    if out:
        check_fits(corpus, out)  # before the ledger records a look
    with last_job(study, with_gold=gold) as job:
        with job.db.read() as connection:
            run = runs.get_run(connection, job.run_id)
            progress = job.progress(connection)
        stored = progress.units[progress.units["in_corpus"]].set_index("key")["text_hash"]
        if not hashes.sort_index().equals(stored.sort_index()):
            raise InputError("The corpus has changed since the last run. `goldcheck run` it first.")
        items = (run["summary"] or {}).get("items")
        table = label_table(job, progress, items and pd.DataFrame(items))
        ours = _reviews(job, progress) | (_gold(gather_evidence(job, "export")) if gold else {})
    table = table.drop(columns="text", errors="ignore")
    for name, column in ours.items():
        table[unused_name(name, table.columns, "_goldcheck")] = column
    table = table.set_index("id", drop=False).loc[corpus.index]
    for name in corpus.columns.intersection(table.columns):
        free = unused_name(name, [*table.columns, *corpus.columns], "_corpus")
        corpus = corpus.rename(columns={name: free})
    columns = [table[["id"]], corpus, table.drop(columns="id")]
    return pd.concat(columns, axis="columns").reset_index(drop=True)


def _read_rows(study: Study) -> tuple[pd.DataFrame, "pd.Series[int]"]:
    """Both are indexed by the units' ids."""
    settings, parts, texts, ids = study.corpus, [], [], []
    for table in read_corpus_tables(study)[0]:
        texts.append(table.column(settings.text))
        frame = table.frame.rename(columns={table.find(settings.text): settings.text})
        if settings.id:
            ids += table.ids(settings.id).tolist()
            frame = frame.drop(columns=str(table.find(settings.id)))
        parts.append(frame.loc[:, ~frame.columns.duplicated()])
    rows = pd.concat(parts, ignore_index=True)
    hashes = pd.Series(text_hashes(pd.concat(texts)))
    for name in rows.columns.drop(settings.text):
        if rows[name].str.fullmatch(PLAIN_NUMBER, na=True).all():
            numbers = rows[name].where(rows[name] != "")
            rows[name] = pd.to_numeric(numbers, dtype_backend="numpy_nullable")
    keys = pd.Index(ids or text_keys(hashes))
    return rows.set_axis(keys), hashes.set_axis(keys)


def _reviews(job: Job, progress: Progress) -> dict[str, pd.Series]:
    """No columns until a call has been reviewed."""
    with job.db.read() as connection:
        edits = call_store.standing_edits(connection)
        reviewed = call_store.reviewed_units(connection, job.locked.id)
    present = progress.units["input_hash"].rename_axis("unit_id").reset_index()
    reviewed = reviewed.merge(present)
    if reviewed.empty:
        return {}
    edits = edits.merge(reviewed).pivot(index="unit_id", columns="variable", values="label")
    review = reviewed.set_index("unit_id")["review"].reindex(progress.units.index)
    return {f"{name}_edit": edits[name] for name in edits} | {"review": review.fillna("pending")}


def _gold(evidence: Evidence) -> dict[str, pd.Series]:
    """The test split alone: the dev split tuned the protocol, so its errors are too few."""
    columns = {}
    for name in evidence.codebook.variables:
        columns[f"{name}_gold"] = evidence.gold[name]
        columns[f"{name}_inclusion"] = evidence.chances(name)
        if why_withheld(evidence, name):  # no other tool should weight these labels either
            columns[f"{name}_inclusion"] *= np.nan
    return columns
