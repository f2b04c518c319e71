"""A run, or the trials of `tune`, inside a Prefect flow: each step is a task."""

from collections.abc import Callable, Mapping
from typing import Any

from prefect import State
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.annotations import quote

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.results import Results
from goldcheck.coding.job import Job
from goldcheck.flows.coding import CANCELLED, Watch, code_here
from goldcheck.flows.dag import run_steps
from goldcheck.flows.shards import code_on_workers
from goldcheck.tasks import as_task
from goldcheck.tasks.artifacts import show_results
from goldcheck.tuning.ranking import Tuning, rank_trials
from goldcheck.tuning.trials import Trials

LAST_TASKS = SHOW_RESULTS, RANK_PROTOCOLS = "Show the results", "Rank the protocols"


class AsTasks:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._upstream: list[Any] = []  # the tasks that the next step follows in the UI's graph

    def code(self, job: Job) -> None:
        if job.work and job.study.workers:
            code_on_workers(job, job.work, job.study.workers, self._watch)
        elif job.work:
            self._upstream = code_here(job.work, self._watch)[-1:]
        self._watch(None)

    def call(self, title: str, step: Callable[..., Any], *arguments: Any) -> Any:
        return as_task(title, step)(*map(quote, arguments), wait_for=self._upstream)

    def submit(self, analyses: Mapping[str, Analysis[Any]], evidence: Evidence) -> dict[str, Any]:
        futures = {n: as_task(a.title, a.run).submit(quote(evidence)) for n, a in analyses.items()}
        outcomes = {name: future.result(raise_on_failure=False) for name, future in futures.items()}
        self._upstream = [futures[n] for n in futures if not isinstance(outcomes[n], BaseException)]
        return outcomes


def run_job(job: Job, watch: Watch) -> tuple[Results, State[Any]]:
    results = run_steps(job, AsTasks(watch))
    as_task(SHOW_RESULTS, show_results)(quote(results), return_state=True)
    return results, _final_state(results)


def run_trials(trials: Trials, watch: Watch) -> tuple[Tuning, State[Any]]:
    """A run's coding stage for each protocol in turn, then the ranking."""
    runner = AsTasks(watch)
    tuning: Tuning = runner.call(RANK_PROTOCOLS, rank_trials, trials, [*trials.run(runner.code)])
    complete = tuning.status == "complete"
    return tuning, Completed() if complete else Failed(name=tuning.status.title())


def _final_state(results: Results) -> State[Any]:
    """Anything short of complete is a failure to Prefect, so that its automations can alert."""
    run = results.run
    counts = f"{run.answered:,} answered, {run.no_answer:,} no answer, {run.excluded:,} excluded"
    if run.status == "complete":
        return Completed(message=counts)
    if run.stop_message == CANCELLED:
        return Cancelled(message=counts)
    # Reasons only: a provider's message can quote the corpus.
    reasons = dict.fromkeys(filter(None, [run.stopped, *run.failures]))
    causes = ", ".join([*reasons, *(f"{name} failed" for name in results.errors)])
    return Failed(name=run.status.title(), message=f"{counts} ({causes})")
