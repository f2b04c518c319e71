"""Starting a run: check every input, take the lock, ingest, and settle what is to be sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import labels as label_store
from goldcheck.db import ledger, locks, runs, shards
from goldcheck.db.database import Database, open_database
from goldcheck.errors import AlreadyRunningError, InputError, NotConfirmedError
from goldcheck.labellers.keys import read_key
from goldcheck.labellers.prices import Estimate, estimate_cost, find_pricer
from goldcheck.pipeline.baseline import Baseline
from goldcheck.pipeline.inputs import Files, Inputs, previewing, read_files, store_inputs
from goldcheck.pipeline.progress import load_progress
from goldcheck.pipeline.selection import Rerun, sending_order, unsent_reason
from goldcheck.pipeline.work import Work
from goldcheck.pipeline.writer import recover_replies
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


@dataclass(frozen=True)
class _Plan:
    locked: runs.LockedProtocol
    pending: pd.DataFrame
    estimate: Estimate
    last_stop: str | None
    question: str | None


@contextmanager
def start_job(study: Study, confirm: Confirm, rerun: Rerun | None = None) -> Iterator[Job]:
    """Bad input or a declined question leaves the database as it was."""
    files = read_files(study)
    with open_database(study, create=rerun is None) as db, locks.hold(db):
        recover_replies(db, study.path.parent)
        with db.write() as connection:
            inputs, plan = _prepare(db, connection, study, files, rerun)
            if len(plan.pending) and not study.workers:  # workers read their own
                read_key(study.model, plan.locked.protocol)
            if plan.question and not confirm(plan.question):
                raise _not_confirmed(plan.question)
            kind = "rerun" if rerun else "run"
            run_id = runs.start_run(
                connection,
                kind=kind,
                protocol_id=plan.locked.id,
                declared_hash=declared_hash(study),
                ingest_id=inputs.ingest_id,
                gold_version_id=inputs.gold_version_id,
            )
            started = {"kind": kind, "protocol": plan.locked.hash, "to_send": len(plan.pending)}
            ledger.append(connection, "run_started", run_id, **started)
        job = Job(
            db=db,
            run_id=run_id,
            locked=plan.locked,
            settings=study.model,
            folder=study.path.parent,
            last_stop=plan.last_stop,
            pending=plan.pending,
            study=study,
            baseline=files.baseline,
            units=inputs.units,
            kind=kind,
        )
        del files  # the texts are in the database now
        yield job


def dry_run(study: Study) -> Estimate:
    """What a run would send. Stores nothing, and needs no key."""
    return _preview(study).estimate


def check_unattended(study: Study) -> None:
    """Find now what would fail a scheduled run later."""
    with suppress(AlreadyRunningError):
        plan = _preview(study)
        if not study.workers:
            read_key(study.model, plan.locked.protocol)
        if plan.question:
            raise _not_confirmed(plan.question)


def _not_confirmed(question: str) -> NotConfirmedError:
    return NotConfirmedError(f"{question} Nothing was sent. A run with `--yes` agrees to it.")


def _preview(study: Study) -> _Plan:
    files = read_files(study)
    with previewing(study) as (db, connection):
        return _prepare(db, connection, study, files, None)[1]


def _prepare(
    db: Database, connection: Connection, study: Study, files: Files, rerun: Rerun | None
) -> tuple[Inputs, _Plan]:
    shards.withdraw(connection)  # workers can outlive the run that started them
    if not shards.have_ended(db, connection):
        raise locks.already_running(db)
    inputs = store_inputs(connection, study, files)
    return inputs, _plan(connection, study, inputs, rerun)


def _plan(connection: Connection, study: Study, inputs: Inputs, rerun: Rerun | None) -> _Plan:
    history = runs.list_runs(connection)
    locked = runs.lock_protocol(connection, study)
    if rerun and not history:
        raise InputError(f"{study.path} has not been run yet. Start with `goldcheck run`.")
    if rerun and history[-1]["protocol_id"] != locked.id:
        raise InputError(
            f"{study.path}: the protocol has changed since the last run, so there is nothing to "
            "rerun. Restore it, or use `goldcheck run` to code the corpus under the new one."
        )
    last = next((run for run in reversed(history) if run["protocol_id"] == locked.id), {})
    progress = load_progress(connection, locked, inputs.units, unsent_reason(last))
    chosen = progress.units[rerun.select(progress, history) if rerun else progress.unfinished]
    pricer = find_pricer(locked.protocol, study.model.price) if len(chosen) else None
    if len(chosen) and study.model.max_cost and pricer is None:
        raise InputError(
            f"{study.path}: [model] max_cost needs this model's price, which is unknown. "
            "Add price = { input = …, output = … }, in US dollars for a million tokens."
        )
    estimate = estimate_cost(locked.protocol, pricer, len(chosen), int(chosen["n_bytes"].sum()))
    cause = _recoding_cause(connection, history, locked, inputs) if len(chosen) else None
    if cause and rerun:
        raise InputError(f"{cause} Use `goldcheck run` to code them again.")
    question = cause and f"{cause} This codes {estimate}."
    if len(chosen) and rerun:
        question = f"This resends {estimate}."
    pending = sending_order(study, progress, chosen, history)
    return _Plan(locked, pending, estimate, last.get("stopped"), question)


def _recoding_cause(
    connection: Connection, history: list[runs.Row], locked: runs.LockedProtocol, inputs: Inputs
) -> str | None:
    """Why a corpus that was coded would be coded again, if nobody has agreed to that."""
    for run in reversed(history):
        if run["protocol_id"] == locked.id:
            paid = locked.protocol.source == "AI-generated"
            return inputs.rewording if paid else None
        if label_store.has_scorable(connection, run["protocol_id"]):
            replaced = runs.get_protocol(connection, run["protocol_id"])
            return (
                f"The protocol has changed from {replaced.label} to {locked.label}, and labels of "
                "two protocols never mix."
            )
    return None
