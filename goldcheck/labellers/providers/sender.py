"""The one retry loop."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.providers.cap import OutputCap
from goldcheck.labellers.providers.endpoint import Endpoint, Unit
from goldcheck.labellers.providers.faults import Fault
from goldcheck.labellers.providers.pace import Pacer
from goldcheck.labellers.providers.replies import Reply

LONGEST_WAIT = 300  # told to wait longer, a batch is left for a rerun
MOST_FREE_ATTEMPTS = 50


@dataclass(slots=True)
class Call:
    units: Sequence[Unit]
    prompt: str
    tokens: int  # an estimate
    latency: float = 0
    cost: float | None = 0.0  # of all its attempts; None if unknown
    uncosted_attempts: int = 0  # which may have been billed, but gave no token counts
    uncosted_bound: float | None = 0.0  # the most that those can have cost
    reply: Reply | None = None  # the last one; None if the run stopped before any
    attempts: int = 0
    free_attempts: int = 0
    accepted_before: int = 0  # the pacer's count at the last attempt


class Sender:
    def __init__(
        self,
        endpoint: Endpoint,
        cap: OutputCap,
        pacer: Pacer,
        max_attempts: int,
        stopping: asyncio.Event,
        afford: Callable[[Call], Awaitable[bool]],
        charge: Callable[[Call], None],
    ) -> None:
        """`afford` comes before each attempt, and stops the run if it fails. `charge` follows."""
        self._endpoint, self._cap, self._pacer = endpoint, cap, pacer
        self._afford, self._charge = afford, charge
        self._max_attempts, self._stopping = max_attempts, stopping
        self._queue = asyncio.Lock()

    async def send(self, call: Call, is_futile: Callable[[Call], bool] = lambda _: False) -> None:
        """Leaves the outcome in `call`. `is_futile` can rule out a retry."""
        while True:
            cap = self._cap.tokens
            was_free = await self._attempt(call)
            fault = call.reply.fault if call.reply else None
            counted = call.attempts - call.free_attempts
            if not self._stopping.is_set() and self._cap.lower(cap, fault):
                call.free_attempts += 1
                continue
            if not (fault and fault.retry) or (fault.retry_after or 0) > LONGEST_WAIT:
                return
            if counted >= self._max_attempts or self._stopping.is_set() or is_futile(call):
                return
            await self._sleep(_backoff(fault, 0 if was_free else counted))

    async def _attempt(self, call: Call) -> bool:
        """True if the attempt does not count against `max_attempts`."""
        await self._afford(call)
        async with self._queue:
            while (wait := self._pacer.wait()) > 0 and not self._stopping.is_set():
                await self._sleep(min(wait, 1))  # a reply can bring the turn forward
            self._pacer.sent(call.tokens)
        if self._stopping.is_set():
            return False
        started = time.monotonic()
        try:
            reply = await self._endpoint.attempt(call.units, call.prompt)
        except asyncio.CancelledError:
            self._record(call, self._endpoint.abandoned(len(call.units)), started)
            raise
        self._record(call, reply, started)
        throttled = reply.reason is Reason.RATE_LIMIT
        used = reply.usage.input_tokens + reply.usage.output_tokens if reply.usage else call.tokens
        self._pacer.replied(throttled=throttled, extra_tokens=used - call.tokens)
        # While other requests succeed, a 429 means that we send too fast, and costs no attempt.
        others_pass = self._pacer.accepted > call.accepted_before
        call.accepted_before = self._pacer.accepted
        free = throttled and others_pass and call.free_attempts < MOST_FREE_ATTEMPTS
        call.free_attempts += free
        return free

    def _record(self, call: Call, reply: Reply, started: float) -> None:
        call.attempts += 1
        call.reply, call.latency = reply, time.monotonic() - started
        self._charge(call)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def _backoff(fault: Fault, failures: int) -> float:
    """Seconds until the next attempt: as the provider asks, or else doubling, with jitter."""
    if fault.retry_after is not None and fault.retry_after > 0:
        return fault.retry_after * random.uniform(1, 1.25)
    if not failures:
        return random.uniform(0.25, 0.5)  # the pacer does the spacing
    # Rate limits count by the minute, so the default attempts must span one.
    first, longest = (2, 60) if fault.reason is Reason.RATE_LIMIT else (0.5, 30)
    return min(first * (2.0 ** (failures - 1) + random.random()), longest)
