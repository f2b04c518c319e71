"""The analyses. Each but the scale's gives a result for every variable that allows one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from goldcheck.pipeline.evidence import Evidence
from goldcheck.pipeline.scale import analyse_scale
from goldcheck.stats import (
    Comparison,
    Correction,
    ShareGrid,
    compare_labellers,
    gold_correct,
    share_lambda_grid,
)


def _audits(evidence: Evidence) -> Iterator[tuple[str, "pd.Series[str]", "pd.Series[str]"]]:
    """For each variable with a random audit: the frame's model labels, and the audit's gold."""
    in_frame = evidence.in_frame
    for name in evidence.codebook.variables:
        model, gold = evidence.progress.labels[name][in_frame], evidence.gold[name].dropna()
        gold = gold[in_frame[gold.index]]
        if model[gold.index].notna().any():
            yield name, model, gold


def correct_shares(evidence: Evidence) -> dict[str, Correction]:
    """An excluded unit counts as unparsed, so the whole-corpus shares cover it too."""
    details = evidence.gold_details or {}
    return {
        name: replace(
            gold_correct(
                model.rename("label").reset_index(),
                gold.rename("label").rename_axis("id").reset_index(),
                categories=list(evidence.codebook.variables[name].categories),
            ),
            n_unaudited=int(evidence.progress.units["in_corpus"].sum()) - len(model),
            n_gold_unmatched=details["n_unmatched"],
            protocol_hash=evidence.protocol_hash,
            protocol_label=evidence.protocol_label,
            link_by=details["link_by"],
            sealed=True,
        )
        for name, model, gold in _audits(evidence)
    }


def compare(evidence: Evidence) -> dict[str, Comparison]:
    results = {}
    units, baseline_variable = (
        evidence.progress.units,
        (evidence.baseline_details or {}).get("variable"),
    )
    for name, variable in evidence.codebook.variables.items():
        gold = evidence.gold[name].dropna()
        lost = evidence.progress.excluded[gold.index]
        scored = gold.index[~lost]
        if scored.empty:
            continue
        baseline = evidence.baseline if name == baseline_variable else None
        result = compare_labellers(
            gold[scored],
            evidence.progress.labels[name][scored],
            None if baseline is None else baseline[scored],
            seed=evidence.seed,
            residual=variable.residual,
            categories=list(variable.categories),
        )
        if lost.any():
            excluded = units.loc[gold.index[lost]].sort_values("position")
            reasons = {str(k): int(n) for k, n in excluded["reason"].value_counts().items()}
            result = result.partial(excluded["key"], reasons, evidence.stopped)
        results[name] = result
    return results


def simulate_over_lambda(evidence: Evidence) -> dict[str, ShareGrid]:
    results = {}
    for name, model, gold in _audits(evidence):
        paired = model[gold.index].dropna()
        results[name] = share_lambda_grid(
            gold[paired.index],
            paired,
            int(model.notna().sum()),
            categories=list(evidence.codebook.variables[name].categories),
            seed=evidence.seed,
        )
    return results


ANALYSES: dict[str, Callable[[Evidence], Any]] = {
    "correction": correct_shares,
    "comparison": compare,
    "lambda_grid": simulate_over_lambda,
    "calibration": analyse_scale,
}
