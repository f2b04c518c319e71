"""The coding stage, in this process."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect.futures import PrefectFuture, wait
from prefect.utilities.annotations import quote

from goldcheck.coding.live import GRACE_SECONDS, LiveDelivery, Tally, deliver_live
from goldcheck.coding.work import Chunk, Work
from goldcheck.tasks import as_task
from goldcheck.tasks.artifacts import LiveProgress

CHUNKS_AT_A_TIME = 4  # the next is ready to send while the last waits for its slowest replies
UPDATE_SECONDS = 2
CANCELLED = "Cancelled."
Watch = Callable[[Tally | None], None]


def unwatched(_: Tally | None) -> None:
    pass


def _code(delivery: LiveDelivery, chunk: Chunk) -> None:
    delivery.code(chunk)


code_batches = as_task("Code batches", _code, "Code batches {chunk.first_batch}-{chunk.last_batch}")


def code_here(work: Work, watch: Watch) -> list[PrefectFuture[Any]]:
    futures: list[PrefectFuture[Any]] = []
    slots = threading.Semaphore(CHUNKS_AT_A_TIME)
    with deliver_live(work) as delivery, stop_on_signals(delivery.interrupt):
        watch(delivery.tally)
        progress = LiveProgress(delivery.tally)
        for chunk in work.chunks():
            while not slots.acquire(timeout=UPDATE_SECONDS):
                progress.update()
            if delivery.stopped:
                break
            futures.append(code_batches.submit(quote(delivery), quote(chunk)))
            futures[-1].add_done_callback(lambda _: slots.release())
            progress.update()
        while wait(futures, UPDATE_SECONDS).not_done:
            progress.update()
        for future in futures:
            future.result()
    progress.update()
    return futures


@contextmanager
def stop_on_signals(interrupt: Callable[[str, float | None], None]) -> Iterator[None]:
    """Ctrl-C, Prefect's Cancel and a closed terminal wind the sending down, and lose no reply.

    `interrupt` gets a message, and the seconds that are left for the replies in flight, if limited.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    messages = {"SIGINT": "Stopped with Ctrl-C.", "SIGTERM": CANCELLED, "SIGHUP": "Hung up."}
    limits: dict[str, float] = {"SIGTERM": GRACE_SECONDS}

    def handle(number: int, _: object) -> None:
        name = signal.Signals(number).name
        interrupt(messages[name], limits.get(name))
        limits["SIGINT"] = 0  # only Ctrl-C cuts the wait short: a hang-up often comes twice

    before = {
        number: signal.signal(number, handle)
        for number in signal.Signals
        if number.name in messages and signal.getsignal(number) != signal.SIG_IGN  # nohup
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
