"""The tasks of a run."""

from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from goldcheck.pipeline import analyses
from goldcheck.pipeline.coder import Chunk, Coder
from goldcheck.pipeline.evidence import gather_evidence
from goldcheck.pipeline.publish import publish


def step(name: str, function: Callable[..., Any]) -> Any:
    return task(
        function, name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False
    )


@task(
    name="Code batches",
    task_run_name="Code batches {chunk.first_batch}-{chunk.last_batch}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def code_batches(coder: Coder, chunk: Chunk) -> None:
    coder.code(chunk)


read_evidence = step("Read labels and gold", gather_evidence)
ANALYSES = {
    "correction": step("Correct the shares", analyses.correct_shares),
    "comparison": step("Compare the labellers", analyses.compare),
    "lambda_grid": step("Simulate over λ", analyses.simulate_over_lambda),
}
write_report = step("Write the report", publish)
