"""Coding the dev split under several protocols. Nothing here can read a test label."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.gate import dev_labels
from goldcheck.auditing.inputs import Inputs, ingesting
from goldcheck.coding.job import Job, begin
from goldcheck.coding.plan import Plan, plan_run
from goldcheck.coding.selection import Pilot
from goldcheck.coding.summary import RunSummary, close_run
from goldcheck.corpus.progress import Progress
from goldcheck.db.calls import cost_per_unit
from goldcheck.errors import InputError
from goldcheck.labellers.outcomes import Reason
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
    inputs: Inputs  # with the dev units alone
    candidates: Sequence[Candidate]
    gold: pd.DataFrame = field(repr=False)

    def plan(self, connection: Connection, candidate: Candidate) -> Plan:
        inputs = replace(self.inputs, study=candidate.study)
        return plan_run(connection, inputs, "tune", repeat=candidate.repeat)

    def run(self, code: Callable[[Job], object]) -> Iterator[Trial]:
        """Each protocol in turn, until the user stops one."""
        for candidate in self.candidates:
            with self.inputs.db.write() as connection:
                job = begin(connection, self.plan(connection, candidate))
            code(job)
            with job.db.write() as connection:
                progress = job.progress(connection)
                run = close_run(connection, job, progress)
                cost = cost_per_unit(connection, job.locked.id)
            yield Trial(candidate.name, job.locked.hash, run, cost, progress)
            if run.stopped == Reason.STOPPED:
                return


@contextmanager
def start_trials(
    study: Study, candidates: Sequence[Candidate], pilot: Pilot | None, *, preview: bool = False
) -> Iterator[tuple[Trials, list[Plan]]]:
    """Every protocol and key is checked before the first request."""
    with ingesting(study, preview=preview) as (connection, inputs):
        gold = dev_labels(connection, study.codebook, inputs.gold_version_id)
        if gold.empty:
            raise InputError(
                f"{study.path} has no dev labels to tune on. Label a sheet from "
                "`goldcheck audit draw`, with [gold] test_share below 1."
            )
        units = inputs.units.loc[gold.index]
        units = pilot.choose(study, units) if pilot else units
        gold = gold.loc[units.index]
        trials = Trials(replace(inputs, units=units), candidates, gold)
        plans = [trials.plan(connection, candidate) for candidate in candidates]
        if not preview:
            for plan in plans:
                plan.check()
            connection.commit()
        yield trials, plans
