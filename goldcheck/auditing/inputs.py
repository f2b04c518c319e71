"""Taking a study's database for oneself, and bringing it in line with the study's files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.gold_file import ingest_gold
from goldcheck.auditing.label_files import read_gold
from goldcheck.auditing.offers import offer_units
from goldcheck.corpus.baseline import Baseline, read_baseline
from goldcheck.corpus.ingest import ingest_corpus
from goldcheck.corpus.reading import read_corpus
from goldcheck.db import journal, locks, shards
from goldcheck.db.database import Database, database_exists, open_database
from goldcheck.db.rescue import restoring
from goldcheck.study.settings import Study


@dataclass(frozen=True)
class Inputs:
    db: Database
    study: Study
    baseline: Baseline | None
    ingest_id: int
    gold_version_id: int | None
    units: pd.DataFrame = field(repr=False)


@contextmanager
def holding(study: Study, *, create: bool) -> Iterator[Database]:
    """Under the run's lock, with every paid reply stored."""
    with open_database(study, create=create) as db, locks.hold(db):
        journal.settle(db, study.path.parent)
        with restoring(db):
            yield db
        journal.settle(db, study.path.parent)


@contextmanager
def ingesting(
    study: Study,
    *,
    create: bool = True,
    preview: bool = False,
    before_gold: Callable[[Connection, pd.DataFrame], None] = lambda connection, units: None,
) -> Iterator[tuple[Connection, Inputs]]:
    """One transaction, so that bad input or any error in the block leaves the database as it was.

    A `preview` is rolled back, and uses a scratch database if the study has none yet.
    """
    baseline, corpus, gold = read_baseline(study), read_corpus(study), read_gold(study)
    is_scratch = preview and not database_exists(study)
    held = Database("sqlite://") if is_scratch else holding(study, create=create)
    with held as db, db.write() as connection:
        shards.withdraw(connection)  # workers can outlive the run that started them
        if not shards.have_ended(db, connection):
            raise locks.already_running(db)
        ingest_id, units = ingest_corpus(connection, study, corpus)
        del corpus  # the texts are in the database now
        offer_units(connection, study.codebook, units.index[:0])  # records its categories
        before_gold(connection, units)
        version_id, units = ingest_gold(connection, study, gold, units, ingest_id)
        journal.recover(connection, study, ingest_id)
        yield connection, Inputs(db, study, baseline, ingest_id, version_id, units)
        if preview:
            connection.rollback()
