"""Starting a run: check every input, take the lock, ingest, and settle what is to be sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from goldcheck.auditing.inputs import Inputs, ingesting
from goldcheck.coding.plan import Plan, plan_run
from goldcheck.coding.selection import Pilot, Rerun, unsent_reason
from goldcheck.coding.work import Work
from goldcheck.corpus.progress import Progress, load_progress
from goldcheck.db import ledger, runs
from goldcheck.errors import AlreadyRunningError
from goldcheck.labellers.providers.keys import read_key
from goldcheck.study.protocol import declared_hash
from goldcheck.study.settings import Study


@dataclass(frozen=True)
class Job(Inputs):
    """A started run. `work` is what it sends, if anything."""

    run_id: int
    kind: str
    locked: runs.LockedProtocol
    work: Work | None = None

    @property
    def title(self) -> str:
        return f"{self.study.name}: {self.kind} {self.run_id}"

    def progress(self, connection: Connection) -> Progress:
        unsent = unsent_reason(runs.get_run(connection, self.run_id))
        return load_progress(connection, self.locked, self.units, unsent)


@contextmanager
def start_job(
    study: Study, confirm: Callable[[str], bool], part: Rerun | Pilot | None = None
) -> Iterator[Job]:
    """Bad input or a declined question leaves the database as it was."""
    with ingesting(study, create=not isinstance(part, Rerun)) as (connection, inputs):
        plan = _plan(connection, inputs, part)
        plan.check(confirm)
        yield begin(connection, plan)


def begin(connection: Connection, plan: Plan) -> Job:
    """Records the run, and commits."""
    inputs, locked, study, work = plan.inputs, plan.locked, plan.inputs.study, None
    run_id = runs.start_run(
        connection,
        kind=plan.kind,
        protocol_id=locked.id,
        declared_hash=declared_hash(study),
        ingest_id=inputs.ingest_id,
        gold_version_id=inputs.gold_version_id,
    )
    started = {"kind": plan.kind, "protocol": locked.hash, "to_send": len(plan.pending)}
    ledger.append(connection, "run_started", run_id, **started)
    connection.commit()
    if len(plan.pending):
        folder = study.path.parent
        work = Work(inputs.db, run_id, locked, study.model, folder, plan.last_stop, plan.pending)
    return Job(**vars(inputs), run_id=run_id, kind=plan.kind, locked=locked, work=work)


def preview(study: Study, pilot: Pilot | None = None) -> Plan:
    """What a run would send. Stores nothing, and needs no key."""
    with ingesting(study, preview=True) as (connection, inputs):
        return _plan(connection, inputs, pilot)


def check_unattended(study: Study) -> None:
    """Find now what would fail a scheduled run later."""
    with suppress(AlreadyRunningError):
        plan = preview(study)
        if not study.workers:
            read_key(study.model, plan.locked.protocol)
        plan.check()


def _plan(connection: Connection, inputs: Inputs, part: Rerun | Pilot | None) -> Plan:
    if isinstance(part, Pilot):
        units = part.choose(inputs.study, inputs.units[inputs.units["in_corpus"]])
        return plan_run(connection, replace(inputs, units=units), "pilot")
    return plan_run(connection, inputs, "rerun" if part else "run", part)
