"""The one retry loop."""

import asyncio
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_exponential_jitter

from goldcheck.labellers.endpoint import Endpoint, Unit, render_message
from goldcheck.labellers.outcomes import Reason
from goldcheck.labellers.replies import Reply

LONGEST_WAIT = 300  # told to wait longer, a batch is left for a rerun
BACKOFF = wait_exponential_jitter(multiplier=0.5, max=30, jitter=0.5)
# Rate limits count by the minute, so the default attempts must span one.
THROTTLED_BACKOFF = wait_exponential_jitter(multiplier=2, max=60, jitter=2)


@dataclass(slots=True)
class Call:
    units: Sequence[Unit]
    prompt: str
    attempts: int = 0
    latency: float = 0
    reply: Reply | None = None  # the last one; None if the run stopped before any


class Sender:
    def __init__(self, endpoint: Endpoint, max_attempts: int, stopping: asyncio.Event) -> None:
        self._endpoint, self._max_attempts, self._stopping = endpoint, max_attempts, stopping

    async def send(self, units: Sequence[Unit]) -> Call:
        call = Call(units, render_message(units))
        await AsyncRetrying(
            retry=retry_if_result(_deserves_retry),
            stop=lambda _: call.attempts >= self._max_attempts or self._stopping.is_set(),
            wait=lambda state: _wait(call, state),
            sleep=self._sleep,
            retry_error_callback=lambda _: None,
        )(self._attempt, call)
        return call

    async def _attempt(self, call: Call) -> Reply | None:
        if self._stopping.is_set():
            return None
        started = time.monotonic()
        call.attempts += 1
        call.reply = await self._endpoint.attempt(call.units, call.prompt)
        call.latency = time.monotonic() - started
        return call.reply

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def _deserves_retry(reply: Reply | None) -> bool:
    fault = reply.fault if reply else None
    return fault is not None and fault.retry and (fault.retry_after or 0) <= LONGEST_WAIT


def _wait(call: Call, state: RetryCallState) -> float:
    assert call.reply is not None and call.reply.fault is not None  # noqa: PT018
    fault = call.reply.fault
    if fault.retry_after is not None and fault.retry_after > 0:
        return fault.retry_after * random.uniform(1, 1.25)
    return THROTTLED_BACKOFF(state) if fault.reason is Reason.RATE_LIMIT else BACKOFF(state)
