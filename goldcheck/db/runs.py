"""Runs, and the protocols that they lock."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import ledger
from goldcheck.db.database import now
from goldcheck.db.schema import calls, protocols, runs
from goldcheck.study.protocol import Protocol, declared_hash, resolve_protocol
from goldcheck.study.settings import Study

Row = dict[str, Any]


@dataclass(frozen=True)
class LockedProtocol:
    id: int
    hash: str
    locked_at: str
    protocol: Protocol

    @property
    def label(self) -> str:
        return f"{self.protocol.model} ({self.hash[:8]})"


def get_protocol(connection: Connection, protocol_id: int) -> LockedProtocol:
    row = connection.execute(protocols.select().where(protocols.c.id == protocol_id)).one()
    return LockedProtocol(
        row.id, row.hash, row.locked_at, Protocol.model_validate_json(row.content)
    )


def lock_protocol(connection: Connection, study: Study) -> LockedProtocol:
    """The protocol that these settings first locked, however goldcheck has changed since."""
    same_settings = sa.select(runs.c.protocol_id).where(
        runs.c.declared_hash == declared_hash(study)
    )
    if (known := connection.scalar(same_settings.limit(1))) is not None:
        return get_protocol(connection, known)
    protocol = resolve_protocol(study)
    known = connection.scalar(sa.select(protocols.c.id).where(protocols.c.hash == protocol.hash))
    if known is None:
        row = {"hash": protocol.hash, "locked_at": now(), "content": protocol.model_dump_json()}
        known = connection.execute(protocols.insert().returning(protocols.c.id), row).scalar_one()
        ledger.append(
            connection, "protocol_locked", None, protocol=row["hash"], model=protocol.model
        )
    return get_protocol(connection, known)


def start_run(connection: Connection, **columns: Any) -> int:
    """Call while holding the run lock, which proves that any run still open has crashed."""
    connection.execute(runs.update().where(runs.c.status == "running").values(status="crashed"))
    row = {"started_at": now(), "status": "running", "version": version("goldcheck"), **columns}
    run_id: int = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
    return run_id


def record_stop(connection: Connection, run_id: int, reason: str, message: str) -> None:
    first_stop = runs.update().where(runs.c.id == run_id, runs.c.stopped.is_(None))
    connection.execute(first_stop.values(stopped=reason, stop_message=message))


def finish_run(connection: Connection, run_id: int, status: str, summary: Row) -> None:
    finished = {"finished_at": now(), "status": status, "summary": summary}
    connection.execute(runs.update().where(runs.c.id == run_id).values(finished))
    counts = {name: summary[name] for name in ("answered", "no_answer", "excluded")}
    ledger.append(connection, "run_finished", run_id, status=status, **counts)


def get_run(connection: Connection, run_id: int) -> Row:
    return connection.execute(runs.select().where(runs.c.id == run_id)).one()._asdict()


def list_runs(connection: Connection) -> list[Row]:
    query = sa.select(runs, protocols.c.hash.label("protocol")).join(protocols).order_by(runs.c.id)
    return [row._asdict() for row in connection.execute(query)]


def spending(connection: Connection, run_id: int) -> Row:
    """What a run's calls used. The cost is None if that of any paid call is unknown."""
    tokens = ("input_tokens", "cached_tokens", "output_tokens")
    query = sa.select(
        sa.func.count().label("calls"),
        sa.func.sum(calls.c.attempts).label("attempts"),
        *(sa.func.sum(calls.c[name]).label(name) for name in tokens),
        sa.func.sum(calls.c.cost).label("cost"),
        sa.func.count(calls.c.cost).label("priced"),
    ).where(calls.c.run_id == run_id)
    totals = {name: value or 0 for name, value in connection.execute(query).one()._asdict().items()}
    all_priced = totals.pop("priced") == totals["calls"]
    return totals | {"cost": float(totals["cost"]) if all_priced else None}
