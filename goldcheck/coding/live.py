"""Sending a run's batches. One event loop owns the connections, the limits and the stop flag."""

import asyncio
import gc
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import orjson
from anyio.from_thread import BlockingPortal, start_blocking_portal

from goldcheck.coding.work import Chunk, Suspicion, Work
from goldcheck.coding.writer import Writer
from goldcheck.db import labels as label_store
from goldcheck.db import runs
from goldcheck.db.units import load_texts
from goldcheck.errors import StorageError
from goldcheck.labellers.outcomes import DECLINED, HALVED, Outcome, Reason
from goldcheck.labellers.providers.answers import Answer, read_label
from goldcheck.labellers.providers.budget import Budget
from goldcheck.labellers.providers.cap import OutputCap
from goldcheck.labellers.providers.context import Clipping, lengthened
from goldcheck.labellers.providers.endpoint import Endpoint, Unit, render_message
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.guard import Guard, Stop
from goldcheck.labellers.providers.pace import Pacer
from goldcheck.labellers.providers.prices import BYTES_PER_TOKEN, find_pricer
from goldcheck.labellers.providers.replies import EMPTY, Reply, blame_texts, voided
from goldcheck.labellers.providers.sender import Call, Sender
from goldcheck.study.masking import prepare

COMMIT_SECONDS = 0.2
PROBE_SECONDS = 5  # the first request goes alone: it finds a bad key, and fills the prompt cache
GRACE_SECONDS = 15  # for replies in flight after SIGTERM; Prefect's Cancel kills after 30
FEW_BATCHES, FEW_UNITS = 3, 30
OUT_OF_BUDGET = Stop("max_cost", "The next request could have gone over [model] max_cost.")


@dataclass
class Tally:
    total: int
    done: int = 0
    failed: int = 0
    excluded: int = 0
    cost: float | None = 0
    stopping: bool = False


