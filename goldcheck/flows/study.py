"""The DAG of a run: coding, three analyses side by side, then the report."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import State
from prefect.futures import PrefectFuture
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from goldcheck.pipeline.coder import Coder, Tally, chunks_of, open_coder
from goldcheck.pipeline.job import Job
from goldcheck.pipeline.results import Results
from goldcheck.tasks import steps

CHUNKS_AT_A_TIME = 4  # the next is ready to send while the last waits for its slowest replies
Watch = Callable[[Tally | None], None]


def run_job(job: Job, watch: Watch) -> Results:
    coding = code_pending(job, watch) if len(job.pending) else []
    watch(None)
    evidence = steps.read_evidence(quote(job), wait_for=coding[-1:])
    futures = {name: task.submit(quote(evidence)) for name, task in steps.analyses.items()}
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
    return results


def code_pending(job: Job, watch: Watch) -> list[PrefectFuture[Any]]:
    futures: list[PrefectFuture[Any]] = []
    slots = threading.Semaphore(CHUNKS_AT_A_TIME)
    with open_coder(job) as coder, _stop_on_signals(coder):
        watch(coder.tally)
        for chunk in chunks_of(job):
            slots.acquire()
            if coder.stopped:
                break
            futures.append(steps.code_batches.submit(quote(coder), quote(chunk)))
            futures[-1].add_done_callback(lambda _: slots.release())
        for future in futures:
            future.result()
    return futures


def final_state(results: Results) -> State[Any]:
    """Anything short of complete is a failure to Prefect, so that its automations can alert."""
    run = results.run
    counts = f"{run.answered:,} answered, {run.no_answer:,} no answer, {run.excluded:,} excluded"
    if run.status == "complete":
        return Completed(message=counts)
    # Reasons only: a provider's message can quote the corpus.
    causes = ", ".join([*run.failures, *(f"{name} failed" for name in results.errors)])
    return Failed(name=run.status.title(), message=f"{counts} ({causes})")


@contextmanager
def _stop_on_signals(coder: Coder) -> Iterator[None]:
    """Ctrl-C and Prefect's Cancel (SIGTERM) wind the sending down, and lose no reply."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    messages = {signal.SIGINT: "Stopped with Ctrl-C.", signal.SIGTERM: "Cancelled."}
    before = {
        number: signal.signal(number, lambda n, _: coder.interrupt(messages[signal.Signals(n)]))
        for number in messages
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
