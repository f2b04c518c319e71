"""`audit plan`: how many units to draw for intervals of a wanted width."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.gate import dev_labels
from goldcheck.auditing.inputs import Inputs, holding, ingesting
from goldcheck.auditing.sampling import splits_by_lot
from goldcheck.corpus.progress import load_progress
from goldcheck.db import ledger, runs
from goldcheck.errors import InputError
from goldcheck.stats import AuditPlan, Result, plan_audit
from goldcheck.stats.result import Block
from goldcheck.study.settings import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyPlan(Result):
    n_test: int
    n_draw: int  # with the dev units that come along
    n_needed: int  # for the width; more than `n_test` if the corpus cannot give as many
    variables: dict[str, AuditPlan]

    @property
    def table(self) -> pd.DataFrame:
        tables = {name: plan.table for name, plan in self.variables.items()}
        return pd.concat(tables, names=["variable"]).reset_index("variable").reset_index(drop=True)

    def _blocks(self) -> list[Block]:
        blocks = [b for name, p in self.variables.items() for b in (f"{name}:", *p._blocks())]
        if self.n_test < self.n_needed:
            blocks.append(
                f"This width is out of reach: it needs {self.n_needed:,} test labels, and the "
                "corpus gives fewer. Raise [gold] test_share before you draw, or widen --width."
            )
        return [*blocks, f"For {self.n_test:,} test labels, draw {self.n_draw:,} units in all."]


def plan_study_audit(study: Study, width: float, accuracy: float | None) -> StudyPlan:
    """From the stated accuracy, or else from the dev split. Stores only that those were read."""
    with ingesting(study, preview=True) as (connection, inputs):
        pilots = {} if accuracy is not None else _dev_pairs(connection, study, inputs)
    if pilots and study.gold.estimator == "assisted":
        with holding(study, create=False) as db, db.write() as connection:
            ledger.append(connection, "dev_read", None)
    units = inputs.units[inputs.units["in_corpus"] & ~inputs.units["withdrawn"]]
    plans = {
        name: plan_audit(
            width,
            n_corpus=len(units),
            accuracy=accuracy,
            categories=variable.measures,
            **pilots.get(name, {}),
        )
        for name, variable in study.codebook.variables.items()
    }
    units, share = units[~units["split_by_hand"]], study.gold.test_share
    n_test = n_needed = max(plan.n_test for plan in plans.values())
    n_draw = math.ceil(n_needed / share)
    if n_draw > len(units) / 2:  # else the corpus has test units to spare
        splits = units["split"].fillna(splits_by_lot(study, units["key"]))
        n_test = min(n_needed, int((splits == "test").sum()))
    if n_draw > len(units) or n_test < n_needed:
        n_draw = len(units)
    return StudyPlan(n_test=n_test, n_draw=n_draw, n_needed=n_needed, variables=plans)


def _dev_pairs(connection: Connection, study: Study, inputs: Inputs) -> dict[str, dict[str, Any]]:
    gold = dev_labels(connection, study.codebook, inputs.gold_version_id)
    locked = runs.lock_protocol(connection, study)
    progress = load_progress(connection, locked, inputs.units.loc[gold.index])
    gold = gold[~progress.excluded]
    if gold.notna().sum().min() == 0:
        raise InputError(
            "No dev unit has both a gold label and one from this protocol. Run `goldcheck tune` "
            "first, or state what you expect, such as `--accuracy 0.85`."
        )
    known = {name: gold[name].dropna() for name in study.codebook.variables}
    return {name: {"gold": g, "model": progress.labels[name][g.index]} for name, g in known.items()}
