"""The analyses. Each but the scale's gives a result for every variable that allows one."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.scale import ScaleAnalysis, analyse_scale
from goldcheck.stats import (
    Comparison,
    Correction,
    GroupShares,
    ShareGrid,
    compare_labellers,
    gold_correct,
    gold_correct_by,
    plain,
    share_lambda_grid,
)


def _coded(evidence: Evidence, name: str) -> pd.DataFrame:
    """An excluded unit counts as unparsed, so the whole-corpus shares cover it too."""
    coded = pd.DataFrame(
        {"label": evidence.progress.labels[name], "stratum": evidence.strata[name]}
    )
    return coded[evidence.progress.units["in_corpus"]].rename_axis("id")


def _audit(evidence: Evidence, name: str) -> "pd.Series[str]":
    """The gold labels of the random sample, or none if the model labelled none of its units."""
    gold = evidence.gold[name].dropna().rename("label").rename_axis("id")
    gold = gold[evidence.strata[name][gold.index].notna()]
    return gold if evidence.progress.labels[name][gold.index].notna().any() else gold[:0]


def _design(strata: "pd.Series[int]", sampled: pd.Index) -> dict[str, Any]:
    """The arguments that weight a sample. None for one that is not random."""
    if strata[sampled].isna().any():
        return {}
    return {"strata": strata[sampled], "sizes": strata.value_counts().to_dict()}


def correct_shares(evidence: Evidence) -> dict[str, Correction]:
    details = plain(evidence.gold_details)
    return {
        name: replace(
            gold_correct(
                _coded(evidence, name).reset_index(),
                gold.reset_index(),
                estimator=evidence.estimator,
                categories=list(variable.categories),
            ),
            n_gold_unmatched=details["n_unmatched"],
            protocol_hash=evidence.protocol_hash,
            protocol_label=evidence.protocol_label,
            link_by=details["link_by"],
            sealed=True,
        )
        for name, variable in evidence.codebook.variables.items()
        if len(gold := _audit(evidence, name))
    }


def correct_groups(evidence: Evidence) -> dict[str, dict[str, GroupShares]]:
    """Without an audit, the groups get the model's own shares."""
    return {
        name: {
            grouping.name: replace(
                gold_correct_by(
                    _coded(evidence, name)
                    .assign(group=evidence.groups[grouping.name])
                    .reset_index(),
                    _audit(evidence, name).reset_index(),
                    "group",
                    ordered=grouping.period is not None,
                    estimator=evidence.estimator,
                    categories=list(variable.categories),
                ),
                by=grouping.name,
            )
            for grouping in evidence.by
        }
        for name, variable in evidence.codebook.variables.items()
        if evidence.progress.labels[name].notna().any()
    }


def compare(evidence: Evidence) -> dict[str, Comparison]:
    results = {}
    units, baseline_variable = (
        evidence.progress.units,
        evidence.baseline_details and evidence.baseline_details.variable,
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
            **_design(evidence.strata[name], scored),
        )
        if lost.any():
            excluded = units.loc[gold.index[lost]].sort_values("position")
            reasons = {str(k): int(n) for k, n in excluded["reason"].value_counts().items()}
            result = result.partial(excluded["key"], reasons, evidence.stopped)
        results[name] = result
    return results


def simulate_over_lambda(evidence: Evidence) -> dict[str, ShareGrid]:
    results = {}
    for name, variable in evidence.codebook.variables.items():
        parsed = _coded(evidence, name).dropna()
        gold = _audit(evidence, name)
        if len(gold := gold[gold.index.isin(parsed.index)]):
            results[name] = share_lambda_grid(
                gold,
                parsed["label"][gold.index],
                len(parsed),
                categories=list(variable.categories),
                seed=evidence.seed,
                **_design(parsed["stratum"], gold.index),
            )
    return results


ANALYSES: dict[str, Callable[[Evidence], Any]] = {
    "correction": correct_shares,
    "comparison": compare,
    "lambda_grid": simulate_over_lambda,
    "groups": correct_groups,
    "calibration": analyse_scale,
}


def wanted_analyses(evidence: Evidence) -> list[str]:
    asked_for = {"groups": evidence.by, "calibration": evidence.scale}
    return [name for name in ANALYSES if asked_for.get(name, True)]


def published_numbers(evidence: Evidence, analyses: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the results that the evidence alone decides."""
    scale = analyses.get("calibration", ScaleAnalysis())
    return {
        "shares": _naive_shares(evidence),
        **{name: analyses.get(name, {}) for name in ("correction", "groups", "comparison")},
        "lambda_grid": analyses.get("lambda_grid", {})
        | ({"scale": scale.grid} if scale.grid else {}),
        "calibration": scale.calibration,
    }


def _naive_shares(evidence: Evidence) -> dict[str, pd.DataFrame]:
    shares = {}
    for name, labels in evidence.progress.labels[evidence.progress.units["in_corpus"]].items():
        counts = labels.value_counts(sort=False)
        if counts.sum():
            table = counts.rename_axis("category").reset_index(name="n").astype({"category": "str"})
            shares[str(name)] = table.assign(share_naive=table["n"] / counts.sum())
    return shares
