"""Reading a study's files, and bringing the database in line with them."""

from dataclasses import dataclass, field

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.gold_file import ingest_gold
from goldcheck.auditing.label_files import LabelFile, read_gold
from goldcheck.corpus.baseline import Baseline, read_baseline
from goldcheck.corpus.ingest import ingest_corpus
from goldcheck.corpus.reading import Corpus, read_corpus
from goldcheck.db import runs
from goldcheck.db.units import list_ingests
from goldcheck.study.settings import Study

FEW_EDITS = 20


@dataclass(frozen=True)
class Files:
    corpus: Corpus
    gold: LabelFile | None
    baseline: Baseline | None


@dataclass(frozen=True)
class Inputs:
    ingest_id: int
    gold_version_id: int | None
    rewording: str | None  # says so if much of the corpus has changed its text since the last run
    units: pd.DataFrame = field(repr=False)


def read_files(study: Study) -> Files:
    baseline = read_baseline(study)
    corpus = read_corpus(study)
    return Files(corpus, read_gold(study), baseline)


def store_inputs(connection: Connection, study: Study, files: Files) -> Inputs:
    ingest_id, units = ingest_corpus(connection, study, files.corpus)
    version, units = ingest_gold(connection, study, files.gold, units, ingest_id)
    return Inputs(ingest_id, version, _rewording(connection), units)


def is_much(n_edited: int, n_units: int) -> bool:
    return n_edited > max(n_units / 10, FEW_EDITS)


def _rewording(connection: Connection) -> str | None:
    if not (history := runs.corpus_runs(connection)):
        return None
    before, *since = (i for i in list_ingests(connection) if i["id"] >= history[-1]["ingest_id"])
    if since and since[-1]["text_column"] != before["text_column"]:
        return "[corpus] text names another column than in the last run, so the texts are new."
    edited = sum(ingest["n_edited"] for ingest in since)
    if is_much(edited, before["n_units"]):
        return f"{edited:,} texts have been edited since the last run."
    return None
