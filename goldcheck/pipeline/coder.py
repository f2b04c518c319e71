"""Sending a run's batches. One event loop owns the connections, the limits and the stop flag."""

import asyncio
import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import orjson
import pandas as pd
from anyio.from_thread import BlockingPortal, start_blocking_portal

from goldcheck.db import labels as label_store
from goldcheck.db import runs
from goldcheck.db.units import load_texts
from goldcheck.errors import StorageError
from goldcheck.labellers.answers import Answer, read_label
from goldcheck.labellers.endpoint import Endpoint, Unit, read_key
from goldcheck.labellers.guard import Guard, Stop
from goldcheck.labellers.outcomes import CONTENT_REASONS, Outcome, Reason
from goldcheck.labellers.prices import find_pricer
from goldcheck.labellers.replies import Reply
from goldcheck.labellers.sender import Sender
from goldcheck.pipeline.job import Job
from goldcheck.pipeline.writer import Writer

COMMIT_SECONDS = 0.2
PROBE_SECONDS = 5  # the first request goes alone: it finds a bad key, and fills the prompt cache
GRACE_SECONDS = 20  # for replies in flight when asked to stop; Prefect's Cancel kills after 30
BATCHES_PER_CHUNK = 1000  # makes a Prefect task's overhead small beside its requests
UNITS_PER_CHUNK = 20_000


@dataclass(frozen=True)
class Chunk:
    """The consecutive batches that one task sends."""

    first_batch: int
    last_batch: int
    inputs: "pd.Series[int]" = field(repr=False)


@dataclass
class Tally:
    total: int
    done: int = 0
    failed: int = 0
    cost: float | None = 0


