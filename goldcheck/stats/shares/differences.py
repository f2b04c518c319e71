"""The differences between the corrected shares of groups."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Literal

import numpy as np
import pandas as pd

from goldcheck.stats.inputs import ROUNDING, Floats, Ints
from goldcheck.stats.shares.estimators import Estimator, Estimators, Shares, n_findings
from goldcheck.stats.survey.intervals import bonferroni, critical_value, wilson_margins

Inference = Literal["population", "corpus"]

ABOUT: dict[Inference, str] = {
    "population": "in the population that the corpus comes from",
    "corpus": "in this corpus alone",
}
_ALL_PAIRS_UP_TO = 6


def compared_pairs(known: list[int], blank: int, sizes: Ints, ordered: bool) -> Ints:
    """Rows of (versus, group)."""
    if ordered:
        periods = [i for i in known if i != blank]
        pairs = list(pairwise(periods))
        if len(periods) > 2:  # neighbours alone miss a slow trend
            pairs.append((periods[0], periods[-1]))
    elif len(known) <= _ALL_PAIRS_UP_TO:
        pairs = list(combinations(known, 2))
    else:
        largest = known[int(sizes[known].argmax())]
        pairs = [(largest, i) for i in known if i != largest]
    return np.array(pairs, np.int64).reshape(-1, 2)


def differences(
    groups: Mapping[int, Estimators],
    pairs: Ints,
    names: list[str],
    categories: list[str],
    *,
    estimator: Estimator,
    inference: Inference,
    family: int,
) -> pd.DataFrame:
    """A row for each category and pair. `family` such tables are read together."""
    found = np.zeros((4, len(categories), len(pairs)))
    n_tests = family * len(pairs) * n_findings(len(categories))
    for place, pair in enumerate(pairs):
        sides = [groups[i] for i in pair]
        difference, low, high = _mover(*(_shares(side, estimator, inference) for side in sides))
        if (clear := _excludes_zero(low, high)).any():
            strict = (replace(side, conf=bonferroni(side.conf, n_tests)) for side in sides)
            clear &= _excludes_zero(
                *_mover(*(_shares(s, estimator, inference) for s in strict))[1:]
            )
        found[:, :, place] = difference, low, high, clear
    columns = zip(("difference", "ci_lo", "ci_hi", "clear"), found.reshape(4, -1), strict=True)
    return pd.DataFrame(
        {
            "category": np.repeat(categories, len(pairs)),
            "group": [names[i] for i in pairs[:, 1]] * len(categories),
            "versus": [names[i] for i in pairs[:, 0]] * len(categories),
            **dict(columns),
        }
    ).astype({"clear": bool})


def _shares(group: Estimators, estimator: Estimator, inference: Inference) -> Shares:
    """For a population, the group's units are a sample too, whose margins join the audit's."""
    shares = group.shares(estimator)
    if inference == "corpus":
        return shares
    share, size = shares.share_corrected, group.pairs.design.sizes.sum()
    below, above = wilson_margins(share.clip(0, 1), size, critical_value(group.conf))
    return shares._replace(
        ci_lo=share - np.hypot(share - shares.ci_lo, below),
        ci_hi=share + np.hypot(shares.ci_hi - share, above),
    )


def _mover(versus: Shares, group: Shares) -> tuple[Floats, Floats, Floats]:
    """A difference and its limits, from those of its two independent estimates."""
    difference = group.share_corrected - versus.share_corrected
    below = np.hypot(group.share_corrected - group.ci_lo, versus.ci_hi - versus.share_corrected)
    above = np.hypot(group.ci_hi - group.share_corrected, versus.share_corrected - versus.ci_lo)
    return difference, difference - below, difference + above


def _excludes_zero(low: Floats, high: Floats) -> np.ndarray:
    return (low > ROUNDING) | (high < -ROUNDING)
