"""Running a study in this process, against the configured Prefect server or a temporary one."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from httpx import TransportError

from goldcheck.errors import GoldcheckError
from goldcheck.flows.server import LocalServer, local_server

T = TypeVar("T")
HISTORY_SECONDS = 30


@contextmanager
def prefect_server() -> Iterator[LocalServer | None]:
    """Starts a temporary server unless one is configured, and does not wait for it."""
    # The progress bar speaks for the run here; Prefect's log still reaches its UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:
        check_connection()
        yield None
    else:
        with local_server() as server:
            yield server


def as_flow(title: str, work: Callable[[], tuple[T, Any]], server: LocalServer | None) -> T:
    """`work` gives a result, which Prefect never sees, and the flow's final state."""
    from prefect import flow
    from prefect.settings import PREFECT_API_URL, PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    finished: list[T] = []

    @flow(name="goldcheck", persist_result=False)
    def run_study() -> Any:
        result, state = work()
        finished.append(result)
        return state

    # At Prefect's default of five, a lost server would keep a finished run waiting for minutes.
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 3}), ExitStack() as stack:
        if server:
            server.wait_until_ready()
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
        name = title.replace("{", "{{").replace("}", "}}")
        try:
            state = run_study.with_options(flow_run_name=name)(return_state=True)
        except TransportError:
            if not finished:
                raise GoldcheckError("The Prefect server stopped answering. Run again.") from None
            return finished[0]  # only its record of the run is unfinished
        if server:
            patience = HISTORY_SECONDS if finished else 2
            wait = partial(_wait_for_history, state.state_details.flow_run_id, patience)
            with ThreadPoolExecutor(1) as thread:  # in a notebook's loop Prefect would not wait
                thread.submit(copy_context().run, wait).result()
        if not finished:
            state.result()  # raises what ended the flow
    return finished[0]


def check_connection() -> None:
    from prefect import get_client

    client = get_client(sync_client=True)
    if client.api_healthcheck() is not None:
        address = client.api_url.copy_with(userinfo=b"")
        raise GoldcheckError(
            f"The Prefect server at {address} does not answer. Start it, or unset "
            "PREFECT_API_URL to use a temporary one. Nothing was sent."
        )


def _wait_for_history(flow_run_id: UUID | None, patience: float) -> None:
    """The server records tasks a moment after they end, and would lose them if stopped first."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import TaskRunSort
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from goldcheck.flows.study import LAST_TASKS

    EventsWorker.drain_all()
    APILogWorker.drain_all()
    this_run = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    deadline = time.monotonic() + patience
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(
                flow_run_filter=this_run, sort=TaskRunSort.EXPECTED_START_TIME_DESC
            )
            ended = [task for task in tasks if task.state and task.state.is_final()]
            if len(ended) == len(tasks) and any(t.name in LAST_TASKS for t in ended):
                return
            time.sleep(0.1)
