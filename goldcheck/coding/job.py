"""Starting a run: check every input, take the lock, ingest, and settle what is to be sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.inputs import Files, Inputs, read_files, store_inputs
from goldcheck.coding.plan import Plan, plan_run
from goldcheck.coding.selection import Pilot, Rerun
from goldcheck.coding.work import Work
from goldcheck.corpus.baseline import Baseline, read_baseline
from goldcheck.db import ledger, runs
from goldcheck.db.access import holding, previewing
from goldcheck.db.database import Database
from goldcheck.db.units import load_units
from goldcheck.errors import AlreadyRunningError, InputError, NotConfirmedError
from goldcheck.labellers.providers.keys import read_key
from goldcheck.labellers.providers.prices import Estimate
from goldcheck.study.protocol import declared_hash
from goldcheck.study.settings import Study

Confirm = Callable[[str], bool]


@dataclass(frozen=True, kw_only=True)
class Job(Work):
    """A started run."""

    study: Study
    baseline: Baseline | None
    units: pd.DataFrame = field(repr=False)
    kind: str

    @property
    def title(self) -> str:
        return f"{self.study.name}: {self.kind} {self.run_id}"


@contextmanager
def start_job(study: Study, confirm: Confirm, part: Rerun | Pilot | None = None) -> Iterator[Job]:
    """Bad input or a declined question leaves the database as it was."""
    files = read_files(study)
    with holding(study, create=not isinstance(part, Rerun)) as db:
        with db.write() as connection:
            inputs, plan = _prepare(connection, study, files, part)
            check_key(study, plan)
            if plan.question and not confirm(plan.question):
                raise _not_confirmed(plan.question)
            job = replace(begin(db, connection, study, inputs, plan), baseline=files.baseline)
        del files  # the texts are in the database now
        yield job


def check_key(study: Study, plan: Plan) -> None:
    if len(plan.pending) and not study.workers:  # workers read their own
        read_key(study.model, plan.locked.protocol)


def begin(db: Database, connection: Connection, study: Study, inputs: Inputs, plan: Plan) -> Job:
    run_id = runs.start_run(
        connection,
        kind=plan.kind,
        protocol_id=plan.locked.id,
        declared_hash=declared_hash(study),
        ingest_id=inputs.ingest_id,
        gold_version_id=inputs.gold_version_id,
    )
    started = {"kind": plan.kind, "protocol": plan.locked.hash, "to_send": len(plan.pending)}
    ledger.append(connection, "run_started", run_id, **started)
    return Job(
        db=db,
        run_id=run_id,
        locked=plan.locked,
        settings=study.model,
        folder=study.path.parent,
        last_stop=plan.last_stop,
        pending=plan.pending,
        study=study,
        baseline=None,
        units=inputs.units,
        kind=plan.kind,
    )


@contextmanager
def last_job(study: Study, *, with_gold: bool) -> Iterator[Job]:
    """The last run of the whole corpus, to read from."""
    with holding(study, create=False) as db:
        with db.read() as connection:
            if not (history := runs.corpus_runs(connection)):
                raise InputError(f"{study.path} has not been run yet. Start with `goldcheck run`.")
            locked = runs.get_protocol(connection, history[-1]["protocol_id"])
            units = load_units(connection)
            since = ledger.events_since(connection, history[-1]["id"])
        if with_gold and since & {"gold_stored", "audit_framed", "audit_added"}:
            raise InputError(
                "The gold labels have changed since the last run. `goldcheck run` first."
            )
        if study.codebook.variables.keys() != locked.protocol.codebook.variables.keys():
            raise InputError(f"{study.path}: its variables are not those of the last run. Run it.")
        yield Job(
            db=db,
            run_id=history[-1]["id"],
            locked=locked,
            settings=study.model,
            folder=study.path.parent,
            last_stop=None,
            pending=units[:0],
            study=study,
            baseline=read_baseline(study),
            units=units,
            kind=history[-1]["kind"],
        )


def dry_run(study: Study, pilot: Pilot | None = None) -> Estimate:
    """What a run would send. Stores nothing, and needs no key."""
    return _preview(study, pilot).estimate


def check_unattended(study: Study) -> None:
    """Find now what would fail a scheduled run later."""
    with suppress(AlreadyRunningError):
        plan = _preview(study, None)
        if not study.workers:
            read_key(study.model, plan.locked.protocol)
        if plan.question:
            raise _not_confirmed(plan.question)


def _not_confirmed(question: str) -> NotConfirmedError:
    return NotConfirmedError(f"{question} Nothing was sent. A run with `--yes` agrees to it.")


def _preview(study: Study, pilot: Pilot | None) -> Plan:
    files = read_files(study)
    with previewing(study) as connection:
        return _prepare(connection, study, files, pilot)[1]


def _prepare(
    connection: Connection, study: Study, files: Files, part: Rerun | Pilot | None
) -> tuple[Inputs, Plan]:
    inputs = store_inputs(connection, study, files)
    if isinstance(part, Pilot):
        inputs = replace(inputs, units=part.choose(study, inputs.units[inputs.units["in_corpus"]]))
        return inputs, plan_run(connection, study, inputs, "pilot")
    return inputs, plan_run(connection, study, inputs, "rerun" if part else "run", part)
