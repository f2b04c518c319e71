"""What a run would send, what that costs, and whether the user must agree first."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.inputs import Inputs
from goldcheck.coding.objections import objections
from goldcheck.coding.selection import Rerun, sending_order, unsent_reason
from goldcheck.corpus.progress import load_progress
from goldcheck.db import runs
from goldcheck.errors import InputError, NotConfirmedError
from goldcheck.labellers.providers.keys import read_key
from goldcheck.labellers.providers.prices import Estimate, estimate_cost, find_pricer
from goldcheck.study.settings import Study

BYTES_PER_WORD = 7


@dataclass(frozen=True)
class Plan:
    inputs: Inputs
    kind: str
    locked: runs.LockedProtocol
    pending: pd.DataFrame
    estimate: Estimate
    last_stop: str | None
    question: str | None  # what the user must agree to

    def check(self, confirm: Callable[[str], bool] = lambda question: False) -> None:
        study = self.inputs.study
        if len(self.pending) and not study.workers:  # workers read their own
            read_key(study.model, self.locked.protocol)
        if self.question and not confirm(self.question):
            raise NotConfirmedError(
                f"{self.question} Nothing was sent. A run with `--yes` agrees to it."
            )


def plan_run(
    connection: Connection, inputs: Inputs, kind: str, rerun: Rerun | None = None, repeat: int = 0
) -> Plan:
    study, history, whole = inputs.study, runs.list_runs(connection), runs.corpus_runs(connection)
    locked = runs.lock_protocol(connection, study, repeat)
    if rerun and runs.last_corpus_run(connection, study)["protocol_id"] != locked.id:
        raise InputError(
            f"{study.path}: the protocol has changed since the last run, so there is nothing to "
            "rerun. Restore it, or use `goldcheck run` to code the corpus under the new one."
        )
    last = next((run for run in reversed(history) if run["protocol_id"] == locked.id), {})
    unsent = unsent_reason(whole[-1] if rerun else last)
    progress = load_progress(connection, locked, inputs.units, unsent)
    chosen = progress.units[rerun.select(progress, whole) if rerun else progress.unfinished]
    estimate = _estimate(study, locked, chosen)
    question = None
    if kind in runs.WHOLE_CORPUS:
        doubts = list(objections(connection, inputs, locked, progress, chosen))
        if doubts and rerun:
            raise InputError(" ".join([*doubts, "If that is meant, use `goldcheck run`."]))
        if len(chosen) and (doubts or rerun):
            doubts.append(f"This {'resends' if rerun else 'codes'} {estimate}.")
        question = " ".join(doubts) or None
    pending = sending_order(study, progress, chosen, history)
    return Plan(inputs, kind, locked, pending, estimate, last.get("stopped"), question)


def _estimate(study: Study, locked: runs.LockedProtocol, units: pd.DataFrame) -> Estimate:
    protocol = locked.protocol
    pricer = find_pricer(protocol, study.model.price) if len(units) else None
    if len(units) and study.model.max_cost and pricer is None:
        raise InputError(
            f"{study.path}: [model] max_cost needs this model's price, which is unknown. "
            "Add price = { input = …, output = … }, in US dollars for a million tokens."
        )
    sizes = units["n_bytes"].clip(upper=protocol.max_words and protocol.max_words * BYTES_PER_WORD)
    return estimate_cost(protocol, pricer, len(units), int(sizes.sum()))
