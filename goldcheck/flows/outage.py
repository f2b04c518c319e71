"""Ending a run promptly when the Prefect server is lost."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import httpx
from prefect import get_client
from prefect._internal.concurrency.services import _active_services
from prefect.context import SyncClientContext
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

PATIENCE_SECONDS = 5
GLANCE_SECONDS = 0.5  # for a server that was lost when last asked


class Pulse:
    """Whether the server answers. Prefect would retry each call to a lost one for minutes."""

    def __init__(self) -> None:
        # Settings of its own make it another client than the one that it watches over.
        self._http = get_client({"follow_redirects": True}, sync_client=True)._client
        transport: Any = self._http._transport_for_url(self._http.base_url)
        transport._pool._retries = 0  # Prefect's three would each take the whole timeout
        self.lost = False

    def answers(self) -> bool:
        deadline = time.monotonic() + (GLANCE_SECONDS if self.lost else PATIENCE_SECONDS)
        while (left := deadline - time.monotonic()) > 0:
            with suppress(httpx.HTTPError), temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
                self._http.get("/hello", timeout=left)  # unlike /health, needs the login
                self.lost = False
                return True
            time.sleep(0.2)
        self.lost = True
        return False

    def check(self, request: httpx.Request) -> None:
        if not self.answers():
            refuse(request)


def refuse(request: httpx.Request) -> NoReturn:
    """A hook for a client of either kind. Prefect retries only the subclasses of this error."""
    raise httpx.TransportError("The Prefect server does not answer.", request=request)


@contextmanager
def failing_fast() -> Iterator[Pulse]:
    """Within it, Prefect's calls to a lost server fail at once, and work again if it returns."""
    with SyncClientContext.get_or_create() as shared:  # the client of the flow and its tasks
        pulse, hooks = Pulse(), shared.client._client.event_hooks["request"]
        hooks.append(pulse.check)
        try:
            yield pulse
        finally:
            if not pulse.lost:  # else it stays, for the final state of a flow around us
                hooks.remove(pulse.check)
            else:
                print("\nThe Prefect server was lost, so its history has a gap.", file=sys.stderr)
                _abandon_history()


def _abandon_history() -> None:
    """Else the process cannot exit until Prefect has tried to deliver each event and log."""
    for service in list(_active_services):
        service._stop()
        with service._queue.mutex:
            service._queue.queue.clear()
        service._queue.put_nowait(None)  # which ends it
        if service._loop and service._done_event:
            service._loop.call_soon_threadsafe(service._done_event.set)
