"""The shares of each variable: the model's own, corrected, by group, and simulated over λ."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.stats import (
    Correction,
    GroupShares,
    ShareGrid,
    gold_correct,
    gold_correct_by,
    share_lambda_grid,
)
from goldcheck.stats.result import counted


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
    if not (details := evidence.gold_details):
        return {}
    return {
        name: replace(
            gold_correct(
                _coded(evidence, name).reset_index(),
                gold.reset_index(),
                estimator=evidence.estimator,
                categories=list(variable.categories),
            ),
            n_gold_unmatched=details.n_unmatched,
            protocol_hash=evidence.protocol_hash,
            protocol_label=evidence.protocol_label,
            link_by=details.link_by,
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


def _warnings(evidence: Evidence, corrections: dict[str, Correction]) -> Iterator[str]:
    gold = evidence.gold_details
    for name, correction in corrections.items():
        if correction.implausible:
            yield (
                f"The audit of {name} does not look like a random sample: its model labels are "
                "unlike those of the corpus. If it is not one, the corrected shares are wrong."
            )
        if gold and correction.n_unaudited > gold.n_split_by_hand + gold.n_coded_early:
            yield (
                f"The corrected shares of {name} are not those of the whole corpus: no audit "
                f"speaks for {counted(correction.n_unaudited, 'unit')} yet. `goldcheck audit draw` "
                "writes the sheet for them, and `goldcheck audit add` takes it back."
            )


def _left_out(evidence: Evidence, corrections: dict[str, Correction]) -> Iterator[str]:
    if evidence.gold_details is None:
        yield (
            "There are no gold labels, so the shares are the model's own and may be biased. "
            "Correction, comparison and the λ grid are left out. `goldcheck audit draw` writes a "
            "sheet to label."
        )
    elif evidence.gold_details.sample == "random":
        for name, gold in evidence.gold.items():
            # Where no test unit is scorable, the comparison says so.
            if (
                name not in corrections
                and not evidence.progress.excluded[gold.dropna().index].all()
            ):
                yield (
                    f"The model labelled no audited unit for {name}, so its shares are not "
                    "corrected."
                )
    elif len(evidence.gold):
        yield (
            "The gold labels are not a random sample of this corpus, so the shares are the "
            "model's own. Correction and the λ grid are left out."
        )


CORRECTION = Analysis("Correct the shares", correct_shares, warnings=_warnings, left_out=_left_out)
GROUPS = Analysis("Correct the shares of groups", correct_groups, wanted=lambda e: bool(e.by))
LAMBDA_GRID = Analysis("Simulate over λ", simulate_over_lambda)
