"""How long to wait for a reply, given that a server may keep our requests in a queue."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Patience:
    """A timeout that leaves out the time spent in the server's queue.

    Otherwise a server that answers in turn would start each request just before it timed out.
    """

    def __init__(self, seconds: float, concurrency: int) -> None:
        self.seconds, self._concurrency = seconds, concurrency
        self._answers, self._last_answer = 0, -math.inf

    def answered(self) -> None:
        self._answers += 1
        self._last_answer = asyncio.get_running_loop().time()

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Raises TimeoutError. Answers restart the clock, while this request could be queued."""
        loop, before = asyncio.get_running_loop(), self._answers
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            left = self._last_answer + self.seconds - loop.time()
            if left > 0 and self._answers - before < self._concurrency:
                timer = loop.call_later(left, check)
            else:
                deadline.reschedule(loop.time())

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(self.seconds, check)
            try:
                yield
            finally:
                timer.cancel()
