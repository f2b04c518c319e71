"""Serving a study's deployments, with a Prefect server of our own if none is configured."""

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

import prefect
from prefect import Flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from goldcheck.errors import InputError
from goldcheck.flows import deployed
from goldcheck.flows.local import check_connection
from goldcheck.flows.server import local_server
from goldcheck.pipeline.status import is_running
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
        prefect.serve(*deployments, print_starting_message=False, query_seconds=POLL_SECONDS)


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
            unfinished = {"type": {"any_": ["RUNNING", "CANCELLING"]}}
            where = {"deployment_id": {"any_": [earlier.id]}, "state": unfinished}
            for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(where)):
                client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)
    deployment = flow.to_deployment(
        name,
        schedules=[schedule] if schedule else [],
        parameters={"study": str(study.path)},
        concurrency_limit=ONE_AT_A_TIME,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return cast(RunnerDeployment, deployment)
