"""An SQLite database that we may not write to is read from a copy.

In place, SQLite would need files of its own beside it, and an older format could not be migrated.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from goldcheck.errors import StorageError


def is_read_only(path: Path) -> bool:
    return path.exists() and not all(os.access(each, os.W_OK) for each in (path, path.parent))


def copy_database(path: Path, folder: Path) -> Path:
    """With every committed transaction, even those that only its write-ahead log holds."""
    copy, log = folder / path.name, Path(f"{path}-wal")
    if not os.access(path, os.R_OK):
        raise StorageError(
            f"You may not read {path}. A database is private to its owner, unless its folder is "
            "set up for sharing."
        )
    try:
        if log.exists() and Path(f"{path}-shm").exists():  # it may be in use, so SQLite must copy
            with (
                closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(copy)) as target,
            ):
                source.backup(target)
            return copy
        before = path.stat().st_mtime_ns
        for file in filter(Path.exists, (path, log)):
            shutil.copyfile(file, folder / file.name)
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"{path} is read-only, and cannot be copied to read: {error}.") from None
    if path.stat().st_mtime_ns != before:
        raise StorageError(f"{path} changed while it was being read. Try again.")
    return copy
