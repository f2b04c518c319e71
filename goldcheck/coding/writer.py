"""Storing replies. Each commits with its labels, and none is dropped when the database fails."""

from collections.abc import Sequence

from goldcheck.coding.work import Work
from goldcheck.db import labels as label_store
from goldcheck.db import runs
from goldcheck.db.database import Row, now
from goldcheck.db.rescue import RescueFiles
from goldcheck.errors import StorageError
from goldcheck.labellers.providers.answers import Answer
from goldcheck.labellers.providers.apis import Usage
from goldcheck.labellers.providers.endpoint import Unit
from goldcheck.labellers.providers.replies import Reply
from goldcheck.labellers.providers.sender import Call

LONGEST_DETAIL = 1000


class Writer:
    def __init__(self, work: Work) -> None:
        self._db, self._rescue = work.db, RescueFiles(work.db, work.folder)
        self._run_id, self._protocol_id = work.run_id, work.locked.id
        with work.db.read() as connection:
            self._started_at = runs.get_run(connection, work.run_id)["started_at"]
        self._calls: list[Row] = []
        self._labels: list[Row] = []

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
                "uncosted_attempts": call.uncosted_attempts,
                "uncosted_bound": call.uncosted_bound,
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
            replies = f"{len(self._calls):,} replies"
            if path := self._rescue.keep(
                (self._run_id, self._started_at), self._calls, self._labels
            ):
                fate = f"{replies} wait in {path} for the next run"
            else:
                fate = f"{replies} could not be kept anywhere"
            raise StorageError(f"{error} Sending stopped; {fate}.") from error
