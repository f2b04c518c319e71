"""The parts of a run that workers code. Each is taken at most once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import locks
from goldcheck.db.database import Database
from goldcheck.db.schema import shards
from goldcheck.errors import GoldcheckError


def offer(connection: Connection, run_id: int, works: Sequence[str]) -> None:
    rows = [
        {"run_id": run_id, "number": number, "state": "waiting", "work": work}
        for number, work in enumerate(works, 1)
    ]
    connection.execute(shards.insert(), rows)


@contextmanager
def take(db: Database, run_id: int, number: int) -> Iterator[str]:
    """The shard's work. The lock comes first, so a started shard with a free lock has ended."""
    mine = (shards.c.run_id == run_id, shards.c.number == number, shards.c.state == "waiting")
    with locks.hold(db, _lock(number)):
        with db.write() as connection:
            work = connection.scalar(sa.select(shards.c.work).where(*mine).with_for_update())
            connection.execute(shards.update().where(*mine).values(state="started", work=None))
        if work is None:
            raise GoldcheckError(
                f"Shard {number} of run {run_id} is no longer waiting, so nothing was sent. "
                "Rerun the study to send what is missing."
            )
        yield work


def withdraw(connection: Connection) -> list[int]:
    """Close the shards that nobody has taken, and say which they are."""
    closing = shards.update().where(shards.c.state == "waiting").values(state="closed", work=None)
    return list(connection.scalars(closing.returning(shards.c.number)))


def have_ended(db: Database, connection: Connection) -> bool:
    """False while a worker is still sending."""
    started = connection.scalars(sa.select(shards.c.number).where(shards.c.state == "started"))
    if any(locks.is_held(db, _lock(number)) for number in started.all()):
        return False
    connection.execute(shards.update().where(shards.c.state == "started").values(state="closed"))
    return True


def _lock(number: int) -> str:
    return f"shard-{number}"


def waiting(connection: Connection) -> list[int]:
    return list(connection.scalars(sa.select(shards.c.number).where(shards.c.state == "waiting")))
