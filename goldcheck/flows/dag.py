"""The DAG of a run: coding, the analyses side by side, then the report. Needs no Prefect."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.results import Results, analyse
from goldcheck.coding.job import Job
from goldcheck.exports.publish import publish

T = TypeVar("T")


class Runner(Protocol):
    """How the steps are submitted."""

    def code(self, job: Job) -> None: ...

    def call(self, title: str, step: Callable[..., T], *arguments: Any) -> T: ...

    def submit(self, analyses: Mapping[str, Analysis[Any]], evidence: Evidence) -> dict[str, Any]:
        """Each one's result, or the exception that ended it."""


def run_steps(job: Job, runner: Runner) -> Results:
    runner.code(job)
    evidence = runner.call("Read labels and gold", gather_evidence, job)
    outcomes = analyse(evidence, runner.submit)
    errors = {
        name: f"{type(outcome).__name__}: {outcome}"
        for name, outcome in outcomes.items()
        if isinstance(outcome, BaseException)
    }
    done = {name: outcome for name, outcome in outcomes.items() if name not in errors}
    return runner.call("Write the report", publish, job, evidence, done, errors)
