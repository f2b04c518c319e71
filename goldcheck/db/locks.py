"""Locks that the operating system or the server frees when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from goldcheck.db.database import Database
from goldcheck.errors import AlreadyRunningError

PATIENCE_SECONDS = 0.5  # outlasts `is_held`, which takes the lock for a moment


@contextmanager
def hold(db: Database, name: str = "run", patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    busy = AlreadyRunningError(
        f"Another run of this study is using {db.name}. Nothing was sent; wait for it to end."
    )
    lock = FileLock(f"{db.name}.{name}.lock", timeout=patience, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise busy from None
    try:
        yield
    finally:
        lock.release()


def is_held(db: Database, name: str = "run") -> bool:
    with suppress(AlreadyRunningError), hold(db, name, patience=0):
        return False
    return True
