"""Starting a run: check every input, take the lock, ingest, and settle what is to be sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import labels as label_store
from goldcheck.db import ledger, locks, runs
from goldcheck.db import units as unit_store
from goldcheck.db.database import Database, database_exists, open_database
from goldcheck.errors import InputError, NotConfirmedError
from goldcheck.labellers.endpoint import read_key
from goldcheck.labellers.faults import DOOMS_EVERY_REQUEST, PASSING
from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.prices import Estimate, estimate_cost, find_pricer
from goldcheck.pipeline.baseline import Baseline, read_baseline
from goldcheck.pipeline.gold import ingest_gold, withdraw_outside_texts
from goldcheck.pipeline.ingest import batch_order, ingest_corpus
from goldcheck.pipeline.progress import Progress, load_progress
from goldcheck.pipeline.writer import recover_replies
from goldcheck.study.corpus import read_corpus
from goldcheck.study.gold import read_gold
from goldcheck.study.protocol import declared_hash
from goldcheck.study.settings import Study

Confirm = Callable[[str], bool]


@dataclass(frozen=True)
class Rerun:
    """Resend excluded units: all of them, or those of one run, batch or reason."""

    run: int | None = None
    batch: int | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Job:
    """A started run."""

    study: Study
    db: Database
    run_id: int
    locked: runs.LockedProtocol
    baseline: Baseline | None
    estimate: Estimate
    units: pd.DataFrame = field(repr=False)
    pending: "pd.Series[int]" = field(repr=False)  # input hashes by unit, in sending order


@dataclass(frozen=True)
class _Plan:
    locked: runs.LockedProtocol
    inputs: dict[str, Any]  # the ingest and gold version that the run works on
    units: pd.DataFrame
    pending: "pd.Series[int]"
    estimate: Estimate
    question: str | None


@contextmanager
def start_job(study: Study, confirm: Confirm, rerun: Rerun | None = None) -> Iterator[Job]:
    """Bad input or a declined question leaves the database as it was."""
    baseline = read_baseline(study)
    with open_database(study, create=rerun is None) as db, locks.hold(db):
        recover_replies(db, study)
        with db.write() as connection:
            plan = _plan(connection, study, rerun)
            if len(plan.pending):
                read_key(study, plan.locked.protocol)
            if plan.question and not confirm(plan.question):
                raise NotConfirmedError(f"{plan.question} Nothing was sent; `--yes` agrees to it.")
            kind = "rerun" if rerun else "run"
            run_id = runs.start_run(
                connection,
                kind=kind,
                protocol_id=plan.locked.id,
                declared_hash=declared_hash(study),
                **plan.inputs,
            )
            started = {"kind": kind, "protocol": plan.locked.hash, "to_send": len(plan.pending)}
            ledger.append(connection, "run_started", run_id, **started)
        yield Job(study, db, run_id, plan.locked, baseline, plan.estimate, plan.units, plan.pending)


def dry_run(study: Study, rerun: Rerun | None = None) -> Estimate:
    """What a run would send. Stores nothing, and needs no key."""
    read_baseline(study)
    location = study.database_location if database_exists(study) else "sqlite://"
    with Database(location) as db, db.write() as connection:
        estimate = _plan(connection, study, rerun).estimate
        connection.rollback()
    return estimate


def _plan(connection: Connection, study: Study, rerun: Rerun | None) -> _Plan:
    history = runs.list_runs(connection)
    if rerun is None:
        inputs, units = _ingest(connection, study)
    elif history:
        inputs = {name: history[-1][name] for name in ("ingest_id", "gold_version_id")}
        units = unit_store.load_units(connection)
    else:
        raise InputError(f"{study.path} has not been run yet. Start with `goldcheck run`.")
    locked = runs.lock_protocol(connection, study)
    if rerun and history[-1]["protocol_id"] != locked.id:
        raise InputError(
            f"{study.path}: the protocol has changed since the last run, so there is nothing to "
            "rerun. Restore it, or use `goldcheck run` to code the corpus under the new one."
        )
    progress = load_progress(
        connection, locked, units, unsent_reason(history[-1] if history else {})
    )
    chosen = progress.units[_select(progress, rerun, history) if rerun else progress.unfinished]
    pricer = find_pricer(locked.protocol, study.model.price) if len(chosen) else None
    estimate = estimate_cost(locked.protocol, pricer, len(chosen), int(chosen["n_bytes"].sum()))
    question = None
    if len(chosen) and rerun:
        question = f"This resends {estimate}."
    elif len(chosen) and (replaced := _replaced_protocol(connection, history, locked)):
        question = (
            f"The protocol has changed from {replaced.label} to {locked.label}, and labels of two "
            f"protocols never mix. This codes {estimate}."
        )
    pending = chosen["input_hash"].iloc[batch_order(study, chosen["key"])]
    return _Plan(locked, inputs, units, pending, estimate, question)


def _ingest(connection: Connection, study: Study) -> tuple[dict[str, Any], pd.DataFrame]:
    ingest_id, units = ingest_corpus(connection, study, read_corpus(study))
    version = None
    if study.gold:
        file = read_gold(study, study.gold)
        version, units = ingest_gold(connection, study, study.gold, file, units, ingest_id)
    else:
        units = withdraw_outside_texts(connection, study, units, ingest_id)
    return {"ingest_id": ingest_id, "gold_version_id": version}, units


def _replaced_protocol(
    connection: Connection, history: list[runs.Row], locked: runs.LockedProtocol
) -> runs.LockedProtocol | None:
    """The last protocol that labelled anything, if nobody has agreed to this one since."""
    for run in reversed(history):
        if run["protocol_id"] == locked.id:
            break
        if label_store.has_scorable(connection, run["protocol_id"]):
            return runs.get_protocol(connection, run["protocol_id"])
    return None


def unsent_reason(run: runs.Row) -> str:
    """Units that a run never reached share the fault that stopped it, if it was theirs too."""
    shared = {*DOOMS_EVERY_REQUEST, *PASSING, Reason.REJECTED_REQUEST}
    return str(run["stopped"]) if run.get("stopped") in shared else Reason.STOPPED


def _select(progress: Progress, rerun: Rerun, history: list[runs.Row]) -> "pd.Series[bool]":
    units, chosen = progress.units, progress.excluded
    run_ids = units["run_id"].fillna(history[-1]["id"])
    if rerun.run is not None:
        if rerun.run not in (run["id"] for run in history):
            raise InputError(f"There is no run {rerun.run}. `goldcheck status` lists the runs.")
        chosen &= run_ids == rerun.run
    if rerun.batch is not None:
        chosen &= (units["batch"] == rerun.batch).fillna(False)
        if len(found := sorted(run_ids[chosen].unique().tolist())) > 1:
            raise InputError(f"Runs {found} each have a failed batch {rerun.batch}. Add `--run`.")
    if rerun.reason is not None:
        chosen &= units["reason"] == rerun.reason
    if progress.excluded.any() and not chosen.any():
        reasons = ", ".join(units["reason"][progress.excluded].unique())
        raise InputError(f"No excluded unit matches that choice. Units are excluded as: {reasons}.")
    return chosen.astype(bool)
