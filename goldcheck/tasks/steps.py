"""The tasks of a run."""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from goldcheck.analysis.analyses import ANALYSES
from goldcheck.analysis.gather import gather_evidence
from goldcheck.coding.live import Coder
from goldcheck.coding.work import Chunk
from goldcheck.exports.publish import publish
from goldcheck.tasks.artifacts import show_results
from goldcheck.tuning.ranking import rank_trials


def step(name: str, function: Callable[..., Any], run_name: str | None = None) -> Any:
    options = task(
        name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, persist_result=False
    )
    return options(function)


def _code(coder: Coder, chunk: Chunk) -> None:
    coder.code(chunk)


TITLES = {
    "correction": "Correct the shares",
    "comparison": "Compare the labellers",
    "lambda_grid": "Simulate over λ",
    "groups": "Correct the shares of groups",
    "calibration": "Calibrate the scale",
}
code_batches = step("Code batches", _code, "Code batches {chunk.first_batch}-{chunk.last_batch}")
read_evidence = step("Read labels and gold", gather_evidence)
analyses = {name: step(TITLES[name], function) for name, function in ANALYSES.items()}
write_report = step("Write the report", publish)
show_in_ui = step("Show the results", show_results)
rank_protocols = step("Rank the protocols", rank_trials)
