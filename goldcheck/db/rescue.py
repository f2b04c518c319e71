"""Keeping paid replies when the database fails, or when its file is taken from under a run."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import labels, ledger
from goldcheck.db.database import Database, Row
from goldcheck.db.schema import runs
from goldcheck.errors import StorageError
from goldcheck.tables.writing import replacing

RunMark = tuple[int, str]  # a run's id and start, which another copy of the database cannot share


def _spare_folder() -> Path:
    return Path.home() / ".goldcheck"  # often on another disk than the study


class RescueFiles:
    """Replies that the database could not take wait in a file, until the study is next opened."""

    def __init__(self, db: Database, study_folder: Path) -> None:
        self._db = db
        self._folders = (study_folder, _spare_folder())
        with db.read() as connection:
            # Ties a file to this database, wherever it is moved, and to no later one of its name.
            self._prefix = f"unsaved-replies-{ledger.origin(connection)[:12]}-"

    def keep(
        self, run: RunMark, call_rows: Sequence[Row], label_rows: Sequence[Row]
    ) -> Path | None:
        """None if no folder can be written to."""
        for folder in self._folders:
            path = folder / f"{self._prefix}{uuid4().hex}.json"
            with suppress(OSError):
                if folder == _spare_folder():  # a study's folder that is gone may have moved
                    folder.mkdir(mode=0o700, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(
                        orjson.dumps({"run": run, "calls": call_rows, "labels": label_rows})
                    )
                return path
        return None

    def recover(self) -> None:
        for folder in self._folders:
            for path in folder.glob(f"{self._prefix}*.json"):
                rows = orjson.loads(path.read_bytes())
                with self._db.write() as connection:
                    if "run" in rows and not _has_run(connection, *rows["run"]):
                        continue  # in this copy of the database, its ids may mean other things
                    labels.store(connection, rows["calls"], rows["labels"])
                path.unlink()


def _has_run(connection: Connection, run_id: int, started_at: str) -> bool:
    found = sa.exists().where(runs.c.id == run_id, runs.c.started_at == started_at)
    return bool(connection.scalar(sa.select(found)))


class FileWatch:
    """SQLite goes on writing to a file that was deleted or replaced, and reports no error."""

    def __init__(self, path: Path) -> None:
        self.path, self.log = path, Path(f"{path}-wal")
        self.mode, self._size = path.stat().st_mode, 0
        self._inodes = {file: _inode(file) for file in (self.path, self.log)}
        self._lost = False

    def is_ours(self, file: Path) -> bool:
        return _inode(file) == self._inodes[file]

    def is_lost(self) -> bool:
        with suppress(FileNotFoundError):
            before, self._size = self._size, self.path.stat().st_size
            self._lost |= self._size < before  # it only grows, unless a copy was written over it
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
        ours = _spare_folder() / ours.name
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
            return "What it held could not be saved."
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