@contextmanager
def deliver_live(work: Work) -> Iterator["LiveDelivery"]:
    """The loop has a thread of its own, so that it works in a notebook and no signal cuts in."""
    with _rare_garbage_collection(), start_blocking_portal() as portal:
        delivery = LiveDelivery(work, portal)
        try:
            yield delivery
        except BaseException:
            delivery.interrupt("The run failed while it was sending.")
            raise
        finally:
            portal.call(delivery.close)
    if delivery.stopped:
        with work.db.write() as connection:
            runs.record_stop(
                connection, work.run_id, delivery.stopped.reason, delivery.stopped.message
            )
            if doubted := delivery.doubted_batches:
                label_store.set_aside(connection, work.run_id, doubted)


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """At its default pace the collector keeps rescanning the many objects that Prefect imports."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class LiveDelivery:
    """`code` and `interrupt` may be called from any thread. The rest runs on the loop."""

    def __init__(self, work: Work, portal: BlockingPortal) -> None:
        settings, protocol = work.settings, work.locked.protocol
        self._work, self._portal, self._protocol = work, portal, protocol
        self.tally = Tally(len(work.pending))
        self.stopped: Stop | None = None
        self._stopping = asyncio.Event()
        self._turn = asyncio.Lock()  # chunks start their batches one after the other
        self._slot_freed = asyncio.Event()
        self._flying: set[asyncio.Task[None]] = set()
        self._probe_ends: float | None = None
        self._budget = Budget(protocol, find_pricer(protocol, settings.price), settings.max_cost)
        cap = OutputCap(protocol, is_default=settings.max_output_tokens is None)
        self._endpoint, self._clipping = Endpoint(cap.protocol, settings), Clipping(protocol)
        pacer = Pacer(settings.requests_per_minute, settings.tokens_per_minute)
        self._sender = Sender(
            self._endpoint,
            cap,
            pacer,
            settings.max_attempts,
            self._stopping,
            self._afford,
            self._budget.charge,
        )
        self._writer = Writer(work)
        suspicion = work.pending["suspicion"]
        self._suspects = suspicion[suspicion != Suspicion.NONE].to_dict()
        self._set_aside = set(work.pending.index[work.pending["set_aside"]])
        with work.db.read() as connection:
            self._has_worked = label_store.has_scorable(connection, work.locked.id)
        self._guard = Guard(
            settings.concurrency, protocol.batch_size, work.last_stop, has_worked=self._has_worked
        )
        self._committer = portal.start_task_soon(self._commit_regularly)

    @property
    def doubted_batches(self) -> range:
        """Those whose no-answers say more of the run than of their units."""
        first, end = self._work.first_batch, self._work.first_batch + self._work.n_batches
        doubted = self._guard.doubted_from
        return range(end if doubted is None else max(doubted, first), end)

    def code(self, chunk: Chunk) -> None:
        """Returns when every batch of the chunk has ended, or the run has stopped."""
        self._portal.call(self._code, chunk)

    def interrupt(self, message: str, within: float | None = None) -> None:
        """Send nothing more. Replies in flight are waited for, or dropped after `within` s."""
        self._portal.start_task_soon(self._interrupt, message, within)

    async def close(self) -> None:
        await asyncio.gather(*self._flying, return_exceptions=True)
        self._committer.cancel()
        if stop := self._guard.conclude():
            self._stop(stop)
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
                    call = self._call_for(units[start : start + size])
                    if not (await self._admit() and await self._afford(call)):
                        return
                    task = batches.create_task(self._send_batch(number, call))
                    self._flying.add(task)
                    task.add_done_callback(self._landed)
        finally:
            self._commit()

    def _load(self, chunk: Chunk) -> list[Unit]:
        ids = chunk.pending.index.tolist()
        try:
            with self._work.db.read() as connection:
                texts = load_texts(connection, ids)
        except StorageError as error:
            self._stop(Stop("storage", str(error)))
            return []
        hashes = chunk.pending["input_hash"].tolist()
        units = [Unit(unit, hashed, *texts[unit]) for unit, hashed in zip(ids, hashes, strict=True)]
        alters = self._protocol.mask or self._protocol.max_words
        return [self._prepared(unit) for unit in units] if alters else units

    def _prepared(self, unit: Unit) -> Unit:
        mask, max_words = self._protocol.mask, self._protocol.max_words
        text, altered = prepare(unit.text, orjson.loads(unit.fields), mask, max_words)
        return unit._replace(text=text, altered=altered)

    def _import(self, units: list[Unit]) -> None:
        variables, columns = self._protocol.codebook.variables, self._protocol.columns
        answers = [
            {name: read_label(fields.get(columns[name]), spec) for name, spec in variables.items()}
            for fields in (orjson.loads(unit.fields) for unit in units)
        ]
        self._writer.add_labels(units, answers)
        self._count(answers)

    def _call_for(self, units: Sequence[Unit]) -> Call:
        prompt = render_message(units)
        return Call(units, prompt, (self._protocol.fixed_bytes + len(prompt)) // BYTES_PER_TOKEN)

    async def _admit(self) -> bool:
        """Wait for a free slot. False once the run has stopped."""
        if self._probe_ends is None:
            self._probe_ends = time.monotonic() + PROBE_SECONDS
            asyncio.get_running_loop().call_later(PROBE_SECONDS + 0.01, self._slot_freed.set)
        while not self.stopped:
            probing = not self.tally.done and time.monotonic() < self._probe_ends
            if len(self._flying) < (1 if probing else min(self._guard.window, self._budget.window)):
                return True
            self._slot_freed.clear()
            await self._slot_freed.wait()
        return False

    async def _afford(self, call: Call) -> bool:
        """Wait until the budget has room, as it may when the requests in flight prove cheap."""
        while not self.stopped and not self._budget.reserve(call):
            if not self._budget.has_reservations:
                self._stop(OUT_OF_BUDGET)
            await asyncio.sleep(0.01)
        return not self.stopped

    def _landed(self, task: asyncio.Task[None]) -> None:
        self._flying.discard(task)
        self._slot_freed.set()

    async def _send_batch(self, batch: int, call: Call) -> None:
        try:
            await self._send(f"{self._work.run_id}-{batch}", batch, len(call.units), call)
        except Exception as error:
            # A fault of ours must not cancel the other batches, whose replies are paid for.
            self._stop(Stop("error", f"Sending failed with {type(error).__name__}."))

    async def _send(self, name: str, batch: int, size: int, call: Call) -> None:
        """`call` is for a batch of `size` units, or for a part of it."""
        units = call.units
        try:
            await self._sender.send(call, lambda _: len(units) > 1 and self._is_empty_again(call))
            if call.reply and self._clipping.needs_test(call.reply, call.prompt):
                await self._test_for_clipping(call, call.reply)
        except asyncio.CancelledError:
            if call.reply:  # its attempts may have been billed
                self._writer.add_call(name, batch, call, call.reply)
            raise
        if call.reply is None:
            return
        reply = self._clipping.checked(call.reply)
        if reply.may_be_renumbered and not self._protocol.simulation:
            reply = voided(reply, Fault(Reason.MISCOUNTED, "The last ids are missing"))
        suspicion = max(self._suspects.get(unit.id, Suspicion.NONE) for unit in units)
        blamed = suspicion == Suspicion.REJECTED_AMONG_ANSWERS
        if blamed or (suspicion and len(units) > 1) or self._is_empty_again(call):
            reply = blame_texts(reply)
        self._writer.add_call(name, batch, call, reply)
        self.tally.cost = self._budget.cost
        expected = blamed if reply.outcome is Outcome.EXCLUDED else self._fail_again(units, reply)
        if stop := self._guard.judge(batch, size, reply, expected=expected):
            self._stop(stop)
        if reply.reason not in HALVED or len(units) == 1:
            self._writer.add_labels(units, reply.answers, batch, name)
            self._count(reply.answers)
            self.tally.excluded += len(units) * (reply.outcome is Outcome.EXCLUDED)
            return
        for letter, half in (("a", units[: len(units) // 2]), ("b", units[len(units) // 2 :])):
            await self._send(name + letter, batch, size, self._call_for(half))

    async def _test_for_clipping(self, call: Call, reply: Reply) -> None:
        """The test is one more attempt of the call, of which only the token count is read."""
        prompt = call.prompt
        call.prompt, call.reply = lengthened(prompt), None
        try:
            await self._sender.send(call)
        finally:
            call.prompt, call.reply = prompt, self._clipping.tested(reply, prompt, call.reply)

    def _is_empty_again(self, call: Call) -> bool:
        is_empty = call.reply is not None and call.reply.fault is EMPTY
        return is_empty and any(unit.id in self._failed_before for unit in call.units)

    @cached_property
    def _failed_before(self) -> set[int]:
        """The units that an earlier run left as a server error."""
        work, variable = self._work, next(iter(self._protocol.codebook.variables))
        with suppress(StorageError), work.db.read() as connection:  # commits will tell
            hashes = work.pending["input_hash"]
            stored = label_store.load_labels(connection, work.locked.id, variable, hashes)
            return set(stored.index[stored["reason"] == Reason.SERVER_ERROR])
        return set()

    def _fail_again(self, units: Sequence[Unit], reply: Reply) -> bool:
        """Whether a no-answer for these units would be their second, from a server that works."""
        work = self._work
        # No other units may be left to show that the server works, and a study must have an end.
        is_remainder = work.n_batches <= FEW_BATCHES or len(work.pending) <= FEW_UNITS
        declined_twice = reply.reason in DECLINED and work.last_stop in DECLINED
        works = self._guard.has_label or (self._has_worked and (is_remainder or declined_twice))
        return works and all(unit.id in self._set_aside for unit in units)

    def _count(self, answers: Sequence[Answer]) -> None:
        self.tally.done += len(answers)
        self.tally.failed += sum(
            any(label is None for label, _ in answer.values()) for answer in answers
        )

    def _stop(self, stop: Stop) -> None:
        self.stopped = self.stopped or stop
        self._stopping.set()
        self._slot_freed.set()

    async def _interrupt(self, message: str, within: float | None = None) -> None:
        self._stop(Stop(Reason.STOPPED, message))
        self.tally.stopping = True
        if within is not None:
            asyncio.get_running_loop().call_later(within, self._abandon)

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
        for beat in itertools.count(1):
            await asyncio.sleep(COMMIT_SECONDS)
            self._commit()
            if beat % 5 == 0 and not self.stopped:
                await self._follow_run()

    async def _follow_run(self) -> None:
        """Another process can stop the run, or take over after this one has lost its lock."""
        with suppress(StorageError), self._work.db.read() as connection:  # commits will tell
            run = runs.get_run(connection, self._work.run_id)
            if run["status"] != "running" or run["stopped"] not in (None, OUT_OF_BUDGET.reason):
                await self._interrupt("Stopped by another process.")
