"""Coding the dev split under several protocols. Nothing here can read a test label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.gate import dev_labels
from goldcheck.auditing.inputs import Files, Inputs, read_files, store_inputs
from goldcheck.coding.job import Job, begin, check_key
from goldcheck.coding.plan import Plan, plan_run
from goldcheck.coding.selection import Pilot, unsent_reason
from goldcheck.coding.summary import RunSummary, close_run
from goldcheck.corpus.progress import Progress, load_progress
from goldcheck.db import runs
from goldcheck.db.access import holding, previewing
from goldcheck.db.calls import cost_per_unit
from goldcheck.db.database import Database
from goldcheck.errors import InputError
from goldcheck.labellers.providers.prices import Estimate
from goldcheck.study.settings import Study
from goldcheck.tuning.candidates import Candidate


@dataclass(frozen=True)
class Trial:
    name: str
    protocol: str
    run: RunSummary
    cost_per_unit: float | None
    progress: Progress = field(repr=False)


@dataclass(frozen=True)
class Trials:
    db: Database
    study: Study
    candidates: Sequence[Candidate]
    inputs: Inputs
    gold: pd.DataFrame = field(repr=False)

    def start(self, candidate: Candidate) -> Job:
        with self.db.write() as connection:
            plan = _plan(connection, candidate, self.inputs)
            return begin(self.db, connection, candidate.study, self.inputs, plan)

    def finish(self, candidate: Candidate, job: Job) -> Trial:
        with self.db.write() as connection:
            unsent = unsent_reason(runs.get_run(connection, job.run_id))
            progress = load_progress(connection, job.locked, job.units, unsent)
            run = close_run(connection, job, progress)
            cost = cost_per_unit(connection, job.locked.id)
        return Trial(candidate.name, job.locked.hash, run, cost, progress)


@contextmanager
def start_trials(
    study: Study, candidates: Sequence[Candidate], pilot: Pilot | None
) -> Iterator[Trials]:
    """Every protocol and key is checked before the first request."""
    files = read_files(study)
    with holding(study, create=True) as db:
        with db.write() as connection:
            inputs, gold = _dev_split(connection, study, files, pilot)
            for candidate in candidates:
                check_key(candidate.study, _plan(connection, candidate, inputs))
        del files
        yield Trials(db, study, candidates, inputs, gold)


def estimate_trials(
    study: Study, candidates: Sequence[Candidate], pilot: Pilot | None
) -> dict[str, Estimate]:
    files = read_files(study)
    with previewing(study) as connection:
        inputs, _ = _dev_split(connection, study, files, pilot)
        return {c.name: _plan(connection, c, inputs).estimate for c in candidates}


def _plan(connection: Connection, candidate: Candidate, inputs: Inputs) -> Plan:
    return plan_run(connection, candidate.study, inputs, "tune", repeat=candidate.repeat)


def _dev_split(
    connection: Connection, study: Study, files: Files, pilot: Pilot | None
) -> tuple[Inputs, pd.DataFrame]:
    inputs = store_inputs(connection, study, files)
    gold = dev_labels(connection, inputs.gold_version_id)
    if gold.empty:
        raise InputError(
            f"{study.path} has no dev labels to tune on. Label a sheet from "
            "`goldcheck audit draw`, with [gold] test_share below 1."
        )
    units = inputs.units.loc[gold.index]
    units = pilot.choose(study, units) if pilot else units
    return replace(inputs, units=units), gold.reindex(
        units.index, columns=list(study.codebook.variables)
    )
