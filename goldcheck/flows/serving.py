"""Serving a study's deployments, with a Prefect server of our own if none is configured."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from anyio.from_thread import start_blocking_portal
from httpx import HTTPError
from prefect import Flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy, FlowRun
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from goldcheck.errors import InputError, StorageError
from goldcheck.exports.status import ask_to_stop, is_running
from goldcheck.flows import deployed
from goldcheck.flows.coding import stop_on_signals
from goldcheck.flows.local import check_connection
from goldcheck.flows.server import local_server
from goldcheck.study.settings import Study

POLL_SECONDS = 2
# Prefect's default would queue a run for every time that was missed.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def serve(
    study: Study, cron: str | None, timezone: str, port: int, ready: Callable[[str], None]
) -> None:
    """Until Ctrl-C. `ready` gets the address of the UI."""
    schedule = _schedule(cron, timezone) if cron else None
    with ExitStack() as stack:
        ui_url = get_current_settings().ui_url
        if not get_current_settings().api.url:
            server = stack.enter_context(local_server(ui_port=port))
            server.wait_until_ready()
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
            ui_url = server.api_url.removesuffix("/api")
        check_connection()
        deployments = [_deploy(deployed.run, study, schedule), _deploy(deployed.rerun, study, None)]
        ready(str(ui_url))
        _run_until_stopped(study, deployments)


def _run_until_stopped(study: Study, deployments: list[RunnerDeployment]) -> None:
    """On a signal, Prefect's runner would kill its runs at once, and lose the replies in flight."""
    runner, signals = Runner(query_seconds=POLL_SECONDS), list[str]()
    ids = [cast(UUID, runner.add_deployment(deployment)) for deployment in deployments]
    with stop_on_signals(signals.append), start_blocking_portal() as portal:
        polling = portal.start_task_soon(runner.start)
        while not ((signals and runner.started) or polling.done()):
            time.sleep(0.1)
        with suppress(HTTPError, StorageError):
            while len(signals) == 1 and _unfinished_runs(ids):  # a second signal does not wait
                ask_to_stop(study, "The process that served it was ended.")
                time.sleep(0.5)
        if not polling.done():
            portal.call(runner.astop)
        polling.result()


def _unfinished_runs(deployment_ids: list[UUID]) -> list[FlowRun]:
    state = {"type": {"any_": ["RUNNING", "CANCELLING"]}}
    where = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": deployment_ids}, "state": state}
    )
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(flow_run_filter=where)


def _schedule(cron: str, timezone: str) -> Schedule:
    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValueError as error:
        wrong = f"--timezone {timezone}" if "timezone" in str(error) else f"--cron {cron}"
        raise InputError(
            f'{wrong} is not valid. Try --cron "0 6 * * 1" --timezone Europe/Berlin.'
        ) from None
    return Cron(cron, timezone=timezone)


def _deploy(flow: Flow[..., Any], study: Study, schedule: Schedule | None) -> RunnerDeployment:
    name = re.sub(r"[/%&><\\.]", "-", study.name)  # Prefect refuses these, or reads a file's name
    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        earlier = client.read_deployment_by_name(f"{flow.name}/{name}")
        other = Path(earlier.parameters.get("study", study.path))
        if other.is_file() and not other.samefile(study.path):
            raise InputError(
                f"{study.path}: this Prefect server already has a study named {name}, at {other}. "
                "Delete its deployments in the UI, or use another server."
            )
        if not is_running(study):
            # Prefect would show a killed run as running for ever, and keep its slot for minutes.
            for run in _unfinished_runs([earlier.id]):
                client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)
    deployment = flow.to_deployment(
        name,
        schedules=[schedule] if schedule else [],
        parameters={"study": str(study.path)},
        concurrency_limit=ONE_AT_A_TIME,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return cast(RunnerDeployment, deployment)
