"""Making a task of a step."""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from goldcheck.coding.live import LiveDelivery
from goldcheck.coding.work import Chunk
from goldcheck.tasks.artifacts import show_results
from goldcheck.tuning.ranking import rank_trials


def as_task(name: str, function: Callable[..., Any], run_name: str | None = None) -> Any:
    options = task(
        name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, persist_result=False
    )
    return options(function)


def _code(delivery: LiveDelivery, chunk: Chunk) -> None:
    delivery.code(chunk)


code_batches = as_task("Code batches", _code, "Code batches {chunk.first_batch}-{chunk.last_batch}")
show_in_ui = as_task("Show the results", show_results)
rank_protocols = as_task("Rank the protocols", rank_trials)
