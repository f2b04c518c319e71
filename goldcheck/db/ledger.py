"""The append-only, hash-chained record of what was done and what was looked at."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.database import now
from goldcheck.db.schema import ledger
from goldcheck.study.hashing import fingerprint

Entry = dict[str, Any]
NEW_LOOK, RECOMPUTATION = "new_look", "recomputation"


def append(connection: Connection, event: str, run_id: int | None, **details: Any) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("LOCK TABLE ledger IN EXCLUSIVE MODE")
    last = connection.execute(
        sa.select(ledger.c.id, ledger.c.hash).order_by(ledger.c.id.desc()).limit(1)
    ).first()
    entry = {
        "id": last.id + 1 if last else 1,
        "at": now(),
        "event": event,
        "run_id": run_id,
        "details": details,
    }
    connection.execute(ledger.insert(), {**entry, "hash": _seal(entry, last.hash if last else "")})


def record_look(connection: Connection, run_id: int | None, purpose: str, **subject: Any) -> None:
    """Call before reading test labels. `subject` is the protocol, baseline and gold version."""
    earlier = connection.scalars(sa.select(ledger.c.details).where(ledger.c.event == NEW_LOOK))
    seen = any(subject.items() <= look.items() for look in earlier.all())
    append(connection, RECOMPUTATION if seen else NEW_LOOK, run_id, purpose=purpose, **subject)


def entries(connection: Connection) -> list[Entry]:
    rows = connection.execute(ledger.select().order_by(ledger.c.id)).mappings()
    return [{str(column): value for column, value in row.items()} for row in rows]


def events_since(connection: Connection, run_id: int) -> set[str]:
    """The kinds of entry after the start of this run."""
    start = sa.select(sa.func.min(ledger.c.id)).where(ledger.c.run_id == run_id)
    return set(
        connection.scalars(sa.select(ledger.c.event).where(ledger.c.id > start.scalar_subquery()))
    )


def origin(connection: Connection) -> str:
    """The first entry's hash, which tells this database from any other."""
    return connection.scalar(sa.select(ledger.c.hash).where(ledger.c.id == 1)) or "empty"


def first_broken(chain: Iterable[Entry]) -> int | None:
    """The id of the first entry that was changed, or that follows a removed one."""
    previous = ""
    for entry in chain:
        if entry["hash"] != _seal(entry, previous) or entry.keys() != set(ledger.c.keys()):
            return int(entry["id"])
        previous = entry["hash"]
    return None


def _seal(entry: Mapping[str, Any], previous: str) -> str:
    details = orjson.dumps(entry["details"], option=orjson.OPT_SORT_KEYS).decode()
    return fingerprint([previous, *(entry[c] for c in ("id", "at", "event", "run_id")), details])
