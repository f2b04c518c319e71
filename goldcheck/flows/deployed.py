"""The flows that Prefect starts by itself: on a schedule, or from its UI."""

import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import State, flow, get_client
from prefect.exceptions import CancelledRun, FailedRun
from prefect.runtime import flow_run
from prefect.states import Cancelled, Failed

from goldcheck.coding.job import start_job
from goldcheck.coding.selection import Rerun
from goldcheck.errors import AlreadyRunningError, GoldcheckError, InputError
from goldcheck.flows.coding import unwatched
from goldcheck.flows.outage import failing_fast
from goldcheck.flows.study import run_job
from goldcheck.printing import printable
from goldcheck.study.loading import load_study

FROM_FIRST_QUOTE = re.compile(r"""(?<!\w)['"].*""", re.DOTALL)


@flow(name="goldcheck-run", persist_result=False)
def run(study: str) -> State[Any]:
    """Code what is new, analyse and report. Never recodes a corpus under a changed protocol."""
    return _unattended(study, lambda _: False, None)


@flow(name="goldcheck-rerun", persist_result=False)
def rerun(
    study: str, run: int | None = None, batch: int | None = None, reason: str | None = None
) -> State[Any]:
    """Resend the excluded units, or those of one run, batch or reason, and analyse again."""
    return _unattended(study, lambda _: True, Rerun(run, batch, reason))


def _unattended(file: str, confirm: Callable[[str], bool], rerun: Rerun | None) -> State[Any]:
    logging.getLogger("prefect.flow_runs").addFilter(_is_no_echo_of_our_state)
    try:
        study = load_study(Path(file))
        _rename(f"{study.name}: starting")
        with failing_fast(), start_job(study, confirm, rerun) as job:
            _rename(job.title)
            return run_job(job, unwatched)[1]
    except AlreadyRunningError as error:
        return Cancelled(name="Skipped", message=str(error))
    except GoldcheckError as error:
        message = str(error)
        print(f"Error: {printable(message)}", file=sys.stderr)
        if isinstance(error, InputError):  # what it quotes may come from the corpus
            message = FROM_FIRST_QUOTE.sub("… `goldcheck run --dry-run` shows the rest.", message)
        return Failed(message=message)


def _is_no_echo_of_our_state(record: logging.LogRecord) -> bool:
    """Prefect logs a traceback for a flow that returns a failed state, as if it had crashed."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun | CancelledRun))


def _rename(name: str) -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=name)
