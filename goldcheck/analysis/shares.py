"""The shares of each variable: the model's own, corrected, by group, and simulated over λ."""

from dataclasses import replace
from typing import Any

import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.stats import (
    Correction,
    GroupShares,
    ShareGrid,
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


def weighting(strata: "pd.Series[int]", sampled: pd.Index) -> dict[str, Any]:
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
                **weighting(parsed["stratum"], gold.index),
            )
    return results


def naive_shares(evidence: Evidence) -> dict[str, pd.DataFrame]:
    shares = {}
    for name, labels in evidence.progress.labels[evidence.progress.units["in_corpus"]].items():
        counts = labels.value_counts(sort=False)
        if counts.sum():
            table = counts.rename_axis("category").reset_index(name="n").astype({"category": "str"})
            shares[str(name)] = table.assign(share_naive=table["n"] / counts.sum())
    return shares
