"""Storing replies. Each enters the journal as it arrives, and then commits with its labels."""

from collections.abc import Sequence

from goldcheck.coding.work import Work
from goldcheck.db import labels as label_store
from goldcheck.db.database import Row, now
from goldcheck.db.journal import Journal
from goldcheck.errors import StorageError
from goldcheck.labellers.providers.answers import Answer
from goldcheck.labellers.providers.apis import Usage
from goldcheck.labellers.providers.endpoint import Unit
from goldcheck.labellers.providers.replies import Reply
from goldcheck.labellers.providers.sender import Call

LONGEST_DETAIL = 1000


class Writer:
    def __init__(self, work: Work) -> None:
        self._db, self._journal = work.db, Journal(work.db, work.folder, work.run_id)
        self._run_id, self._protocol_id = work.run_id, work.locked.id
        with work.db.read() as connection:
            self._key_of = label_store.key_finder(connection, work.pending.index)
        self._calls: list[Row] = []
        self._labels: list[Row] = []
        self._journalled = 0  # of the calls
        self._keys: dict[int, str] = {}  # of the units of the other calls

    def add_call(self, name: str, batch: int, call: Call, reply: Reply) -> None:
        usage = reply.usage._asdict() if reply.usage else dict.fromkeys(Usage._fields)
        self._keys |= {unit.id: self._key_of(unit.id) for unit in call.units}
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
        rows = [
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
        self._labels += rows
        self._write_journal(rows)

    def _write_journal(self, labels: Sequence[Row] = ()) -> None:
        if calls := self._calls[self._journalled :]:  # labels without a call cost nothing
            self._journal.append(calls, labels, self._keys)
            self._journalled, self._keys = len(self._calls), {}

    def commit(self) -> None:
        """On a StorageError everything stays in hand, to be committed later."""
        self._write_journal()
        if self._calls or self._labels:
            with self._db.write() as connection:
                label_store.store(connection, self._calls, self._labels)
            self._calls, self._labels, self._journalled = [], [], 0
            self._journal.committed()

    def close(self) -> None:
        """Commit, or else say where the next run will find the replies."""
        try:
            self.commit()
        except StorageError as error:
            path = self._journal.secure()
            fate = f"wait in {path} for the next run" if path else "could not be kept anywhere"
            raise StorageError(
                f"{error} Sending stopped; {len(self._calls):,} replies {fate}."
            ) from error
        finally:
            self._journal.close()
