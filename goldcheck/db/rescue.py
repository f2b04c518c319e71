"""Replies that the database could not take wait in a file, until the study is next opened."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import orjson

from goldcheck.db import labels, ledger
from goldcheck.db.database import Database, Row
from goldcheck.tables.writing import replacing


class RescueFiles:
    def __init__(self, db: Database, study_folder: Path) -> None:
        self._db = db
        self._folders = (study_folder, Path.home() / ".goldcheck")  # often on two disks
        with db.read() as connection:
            # Ties a file to this database, wherever it is moved, and to no later one of its name.
            self._prefix = f"unsaved-replies-{ledger.origin(connection)[:12]}-"

    def keep(self, call_rows: Sequence[Row], label_rows: Sequence[Row]) -> Path | None:
        """None if no folder can be written to."""
        for folder in self._folders:
            path = folder / f"{self._prefix}{uuid4().hex}.json"
            with suppress(OSError):
                folder.mkdir(mode=0o700, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(orjson.dumps({"calls": call_rows, "labels": label_rows}))
                return path
        return None

    def recover(self) -> None:
        for folder in self._folders:
            for path in folder.glob(f"{self._prefix}*.json"):
                rows = orjson.loads(path.read_bytes())
                with self._db.write() as connection:
                    labels.store(connection, rows["calls"], rows["labels"])
                path.unlink()
