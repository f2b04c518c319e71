"""Serving a study's deployments, with a Prefect server of our own if none is configured."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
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
from prefect.settings import get_current_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from goldcheck.errors import GoldcheckError, InputError, StorageError
from goldcheck.exports.status import ask_to_stop, is_running
from goldcheck.flows import deployed
from goldcheck.flows.access import Login
from goldcheck.flows.coding import stop_on_signals
from goldcheck.flows.local import prefect_server
from goldcheck.flows.outage import failing_fast, refuse
from goldcheck.flows.server import LocalServer
from goldcheck.study.settings import Study

POLL_SECONDS = 2
# Prefect's default would queue a run for every time that was missed.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


def serve(
    study: Study,
    cron: str | None,
    timezone: str,
    port: int,
    ready: Callable[[dict[str, str | None]], None],
) -> None:
    """Until Ctrl-C. `ready` gets the address of the UI, and the files that let its owner in."""
    schedule = _schedule(cron, timezone) if cron else None
    with prefect_server(ui_port=port) as server:
        if server:
            server.wait_until_ready()
        deployments = [_deploy(deployed.run, study, schedule), _deploy(deployed.rerun, study, None)]
        settings = get_current_settings()
        login = Login.find(str(settings.api.url))
        ready(
            {
                "ui": server.origin if server else str(settings.ui_url),
                "sign_in": login.page.as_uri() if login else None,
                "password_file": str(login.password_file) if login else None,
            }
        )
        _run_until_stopped(study, deployments, server)
        if server and server.has_ended:  # so that a service manager starts us again
            raise GoldcheckError(f"The local Prefect server has ended. {server.last_words}")


def _run_until_stopped(
    study: Study, deployments: list[RunnerDeployment], server: LocalServer | None
) -> None:
    """On a signal, Prefect's runner would kill its runs at once, and lose the replies in flight."""
    runner, signals = Runner(query_seconds=POLL_SECONDS), list[str]()
    ids = [cast(UUID, runner.add_deployment(deployment)) for deployment in deployments]

    def must_end() -> bool:
        return bool(signals or (server and server.has_ended))

    def is_busy() -> bool:
        return bool(_unfinished_runs(ids)) if pulse.answers() else is_running(study)

    with (
        failing_fast() as pulse,
        stop_on_signals(lambda message, _: signals.append(message)),
        start_blocking_portal() as portal,
    ):
        polling = portal.start_task_soon(runner.start)
        while not ((must_end() and runner.started) or polling.done()):
            time.sleep(0.1)
        with suppress(HTTPError, StorageError):
            while len(signals) < 2 and not polling.done() and is_busy():  # a second does not wait
                if signals:
                    ask_to_stop(study, "The process that served it was ended.")
                time.sleep(0.5)
        if not polling.done():
            if pulse.lost:
                runner.pause_on_shutdown = False
                runner._client._client.event_hooks["request"].append(refuse)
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
