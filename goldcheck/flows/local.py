"""Running a study in this process, against the configured Prefect server or a temporary one."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import UUID

from httpx import Client, HTTPError, HTTPStatusError, InvalidURL

from goldcheck.errors import GoldcheckError, InputError
from goldcheck.flows.access import Login
from goldcheck.flows.proxies import exempt_loopback
from goldcheck.flows.server import LocalServer, local_server

if TYPE_CHECKING:
    from goldcheck.flows.outage import Pulse

T = TypeVar("T")
HISTORY_SECONDS = 30


@contextmanager
def prefect_server(ui_port: int | None = None) -> Iterator[LocalServer | None]:
    """Points Prefect at the configured server, or else starts one and does not wait for it."""
    if ui_port is None:  # the progress bar speaks for the run; Prefect's log still reaches its UI
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
    from prefect.settings import PREFECT_API_AUTH_STRING, get_current_settings, temporary_settings

    exempt_loopback()
    _check_environment()
    api = get_current_settings().api
    if not api.url:
        with local_server(ui_port) as server, temporary_settings(server.settings):
            yield server
        return
    with ExitStack() as stack:
        if not api.auth_string and (login := Login.find(api.url)):
            password = login.password_file.read_text(encoding="utf-8")
            stack.enter_context(temporary_settings({PREFECT_API_AUTH_STRING: password}))
        _check_connection()
        yield None


def as_flow(title: str, work: Callable[[], tuple[T, Any]], server: LocalServer | None) -> T:
    """`work` gives a result, which Prefect never sees, and the flow's final state."""
    from prefect import flow

    from goldcheck.flows.outage import failing_fast

    outcome: Future[T] = Future()  # ours, whatever becomes of Prefect's record

    @flow(name="goldcheck", persist_result=False)
    def run_study() -> Any:
        try:
            result, state = work()
        except BaseException as error:
            outcome.set_exception(error)
            raise
        outcome.set_result(result)
        return state

    if server:
        server.wait_until_ready()
    else:
        _check_connection()  # again, as the user may have thought long about the cost
    name = title.replace("{", "{{").replace("}", "}}")
    with suppress(HTTPError), failing_fast() as pulse:
        try:
            state = run_study.with_options(flow_run_name=name)(return_state=True)
            if not outcome.done():
                state.result()  # raises what kept the flow from starting
            with ThreadPoolExecutor(1) as thread:  # in a notebook's loop Prefect would not wait
                thread.submit(copy_context().run, _send_history, pulse).result()
            if server and not pulse.lost:
                patience = 2 if outcome.exception() else HISTORY_SECONDS
                _wait_for_tasks(state.state_details.flow_run_id, patience)
        finally:
            if server and pulse.lost:
                server.kill()  # one that hangs would not end when asked
    if not outcome.done() or isinstance(outcome.exception(), HTTPError):
        raise GoldcheckError("The Prefect server stopped answering. Run again.")
    return outcome.result()


def _check_environment() -> None:
    """Prefect's clients read these variables too, even for a server on this machine."""
    from goldcheck.labellers.providers.endpoint import BAD_PROXY, certificate_file_problem

    if problem := certificate_file_problem():
        raise InputError(f"{problem}. Nothing was sent.")
    try:
        Client(verify=False).close()  # sends nothing, and so loads no certificates
    except (ValueError, InvalidURL):
        raise InputError(f"{BAD_PROXY}. Nothing was sent.") from None


def _check_connection() -> None:
    from prefect import get_client

    client = get_client(sync_client=True)
    try:
        client.hello()
    except HTTPError as error:
        problem = "does not answer. Start it"
        if isinstance(error, HTTPStatusError) and error.response.status_code == 401:
            problem = "refuses the login. Put its password in PREFECT_API_AUTH_STRING"
        raise GoldcheckError(
            f"The Prefect server at {client.api_url.copy_with(userinfo=b'')} {problem}, or unset "
            "PREFECT_API_URL to use a temporary one. Nothing was sent."
        ) from None


def _send_history(pulse: "Pulse") -> None:
    """Now, while we can give up. At exit Prefect would wait without limit."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        _, sending = cast(Any, worker.drain_all(timeout=0))
        while wait(sending, 1).not_done and pulse.answers():
            pass


def _wait_for_tasks(flow_run_id: UUID | None, patience: float) -> None:
    """The server records tasks a moment after they end, and would lose them if stopped first."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import TaskRunSort

    from goldcheck.flows.study import LAST_TASKS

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
