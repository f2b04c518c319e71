"""What a run would send, what that costs, and whether the user must agree first."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.inputs import Inputs
from goldcheck.coding.selection import Rerun, sending_order, unsent_reason
from goldcheck.corpus.progress import load_progress
from goldcheck.db import labels as label_store
from goldcheck.db import runs
from goldcheck.db.database import Row
from goldcheck.db.units import list_ingests
from goldcheck.errors import InputError, NotConfirmedError
from goldcheck.labellers.providers.keys import read_key
from goldcheck.labellers.providers.prices import Estimate, estimate_cost, find_pricer
from goldcheck.study.settings import Study

BYTES_PER_WORD = 7
FEW_EDITS = 20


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
    if len(chosen) and kind in runs.WHOLE_CORPUS:
        cause = _recoding_cause(connection, whole, locked) or _remasking(
            connection, locked, chosen, len(progress.units)
        )
        if cause and rerun:
            raise InputError(f"{cause} Use `goldcheck run` to code them again.")
        question = (
            f"This resends {estimate}." if rerun else cause and f"{cause} This codes {estimate}."
        )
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


def _recoding_cause(
    connection: Connection, history: list[Row], locked: runs.LockedProtocol
) -> str | None:
    """Why a corpus that was coded would be coded again, if nobody has agreed to that."""
    for run in reversed(history):
        if run["protocol_id"] == locked.id:
            paid = locked.protocol.source == "AI-generated"
            return _rewording(connection, history[-1]) if paid else None
        if label_store.has_scorable(connection, run["protocol_id"]):
            replaced = runs.get_protocol(connection, run["protocol_id"])
            return (
                f"The protocol has changed from {replaced.label} to {locked.label}, and labels of "
                "two protocols never mix."
            )
    return None


def _is_much(n_edited: int, n_units: int) -> bool:
    return n_edited > max(n_units / 10, FEW_EDITS)


def _rewording(connection: Connection, last: Row) -> str | None:
    before, *since = (i for i in list_ingests(connection) if i["id"] >= last["ingest_id"])
    if since and since[-1]["text_column"] != before["text_column"]:
        return "[corpus] text names another column than in the last run, so the texts are new."
    edited = sum(ingest["n_edited"] for ingest in since)
    if _is_much(edited, before["n_units"]):
        return f"{edited:,} texts have been edited since the last run."
    return None


def _remasking(
    connection: Connection, locked: runs.LockedProtocol, chosen: pd.DataFrame, n_units: int
) -> str | None:
    """A masked column is part of a unit's input, so a change in it recodes the unit."""
    mask = locked.protocol.mask
    if not (mask and mask.columns and _is_much(len(chosen), n_units)):
        return None
    again = int(chosen.index.isin(label_store.scorable_units(connection, locked.id)).sum())
    if not _is_much(again, n_units):
        return None
    return f"{again:,} coded units have changed in their text or in {', '.join(mask.columns)}."
