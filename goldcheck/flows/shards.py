"""The coding stage, as flow runs on a Prefect work pool."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect import State, flow, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Completed, Failed
from prefect.types.entrypoint import EntrypointType

from goldcheck.coding.job import Job
from goldcheck.coding.live import Tally
from goldcheck.coding.work import Work
from goldcheck.coding.workers import Shards, take_shard
from goldcheck.db.database import Database
from goldcheck.errors import InputError
from goldcheck.flows.coding import Watch, code_here, stop_on_signals
from goldcheck.flows.outage import failing_fast
from goldcheck.study.settings import WorkerSettings
from goldcheck.tasks.artifacts import LiveProgress

POLL_SECONDS = 1


@flow(name="goldcheck-shard", persist_result=False)
def shard(database: str, run: int, number: int) -> State[Any]:
    """Code one shard of a run. The worker needs the database and the key, and no study file."""
    location = database if "://" in database else Path(database)
    with failing_fast(), Database(location) as db, take_shard(db, run, number) as work:
        tallies: list[Tally | None] = []
        code_here(work, tallies.append)
    [tally] = filter(None, tallies)
    message = f"{tally.done:,} of {tally.total:,} units sent, {tally.excluded:,} excluded"
    whole = tally.done == tally.total and not tally.excluded
    return Completed(message=message) if whole else Failed(name="Partial", message=message)


def code_on_workers(job: Job, work: Work, settings: WorkerSettings, watch: Watch) -> None:
    deployment = _deploy(settings.work_pool)
    shards = Shards(work, settings.shards)
    watch(shards.tally)
    progress = LiveProgress(shards.tally)
    with stop_on_signals(shards.interrupt), get_client(sync_client=True) as client:
        flow_runs = {number: _launch(job, deployment, number) for number in shards.numbers}

        def may_start(number: int) -> bool:
            try:
                state = client.read_flow_run(flow_runs[number]).state
            except HTTPError:  # the server may return, and other shards go on without it
                return True
            return not (state and state.is_final())

        while not shards.are_over(may_start):
            progress.update()
            time.sleep(POLL_SECONDS)
        progress.update()
        for number in filter(may_start, shards.never_taken):
            withdrawn: State[Any] = Cancelled(message="The run stopped before this shard began.")
            with suppress(HTTPError):
                client.set_flow_run_state(flow_runs[number], withdrawn, force=True)


def _deploy(work_pool: str) -> UUID:
    try:
        with get_client(sync_client=True) as client:
            client.read_work_pool(work_pool)
    except ObjectNotFound:
        raise InputError(
            f"[workers] work_pool: this Prefect server has no pool {work_pool}. Set "
            f"PREFECT_API_URL, and run `prefect worker start --type process --pool {work_pool}`."
        ) from None
    deployment = shard.to_deployment(
        work_pool, work_pool_name=work_pool, entrypoint_type=EntrypointType.MODULE_PATH
    )
    return cast(UUID, cast(RunnerDeployment, deployment).apply())


def _launch(job: Job, deployment: UUID, number: int) -> UUID:
    location = str(job.study.database_location)
    launched = run_deployment(
        deployment,
        parameters={"database": location, "run": job.run_id, "number": number},
        flow_run_name=f"{job.title}, shard {number}",
        timeout=0,
    )
    return cast(FlowRun, launched).id
