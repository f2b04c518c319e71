"""Opening the last run of the whole corpus, to export it."""

from collections.abc import Iterator
from contextlib import contextmanager

from goldcheck.auditing.inputs import holding
from goldcheck.coding.job import Job
from goldcheck.corpus.baseline import read_baseline
from goldcheck.db import ledger, locks, runs
from goldcheck.db.database import Database, open_database
from goldcheck.db.units import load_units
from goldcheck.errors import InputError
from goldcheck.study.settings import Study


@contextmanager
def last_job(study: Study, *, with_gold: bool) -> Iterator[Job]:
    """The last run of the whole corpus, to read from."""
    with _at_rest(study, with_gold) as db:
        with db.read() as connection:
            run = runs.last_corpus_run(connection, study)
            locked, units = (
                runs.get_protocol(connection, run["protocol_id"]),
                load_units(connection),
            )
            since = ledger.events_since(connection, run["id"])
        if with_gold and since & {"gold_stored", "audit_framed", "audit_added", "audit_cancelled"}:
            raise InputError(
                "The gold labels have changed since the last run. `goldcheck run` first."
            )
        if study.codebook.variables.keys() != locked.protocol.codebook.variables.keys():
            raise InputError(f"{study.path}: its variables are not those of the last run. Run it.")
        stored = run["ingest_id"], run["gold_version_id"], units
        yield Job(db, study, read_baseline(study), *stored, run["id"], run["kind"], locked)


@contextmanager
def _at_rest(study: Study, with_gold: bool) -> Iterator[Database]:
    """The database, with no run going. A read-only one is a copy, which needs no lock."""
    with open_database(study) as db:
        if db.read_only:
            if with_gold:
                db.require_writable("The ledger records each look at the test labels, so this")
            if locks.is_held(db):
                raise locks.already_running(db)
            yield db
            return
    with holding(study, create=False) as db:
        yield db
