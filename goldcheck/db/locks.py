"""Locks that the operating system or the server frees when their holder dies."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from goldcheck.db.database import Database
from goldcheck.errors import AlreadyRunningError, StorageError
from goldcheck.tables.privacy import private_mode

PATIENCE_SECONDS = 0.5  # outlasts `is_held`, which takes the lock for a moment


@contextmanager
def hold(db: Database, name: str = "run", patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    db.require_writable()
    with (_file_lock if db.is_sqlite else _advisory_lock)(db, name, patience) as taken:
        if not taken:
            raise already_running(db)
        yield


def already_running(db: Database) -> AlreadyRunningError:
    return AlreadyRunningError(
        f"Another run of this study is using {db.name}. Nothing was sent; wait for it to end."
    )


def is_held(db: Database, name: str = "run") -> bool:
    if db.read_only:
        return _is_seen_held(_lock_file(db, name))
    with suppress(AlreadyRunningError), hold(db, name, patience=0):
        return False
    return True


def _is_seen_held(path: Path) -> bool:
    """`FileLock` would open the file for writing."""
    if sys.platform != "win32":
        import fcntl

        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False


def _lock_file(db: Database, name: str) -> Path:
    return Path(f"{db.name}.{name}.lock")


@contextmanager
def _file_lock(db: Database, name: str, patience: float) -> Iterator[bool]:
    path = _lock_file(db, name)
    lock = FileLock(path, timeout=patience, mode=private_mode(path), thread_local=False)
    try:
        with suppress(Timeout):
            lock.acquire()
    except OSError as error:
        raise StorageError(f"Cannot write {lock.lock_file}: {error.strerror}.") from error
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def _advisory_lock(db: Database, name: str, patience: float) -> Iterator[bool]:
    """Held by a session of its own. Studies in other schemas of the database have other locks."""
    key = sa.func.hashtextextended(sa.func.concat(sa.func.current_schema(), f" {name}"), 0)
    deadline = time.monotonic() + patience
    with db.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        # Else a machine that loses power would keep its lock for hours.
        connection.exec_driver_sql("SET tcp_keepalives_idle=20; SET tcp_keepalives_interval=5")
        while not (taken := connection.scalar(sa.select(sa.func.pg_try_advisory_lock(key)))):
            if time.monotonic() >= deadline:
                break
            time.sleep(0.05)
        try:
            yield bool(taken)
        finally:
            with suppress(sa.exc.DBAPIError):  # a lost session has freed it already
                connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
