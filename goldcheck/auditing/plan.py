"""`audit plan`: how many units to draw for intervals of a wanted width."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.inputs import Inputs, read_files, store_inputs
from goldcheck.corpus.progress import load_progress
from goldcheck.db import runs
from goldcheck.db.access import previewing
from goldcheck.db.gold import dev_labels
from goldcheck.errors import InputError
from goldcheck.stats import AuditPlan, Result, plan_audit
from goldcheck.stats.result import Block
from goldcheck.study.settings import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyPlan(Result):
    n_test: int
    n_draw: int  # with the dev units that come along
    variables: dict[str, AuditPlan]

    @property
    def table(self) -> pd.DataFrame:
        tables = {name: plan.table for name, plan in self.variables.items()}
        return pd.concat(tables, names=["variable"]).reset_index("variable").reset_index(drop=True)

    def _blocks(self) -> list[Block]:
        blocks = [b for name, p in self.variables.items() for b in (f"{name}:", *p._blocks())]
        return [*blocks, f"For {self.n_test:,} test labels, draw {self.n_draw:,} units in all."]


def plan_study_audit(study: Study, width: float, accuracy: float | None) -> StudyPlan:
    """From the stated accuracy, or else from the dev split. Stores nothing."""
    files = read_files(study)
    with previewing(study) as connection:
        inputs = store_inputs(connection, study, files)
        pilots = {} if accuracy is not None else _dev_pairs(connection, study, inputs)
    n_corpus = len(files.corpus.units)
    plans = {
        name: plan_audit(
            width,
            n_corpus=n_corpus,
            accuracy=accuracy,
            categories=list(variable.categories),
            **pilots.get(name, {}),
        )
        for name, variable in study.codebook.variables.items()
    }
    n_test = max(plan.n_test for plan in plans.values())
    n_draw = min(math.ceil(n_test / study.gold.test_share), n_corpus)
    return StudyPlan(n_test=n_test, n_draw=n_draw, variables=plans)


def _dev_pairs(connection: Connection, study: Study, inputs: Inputs) -> dict[str, dict[str, Any]]:
    gold = dev_labels(connection, inputs.gold_version_id)
    locked = runs.lock_protocol(connection, study)
    progress = load_progress(connection, locked, inputs.units.loc[gold.index])
    gold = gold.reindex(columns=progress.labels.columns)[~progress.excluded]
    if gold.notna().sum().min() == 0:
        raise InputError(
            "No dev unit has both a gold label and one from this protocol. Run `goldcheck tune` "
            "first, or state what you expect, such as `--accuracy 0.85`."
        )
    known = {name: gold[name].dropna() for name in study.codebook.variables}
    return {name: {"gold": g, "model": progress.labels[name][g.index]} for name, g in known.items()}
