"""Choosing the units of an audit. A unit's lot depends on the seed and its key alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from goldcheck.auditing.versions import splits_by_lot
from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study

TEST_UNITS_PER_LABEL = 10


@dataclass(frozen=True)
class Sample:
    drawn: pd.Index
    test_rate: float  # at 1, every unit is drawn and is for the test split


def lots(study: Study, keys: "pd.Series[str]") -> "pd.Series[float]":
    return pd.Series(draw(study.seed, "audit", keys.tolist()), keys.index, float)


def of_size(study: Study, units: pd.DataFrame, n: int, fewest_test: int = 0) -> Sample:
    """The `n` lowest lots, and as many more as it takes to hold `fewest_test` test units."""
    order = lots(study, units["key"]).sort_values().index
    if fewest_test:
        # Far more than enough, without drawing a split for the whole corpus.
        first = units.loc[order[: int(50 * fewest_test / study.gold.test_share)]]
        is_test = first["split"].fillna(splits_by_lot(study, first["key"])) == "test"
        if len(first) == len(units) and is_test.sum() < fewest_test:
            return Sample(order, 1)
        n = max(n, int(np.searchsorted(is_test.cumsum(), fewest_test)) + 1)
    drawn = order[:n]
    return Sample(drawn, study.gold.test_share * len(drawn) / len(units))


def at_rate(study: Study, units: pd.DataFrame, test_rate: float) -> Sample:
    """Each unit by its own lot, so that any number of arrivals add up to one random sample."""
    if test_rate >= 1:
        return Sample(units.index, 1)
    test_rate = min(test_rate, study.gold.test_share)
    return Sample(
        units.index[lots(study, units["key"]) * study.gold.test_share < test_rate], test_rate
    )
