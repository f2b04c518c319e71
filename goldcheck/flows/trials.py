"""The DAG of `tune`: a run's coding stage for each protocol in turn, then the ranking."""

from typing import Any

from prefect import State
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from goldcheck.flows.coding import Watch
from goldcheck.flows.study import code
from goldcheck.labellers.outcomes import Reason
from goldcheck.tasks import steps
from goldcheck.tuning.ranking import Tuning
from goldcheck.tuning.trials import Trials


def run_trials(trials: Trials, watch: Watch) -> tuple[Tuning, State[Any]]:
    done = []
    for candidate in trials.candidates:
        job = trials.start(candidate)
        code(job, watch)
        done.append(trials.finish(candidate, job))
        if done[-1].run.stopped == Reason.STOPPED:
            break
    watch(None)
    tuning: Tuning = steps.rank_protocols(quote(trials), quote(done))
    if tuning.status == "complete":
        return tuning, Completed()
    return tuning, Failed(name=tuning.status.title())
