"""Taking a study's database for oneself, which every command that changes it does first."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from goldcheck.db import locks, shards
from goldcheck.db.database import Database, database_exists, open_database
from goldcheck.db.rescue import RescueFiles
from goldcheck.study.settings import Study


@contextmanager
def holding(study: Study, *, create: bool) -> Iterator[Database]:
    """Under the run's lock, with no worker still sending, and every paid reply stored."""
    with open_database(study, create=create) as db, locks.hold(db):
        with db.write() as connection:
            shards.withdraw(connection)  # workers can outlive the run that started them
            if not shards.have_ended(db, connection):
                raise locks.already_running(db)
        RescueFiles(db, study.path.parent).recover()
        yield db


@contextmanager
def previewing(study: Study) -> Iterator[Connection]:
    """A transaction that is rolled back, on a scratch database if the study has none yet."""
    held = holding(study, create=False) if database_exists(study) else Database("sqlite://")
    with held as db, db.write() as connection:
        yield connection
        connection.rollback()
