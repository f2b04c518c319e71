"""Handing a run's batches to workers through the database, and following them there."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import pandas as pd

from goldcheck.coding.live import OUT_OF_BUDGET, Tally
from goldcheck.coding.work import Chunk, Work
from goldcheck.db import journal, runs
from goldcheck.db import shards as shard_store
from goldcheck.db.database import Database
from goldcheck.db.labels import count_labelled
from goldcheck.db.rescue import watching
from goldcheck.errors import InputError
from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.providers.prices import find_pricer, most_tokens
from goldcheck.study.settings import ModelSettings

SHARED_LIMITS = ("max_cost", "requests_per_minute", "tokens_per_minute")
IDLE_SECONDS = 900  # else a run without workers would block every later one, and never fail
NO_WORKER = "No worker took a shard for 15 minutes. Start one on the study's work pool."


class Shards:
    """The same batches as one process would send. The database says when they are over."""

    def __init__(self, work: Work, count: int) -> None:
        self._work, self.tally = work, Tally(len(work.pending))
        self._stop_message: str | None = None
        self._last_busy, self._deadline = time.monotonic(), math.inf
        parts = work.split(-(-work.n_batches // min(count, _affordable_shards(work) or count)))
        self.numbers = list(range(1, len(parts) + 1))
        self.never_taken: list[int] = []
        with work.db.write() as connection:
            shard_store.offer(connection, work.run_id, [self._packed(part) for part in parts])

    def interrupt(self, message: str, within: float | None = None) -> None:
        """After `within` seconds the workers are left to store their replies by themselves."""
        self._stop_message, self.tally.stopping = message, True
        if within is not None:
            self._deadline = min(self._deadline, time.monotonic() + within)

    def are_over(self, may_start: Callable[[int], bool]) -> bool:
        db, run_id = self._work.db, self._work.run_id
        with db.write() as connection:
            if self._stop_message:
                runs.record_stop(connection, run_id, Reason.STOPPED, self._stop_message)
            if not shard_store.have_ended(db, connection):
                self._last_busy = time.monotonic()
            elif time.monotonic() - self._last_busy > IDLE_SECONDS:
                runs.record_stop(connection, run_id, "no_worker", NO_WORKER)
            stopped = runs.get_run(connection, run_id)["stopped"]
            waiting = shard_store.waiting(connection)
        over = False
        if stopped not in (None, OUT_OF_BUDGET.reason) or not any(map(may_start, waiting)):
            with db.write() as connection:
                self.never_taken += shard_store.withdraw(connection)
                over = shard_store.have_ended(db, connection) or time.monotonic() >= self._deadline
        with db.read() as connection:
            self.tally.done, self.tally.failed = count_labelled(connection, run_id)
            self.tally.cost = runs.spending(connection, run_id)["cost"]
        return over

    def _packed(self, part: Chunk) -> str:
        settings, share = self._work.settings, len(part.pending) / len(self._work.pending)
        limits = {n: limit * share for n in SHARED_LIMITS if (limit := getattr(settings, n))}
        content = {
            "settings": settings.model_dump(mode="json") | limits,
            "folder": str(self._work.folder),
            "last_stop": self._work.last_stop,
            "first_batch": part.first_batch,
            "pending": part.pending.reset_index(names="id").to_dict("list"),
        }
        return orjson.dumps(content).decode()


def _affordable_shards(work: Work) -> int | None:
    """Each shard's part of `max_cost` must leave room to reserve several requests."""
    protocol, settings = work.locked.protocol, work.settings
    pricer = find_pricer(protocol, settings.price) if settings.max_cost else None
    most = pricer(most_tokens(protocol, 1000 * protocol.batch_size)) if pricer else 0
    return max(1, int(settings.max_cost / (4 * most))) if most and settings.max_cost else None


@contextmanager
def take_shard(db: Database, run_id: int, number: int) -> Iterator[Work]:
    with shard_store.take(db, run_id, number) as stored:
        content = orjson.loads(stored)
        folder = Path(content["folder"])
        journal.settle(db, folder)
        with watching(db):
            with db.read() as connection:
                run = runs.get_run(connection, run_id)
                locked = runs.get_protocol(connection, run["protocol_id"])
            try:
                yield Work(
                    db=db,
                    run_id=run_id,
                    locked=locked,
                    settings=ModelSettings.model_validate(content["settings"]),
                    folder=folder,
                    last_stop=content["last_stop"],
                    pending=pd.DataFrame(content["pending"]).set_index("id"),
                    first_batch=content["first_batch"],
                )
            except InputError as error:
                with db.write() as connection:
                    message = f"A worker could not start. {error}"
                    runs.record_stop(connection, run_id, "error", message)
                raise
        journal.settle(db, folder)