def chunks_of(job: Job) -> list[Chunk]:
    size = job.locked.protocol.batch_size
    n_batches = UNITS_PER_CHUNK // size
    if job.locked.protocol.provider != "column":
        n_batches = min(n_batches, BATCHES_PER_CHUNK)
    chunks = []
    for start in range(0, len(job.pending), n_batches * size):
        inputs, first = job.pending.iloc[start : start + n_batches * size], start // size + 1
        chunks.append(Chunk(first, first + (len(inputs) - 1) // size, inputs))
    return chunks


@contextmanager
def open_coder(job: Job) -> Iterator["Coder"]:
    """The loop has a thread of its own, so that it works in a notebook and no signal cuts in."""
    with _rare_garbage_collection(), start_blocking_portal() as portal:
        coder = Coder(job, portal)
        try:
            yield coder
        except BaseException:
            coder.interrupt("The run failed while it was sending.")
            raise
        finally:
            portal.call(coder.close)
    if coder.stopped:
        with job.db.write() as connection:
            runs.record_stop(connection, job.run_id, coder.stopped.reason, coder.stopped.message)


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """At its default pace the collector rescans Prefect's objects for a third of our CPU time."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Coder:
    """`code` and `interrupt` may be called from any thread. The rest runs on the loop."""

    def __init__(self, job: Job, portal: BlockingPortal) -> None:
        settings, protocol = job.study.model, job.locked.protocol
        self._job, self._portal, self._protocol = job, portal, protocol
        self.tally = Tally(len(job.pending))
        self.stopped: Stop | None = None
        self._stopping = asyncio.Event()
        self._turn = asyncio.Lock()  # chunks start their batches one after the other
        self._slot_freed = asyncio.Event()
        self._flying: set[asyncio.Task[None]] = set()
        self._probe_ends: float | None = None
        self._interrupted = False
        self._pricer = find_pricer(protocol, settings.price)
        self._endpoint = Endpoint(protocol, settings, read_key(job.study, protocol))
        self._sender = Sender(self._endpoint, settings.max_attempts, self._stopping)
        self._writer = Writer(job.db, job.study, job.run_id, job.locked.id)
        with job.db.read() as connection:
            has_worked = label_store.has_scorable(connection, job.locked.id)
        self._guard = Guard(settings.concurrency, has_worked)
        self._committer = portal.start_task_soon(self._commit_regularly)

    def code(self, chunk: Chunk) -> None:
        """Returns when every batch of the chunk has ended, or the run has stopped."""
        self._portal.call(self._code, chunk)

    def interrupt(self, message: str) -> None:
        """Send nothing more. Replies in flight get a grace period, which a second call ends."""
        self._portal.start_task_soon(self._interrupt, message)

    async def close(self) -> None:
        await asyncio.gather(*self._flying, return_exceptions=True)
        self._committer.cancel()
        await self._endpoint.close()
        self._writer.close()

    async def _code(self, chunk: Chunk) -> None:
        try:
            async with asyncio.TaskGroup() as batches, self._turn:
                if self.stopped:
                    return
                units, size = self._load(chunk), self._protocol.batch_size
                if self._protocol.provider == "column":
                    self._import(units)
                    return
                for number, start in enumerate(range(0, len(units), size), chunk.first_batch):
                    if not await self._admit():
                        return
                    name = f"{self._job.run_id}-{number}"
                    task = batches.create_task(
                        self._send(name, number, units[start : start + size])
                    )
                    self._flying.add(task)
                    task.add_done_callback(self._landed)
        finally:
            self._commit()

    def _load(self, chunk: Chunk) -> list[Unit]:
        ids = chunk.inputs.index.tolist()
        try:
            with self._job.db.read() as connection:
                texts = load_texts(connection, ids)
        except StorageError as error:
            self._stop(Stop("storage", str(error)))
            return []
        hashes = chunk.inputs.tolist()
        return [Unit(unit, hashed, *texts[unit]) for unit, hashed in zip(ids, hashes, strict=True)]

    def _import(self, units: list[Unit]) -> None:
        variables, columns = self._protocol.codebook.variables, self._protocol.columns
        answers = [
            {name: read_label(fields.get(columns[name]), spec) for name, spec in variables.items()}
            for fields in (orjson.loads(unit.fields) for unit in units)
        ]
        self._writer.add_labels(units, answers)
        self._count(answers)

    async def _admit(self) -> bool:
        """Wait for a free slot. False once the run has stopped."""
        if self._probe_ends is None:
            self._probe_ends = time.monotonic() + PROBE_SECONDS
            asyncio.get_running_loop().call_later(PROBE_SECONDS + 0.01, self._slot_freed.set)
        while not self.stopped:
            probing = not self.tally.done and time.monotonic() < self._probe_ends
            if len(self._flying) < (1 if probing else self._guard.window):
                return True
            self._slot_freed.clear()
            await self._slot_freed.wait()
        return False

    def _landed(self, task: asyncio.Task[None]) -> None:
        self._flying.discard(task)
        self._slot_freed.set()

    async def _send(self, name: str, batch: int, units: Sequence[Unit]) -> None:
        try:
            call = await self._sender.send(units)
        except Exception as error:
            # A fault of ours must not cancel the other batches, whose replies are paid for.
            self._stop(Stop("error", f"Sending failed with {type(error).__name__}."))
            return
        if (reply := call.reply) is None:
            return
        self._writer.add_call(name, batch, call, reply, self._charge(reply))
        if stop := self._guard.judge(batch, reply):
            self._stop(stop)
        if reply.reason in CONTENT_REASONS and len(units) > 1:
            middle = len(units) // 2
            await self._send(f"{name}a", batch, units[:middle])
            await self._send(f"{name}b", batch, units[middle:])
        else:
            self._writer.add_labels(units, reply.answers, batch, name)
            self._count(reply.answers)

    def _charge(self, reply: Reply) -> float | None:
        cost: float | None = 0.0  # providers do not bill a request that they turn down
        if reply.outcome is not Outcome.EXCLUDED:
            cost = self._pricer(reply.usage) if self._pricer and reply.usage else None
        known = cost is not None and self.tally.cost is not None
        self.tally.cost = (self.tally.cost or 0) + (cost or 0) if known else None
        return cost

    def _count(self, answers: Sequence[Answer]) -> None:
        self.tally.done += len(answers)
        self.tally.failed += sum(
            any(label is None for label, _ in answer.values()) for answer in answers
        )

    def _stop(self, stop: Stop) -> None:
        self.stopped = self.stopped or stop
        self._stopping.set()
        self._slot_freed.set()

    async def _interrupt(self, message: str) -> None:
        self._stop(Stop(Reason.STOPPED, message))
        grace = 0 if self._interrupted else GRACE_SECONDS
        self._interrupted = True
        asyncio.get_running_loop().call_later(grace, self._abandon)

    def _abandon(self) -> None:
        for task in self._flying:
            task.cancel()

    def _commit(self) -> None:
        # On the loop, on purpose: while the database hangs, nothing more is sent.
        if self.stopped and self.stopped.reason == "storage":
            return
        try:
            self._writer.commit()
        except StorageError as error:
            self.stopped = None  # this cause outranks any other
            self._stop(Stop("storage", str(error)))

    async def _commit_regularly(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            self._commit()
