"""The shares of each variable: the model's own, corrected, by group, and simulated over λ."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from goldcheck.analysis.analyses import Analysis
from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.withholding import LOPSIDED, is_lopsided, why_withheld
from goldcheck.stats import (
    Correction,
    GroupShares,
    ShareGrid,
)
from goldcheck.stats.result import counted
from goldcheck.stats.shares.correction import correct_sample
from goldcheck.stats.shares.groups import correct_sample_by
from goldcheck.stats.shares.lambda_grid import sample_lambda_grid
from goldcheck.stats.survey.sample import Sample

OFTEN = 20


def _audited(evidence: Evidence) -> Iterator[tuple[str, Sample]]:
    """The variables for which the model labelled an audited unit. Excluded units are unparsed."""
    for name in evidence.codebook.variables:
        sample = evidence.sample(name)
        if sample.answered[sample.audited].any() and not why_withheld(evidence, name):
            yield name, sample


def correct_shares(evidence: Evidence) -> dict[str, Correction]:
    if not (details := evidence.gold_details):
        return {}
    return {
        name: replace(
            correct_sample(
                sample,
                evidence.assisted(name),
                estimator=evidence.estimator,
                family=len(evidence.gold.columns),
            ),
            n_gold_unmatched=details.n_unmatched,
            protocol_hash=evidence.protocol_hash,
            protocol_label=evidence.protocol_label,
            link_by=details.link_by,
            sealed=True,
        )
        for name, sample in _audited(evidence)
    }


def correct_groups(evidence: Evidence) -> dict[str, dict[str, GroupShares]]:
    """Without an audit, the groups get the model's own shares."""
    groups, audited = (
        evidence.groups[evidence.progress.units["in_corpus"]],
        {name: evidence.assisted(name) or sample for name, sample in _audited(evidence)},
    )
    return {
        name: {
            by.name: correct_sample_by(
                audited.get(name) or evidence.sample(name, groups.index[:0]),
                groups[by.name],
                by.name,
                ordered=by.period is not None,
                estimator=evidence.estimator,
                inference=evidence.inference,
                family=len(audited) * len(evidence.by),
            )
            for by in evidence.by
        }
        for name in evidence.codebook.variables
        if name in audited
        or (evidence.progress.labels[name].notna().any() and not is_lopsided(evidence))
    }


def simulate_over_lambda(evidence: Evidence) -> dict[str, ShareGrid]:
    return {name: sample_lambda_grid(s, seed=evidence.seed) for name, s in _audited(evidence)}


def naive_shares(evidence: Evidence) -> dict[str, pd.DataFrame]:
    if is_lopsided(evidence):
        return {}
    shares = {}
    for name, labels in evidence.progress.labels[evidence.progress.units["in_corpus"]].items():
        counts = labels.value_counts(sort=False)
        if counts.sum():
            table = counts.rename_axis("category").reset_index(name="n").astype({"category": "str"})
            shares[str(name)] = table.assign(share_naive=table["n"] / counts.sum())
    return shares


def _warnings(evidence: Evidence, corrections: dict[str, Correction]) -> Iterator[str]:
    gold = evidence.gold_details
    if lopsided := is_lopsided(evidence) and not corrections:
        yield f"The shares are withheld: {LOPSIDED}"
    for name in evidence.codebook.variables:
        if (why := why_withheld(evidence, name)) and not (lopsided and why == LOPSIDED):
            yield f"The corrected shares of {name} are withheld: {why}"
    for name, correction in corrections.items():
        if correction.implausible:
            yield (
                f"The audit of {name} does not look like a random sample: its model labels are "
                "unlike those of the corpus. If it is not one, the corrected shares are wrong."
            )
        yield from _never_chosen(evidence, name)
        if gold and correction.n_unaudited > gold.n_split_by_hand + gold.n_coded_early:
            yield (
                f"The corrected shares of {name} are not those of the whole corpus: no audit "
                f"speaks for {counted(correction.n_unaudited, 'unit')} yet. `goldcheck audit draw` "
                "writes the sheet for them, and `goldcheck audit add` takes it back."
            )


def _never_chosen(evidence: Evidence, name: str) -> Iterator[str]:
    """The one sign of a category that the coders lacked, where nothing recorded what they had."""
    gold = evidence.gold[name].dropna()
    given = evidence.progress.labels[name][gold.index].value_counts()
    for category, n in given[(given >= OFTEN) & ~given.index.isin(gold)].items():
        yield (
            f"The model gives “{category}” to {n:,} audited units of {name}, and no coder chose "
            "it. If it was not on their sheet, have the same units labelled again."
        )


def _left_out(evidence: Evidence, corrections: dict[str, Correction]) -> Iterator[str]:
    if is_lopsided(evidence) and not corrections:
        return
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
                and not why_withheld(evidence, str(name))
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
