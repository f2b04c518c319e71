"""Prefect tasks: thin wrappers around the pipeline's steps.

Arguments are passed quoted, and nothing is cached or persisted, so Prefect never walks or stores
corpus text. The study's database, not a task's state, says what is done.
"""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE


def as_task(name: str, function: Callable[..., Any], run_name: str | None = None) -> Any:
    options = task(
        name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, persist_result=False
    )
    return options(function)
