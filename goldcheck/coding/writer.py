"""Storing replies. Each commits with its labels, and none is dropped when the database fails."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import orjson

from goldcheck.coding.work import Work
from goldcheck.db import labels as label_store
from goldcheck.db import ledger
from goldcheck.db.database import Database, now
from goldcheck.errors import StorageError
from goldcheck.labellers.providers.answers import Answer
from goldcheck.labellers.providers.apis import Usage
from goldcheck.labellers.providers.endpoint import Unit
from goldcheck.labellers.providers.replies import Reply
from goldcheck.labellers.providers.sender import Call

LONGEST_DETAIL = 1000


class Writer:
    def __init__(self, work: Work) -> None:
        self._db, self._folder = work.db, work.folder
        self._run_id, self._protocol_id = work.run_id, work.locked.id
        self._prefix = _prefix(work.db)
        self._calls: list[label_store.Row] = []
        self._labels: list[label_store.Row] = []

    def add_call(self, name: str, batch: int, call: Call, reply: Reply) -> None:
        usage = reply.usage._asdict() if reply.usage else dict.fromkeys(Usage._fields)
        self._calls.append(
            {
                "id": name,
                "run_id": self._run_id,
                "batch": batch,
                "at": now(),
                "outcome": reply.outcome.value,
                "reason": reply.reason.value,
                "status": reply.status,
                "attempts": call.attempts,
                "n_units": len(call.units),
                "latency": round(call.latency, 4),
                **usage,
                "cost": call.cost,
                "served_model": reply.served_model,
                "detail": reply.fault and reply.fault.detail[:LONGEST_DETAIL].replace("\0", ""),
                "unit_ids": str([unit.id for unit in call.units]),
                "prompt": call.prompt,
                "raw_output": reply.raw,
            }
        )

    def add_labels(
        self,
        units: Sequence[Unit],
        answers: Sequence[Answer],
        batch: int | None = None,
        call_id: str | None = None,
    ) -> None:
        self._labels += [
            {
                "protocol_id": self._protocol_id,
                "variable": variable,
                "unit_id": unit.id,
                "input_hash": unit.input_hash,
                "label": label,
                "outcome": reason.outcome.value,
                "reason": reason.value,
                "run_id": self._run_id,
                "batch": batch,
                "call_id": call_id,
                "altered": unit.altered,
            }
            for unit, answer in zip(units, answers, strict=True)
            for variable, (label, reason) in answer.items()
        ]

    def commit(self) -> None:
        """On a StorageError everything stays in hand, to be committed or set aside later."""
        if self._calls or self._labels:
            with self._db.write() as connection:
                label_store.store(connection, self._calls, self._labels)
            self._calls, self._labels = [], []

    def close(self) -> None:
        """Commit, or else leave the replies in a file for the next run to pick up."""
        try:
            self.commit()
        except StorageError as error:
            content = orjson.dumps({"calls": self._calls, "labels": self._labels})
            for folder in _rescue_folders(self._folder):
                with suppress(OSError):
                    path = _write_whole(folder, f"{self._prefix}{uuid4().hex}.json", content)
                    kept = f"{len(self._calls):,} replies wait in {path} for the next run"
                    raise StorageError(f"{error} Sending stopped; {kept}.") from error
            lost = f"{len(self._calls):,} replies could not be kept anywhere"
            raise StorageError(f"{error} Sending stopped, and {lost}.") from error


def recover_replies(db: Database, study_folder: Path) -> None:
    prefix = _prefix(db)
    for folder in _rescue_folders(study_folder):
        for path in folder.glob(f"{prefix}*.json"):
            rows: dict[str, Any] = orjson.loads(path.read_bytes())
            with db.write() as connection:
                label_store.store(connection, rows["calls"], rows["labels"])
            path.unlink()


def _prefix(db: Database) -> str:
    """Ties a file to its database, wherever that is moved, and to no later one of that name."""
    with db.read() as connection:
        return f"unsaved-replies-{ledger.origin(connection)[:12]}-"


def _rescue_folders(study_folder: Path) -> Iterator[Path]:
    yield study_folder
    yield Path.home() / ".goldcheck"  # often on another disk, when the first is full


def _write_whole(folder: Path, name: str, content: bytes) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    draft = folder / f"{name}.part"
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(folder / name)
    finally:
        draft.unlink(missing_ok=True)
