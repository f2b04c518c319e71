"""What one process is to send: a whole run's batches, or a shard of them."""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import pandas as pd

from goldcheck.db import runs
from goldcheck.db.database import Database
from goldcheck.study.settings import ModelSettings

BATCHES_PER_CHUNK = 1000  # makes a Prefect task's overhead small beside its requests
UNITS_PER_CHUNK = 20_000


class Suspicion(IntEnum):
    """How far earlier runs point to a unit's own text as the cause of a rejection."""

    NONE = 0
    REJECTED = 1
    REJECTED_AMONG_ANSWERS = 2


@dataclass(frozen=True)
class Chunk:
    """The consecutive batches that one task sends."""

    first_batch: int
    last_batch: int
    pending: pd.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Work:
    db: Database
    run_id: int
    locked: runs.LockedProtocol
    settings: ModelSettings
    folder: Path  # where replies wait if the database fails
    last_stop: str | None  # what stopped the last run under this protocol
    pending: pd.DataFrame = field(repr=False)  # input_hash, suspicion, set_aside; in sending order
    first_batch: int = 1

    @property
    def n_batches(self) -> int:
        return -(-len(self.pending) // self.locked.protocol.batch_size)

    def chunks(self) -> list[Chunk]:
        n_batches = UNITS_PER_CHUNK // self.locked.protocol.batch_size
        if self.locked.protocol.provider != "column":
            n_batches = min(n_batches, BATCHES_PER_CHUNK)
        return self.split(n_batches)

    def split(self, n_batches: int) -> list[Chunk]:
        size, chunks = self.locked.protocol.batch_size, []
        for start in range(0, len(self.pending), n_batches * size):
            part = self.pending.iloc[start : start + n_batches * size]
            first = self.first_batch + start // size
            chunks.append(Chunk(first, first + (len(part) - 1) // size, part))
        return chunks
