"""Opening the last run of the whole corpus, to export it."""

from collections.abc import Iterator
from contextlib import contextmanager

from goldcheck.auditing.inputs import holding
from goldcheck.coding.job import Job
from goldcheck.corpus.baseline import read_baseline
from goldcheck.db import ledger, runs
from goldcheck.db.units import load_units
from goldcheck.errors import InputError
from goldcheck.study.settings import Study


@contextmanager
def last_job(study: Study, *, with_gold: bool) -> Iterator[Job]:
    """The last run of the whole corpus, to read from."""
    with holding(study, create=False) as db:
        with db.read() as connection:
            run = runs.last_corpus_run(connection, study)
            locked, units = (
                runs.get_protocol(connection, run["protocol_id"]),
                load_units(connection),
            )
            since = ledger.events_since(connection, run["id"])
        if with_gold and since & {"gold_stored", "audit_framed", "audit_added"}:
            raise InputError(
                "The gold labels have changed since the last run. `goldcheck run` first."
            )
        if study.codebook.variables.keys() != locked.protocol.codebook.variables.keys():
            raise InputError(f"{study.path}: its variables are not those of the last run. Run it.")
        stored = run["ingest_id"], run["gold_version_id"], units
        yield Job(db, study, read_baseline(study), *stored, run["id"], run["kind"], locked)
