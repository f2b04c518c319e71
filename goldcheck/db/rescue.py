"""Noticing that a database's file is taken from under a run, and putting it back."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa

from goldcheck.db.database import Database
from goldcheck.db.journal import spare_folder
from goldcheck.errors import StorageError


class FileWatch:
    """SQLite goes on writing to a file that was deleted or replaced, and reports no error."""

    def __init__(self, path: Path) -> None:
        self.path, self.log = path, Path(f"{path}-wal")
        self.mode, self._size, self._log_size = path.stat().st_mode, 0, 0
        self._inodes = {file: _inode(file) for file in (self.path, self.log)}
        self._lost = False

    def is_ours(self, file: Path) -> bool:
        return _inode(file) == self._inodes[file]

    def is_lost(self) -> bool:
        with suppress(FileNotFoundError):
            before, self._size = self._size, self.path.stat().st_size
            self._lost |= self._size < before  # it only grows, unless a copy was written over it
            before, self._log_size = self._log_size, self.log.stat().st_size
            self._lost |= 0 < self._log_size < before  # a backup tool may empty it, which is safe
        self._lost |= not all(map(self.is_ours, self._inodes))
        return self._lost

    def check(self, *_: object) -> None:
        if self.is_lost():
            raise StorageError(f"The database {self.path} was deleted or replaced while in use.")


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except OSError:
        return None


@contextmanager
def watching(db: Database) -> Iterator[FileWatch | None]:
    """Once a SQLite file is no longer the one that was opened, every transaction fails."""
    if not db.is_sqlite:
        yield None
        return
    watch, events = FileWatch(Path(db.name)), ("do_connect", "begin")
    for event in events:
        sa.event.listen(db.engine, event, watch.check)
    try:
        yield watch
    finally:
        for event in events:
            sa.event.remove(db.engine, event, watch.check)


@contextmanager
def restoring(db: Database) -> Iterator[None]:
    """`watching`, and at the end a lost file is put back from a connection that still has it."""
    if not db.is_sqlite:
        yield
        return
    with closing(db.engine.raw_connection()) as held, watching(db) as watch:
        source = held.driver_connection
        assert watch is not None
        assert isinstance(source, sqlite3.Connection)
        try:
            yield
            watch.check()
        except BaseException as error:
            if not watch.is_lost():
                raise
            raise StorageError(
                f"The database {db.name} was deleted or replaced while in use, so the work "
                f"stopped. {_restore(source, watch)} Keep it out of folders that are synced."
            ) from error


def _restore(source: sqlite3.Connection, watch: FileWatch) -> str:
    """Says what became of both files. Neither is thrown away."""
    path, mark = watch.path, uuid4().hex[:8]
    ours, other = (path.with_name(f"{path.name}.{kind}-{mark}") for kind in ("saved", "replaced"))
    if not _save(source, ours, watch.mode):
        ours = spare_folder() / ours.name
        with suppress(OSError):
            ours.parent.mkdir(mode=0o700, exist_ok=True)
        if _save(source, ours, watch.mode):
            return f"All that it held is saved as {ours}: move that to its place, and run again."
    try:
        if path.exists():
            shutil.copy(path, other)  # a new file, which our connections cannot write to
        if watch.log.exists() and not watch.is_ours(watch.log) and other.exists():
            watch.log.rename(f"{other}-wal")
        for file in (watch.log, Path(f"{path}-shm")):  # ours would corrupt any other database
            file.unlink(missing_ok=True)
        if not ours.exists():
            with suppress(FileNotFoundError):
                other.replace(path)
                Path(f"{other}-wal").replace(watch.log)
            return "What it held could not be saved, but the next run recovers this run's replies."
        ours.replace(path)
    except OSError as error:
        saved = f" All that it held is saved as {ours}." if ours.exists() else ""
        return f"It could not be put back: {error.strerror}.{saved}"
    found = f" The file that stood in its place is now {other.name}." if other.exists() else ""
    return f"It has been put back, so the next run goes on from here.{found}"


def _save(source: sqlite3.Connection, path: Path, mode: int) -> bool:
    """False unless the copy is whole."""
    with suppress(OSError, sqlite3.Error):
        path.touch(0o600)
        path.chmod(mode)
        with closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
            if copy.execute("PRAGMA integrity_check").fetchone() == ("ok",):
                return True
    with suppress(OSError):
        path.unlink()
    return False
