"""The DAG of a run: coding, the analyses side by side, then the report."""

from typing import Any

from prefect import State
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.annotations import quote

from goldcheck.analysis.analyses import wanted_analyses
from goldcheck.analysis.results import Results
from goldcheck.coding.job import Job
from goldcheck.flows.coding import CANCELLED, Watch, code_here
from goldcheck.tasks import steps


def code(job: Job, watch: Watch) -> list[Any]:
    """Returns the tasks that the analyses follow."""
    if job.pending.empty:
        return []
    if job.study.workers is None:
        return code_here(job, watch)
    from goldcheck.flows.shards import code_on_workers

    code_on_workers(job, job.study.workers, watch)
    return []


def run_job(job: Job, watch: Watch) -> Results:
    coding = code(job, watch)
    watch(None)
    evidence = steps.read_evidence(quote(job), wait_for=coding[-1:])
    wanted = wanted_analyses(evidence)
    futures = {name: steps.analyses[name].submit(quote(evidence)) for name in wanted}
    outcomes = {name: future.result(raise_on_failure=False) for name, future in futures.items()}
    errors = {
        name: f"{type(outcome).__name__}: {outcome}"
        for name, outcome in outcomes.items()
        if isinstance(outcome, BaseException)
    }
    analyses = {name: outcome for name, outcome in outcomes.items() if name not in errors}
    results: Results = steps.write_report(
        quote(job),
        quote(evidence),
        quote(analyses),
        errors,
        wait_for=[futures[name] for name in analyses],
    )
    steps.show_in_ui(quote(results), return_state=True)
    return results


def final_state(results: Results) -> State[Any]:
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
