"""The last run's labels beside the corpus, for other tools."""

import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.gather import gather_evidence
from goldcheck.coding.job import Job, last_job
from goldcheck.coding.selection import unsent_reason
from goldcheck.corpus.progress import Progress, load_progress
from goldcheck.corpus.reading import read_corpus_tables, text_hashes, text_keys
from goldcheck.db import calls as call_store
from goldcheck.db import runs
from goldcheck.errors import InputError
from goldcheck.exports.publish import label_table
from goldcheck.study.settings import Study

PLAIN_NUMBER = r"(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?)?"  # no leading zero, and nothing to round


def labelled_corpus(study: Study, *, gold: bool) -> pd.DataFrame:
    """Every column of the corpus files. One that shares a name with ours gains "_corpus"."""
    corpus, hashes = _read_rows(study)
    with last_job(study, with_gold=gold) as job:
        with job.db.read() as connection:
            run = runs.get_run(connection, job.run_id)
            progress = load_progress(connection, job.locked, job.units, unsent_reason(run))
        stored = progress.units[progress.units["in_corpus"]].set_index("key")["text_hash"]
        if not hashes.sort_index().equals(stored.sort_index()):
            raise InputError("The corpus has changed since the last run. `goldcheck run` it first.")
        items = (run["summary"] or {}).get("items")
        table = label_table(job, progress, items and pd.DataFrame(items))
        table = table.drop(columns="text", errors="ignore").join(_reviews(job, progress))
        if gold:
            table = table.join(_gold(gather_evidence(job, "export")))
    table = table.set_index("id").loc[corpus.index]
    joined = corpus.merge(table, left_index=True, right_index=True, suffixes=("_corpus", ""))
    return joined.rename(columns={"id": "id_corpus"}).reset_index(names="id")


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


def _reviews(job: Job, progress: Progress) -> pd.DataFrame:
    """No columns until a call has been reviewed."""
    with job.db.read() as connection:
        edits = call_store.standing_edits(connection)
        reviewed = call_store.reviewed_units(connection, job.locked.id)
    present = progress.units["input_hash"].rename_axis("unit_id").reset_index()
    reviewed = reviewed.merge(present)
    if reviewed.empty:
        return pd.DataFrame(index=progress.units.index)
    edits = edits.merge(reviewed).pivot(index="unit_id", columns="variable", values="label")
    review = reviewed.set_index("unit_id")["review"].reindex(progress.units.index)
    return edits.add_suffix("_edit").reindex(review.index).assign(review=review.fillna("pending"))


def _gold(evidence: Evidence) -> pd.DataFrame:
    """The test split alone: the dev split tuned the protocol, so its errors are too few."""
    columns = {}
    for name in evidence.codebook.variables:
        columns[f"{name}_gold"] = evidence.gold[name]
        columns[f"{name}_inclusion"] = evidence.chances(name)
    return pd.DataFrame(columns)
