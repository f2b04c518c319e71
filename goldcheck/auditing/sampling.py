"""Choosing an audit's units and their splits, by seeded random numbers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study

TEST_UNITS_PER_LABEL = 10


class Selection(NamedTuple):
    splits: "pd.Series[str]"  # of the drawn units
    test_chance: float | None  # of each unit; None where only the realised share tells it
    all_test: bool = False  # whatever the test share


def splits_by_lot(study: Study, keys: "pd.Series[str]") -> "pd.Series[str]":
    lots = np.array(draw(study.seed, "split", keys.tolist()))
    return pd.Series(np.where(lots < study.gold.test_share, "test", "dev"), keys.index, "str")


@dataclass(frozen=True)
class Lottery:
    """One audit's draw. A unit's lot depends on the seed, its key and the audit's rank alone."""

    study: Study
    rank: int  # among the audits that stand, so that cancelling and drawing again changes nothing

    def of_size(self, units: pd.DataFrame, n: int) -> Selection:
        """A simple random sample of the units that have not been drawn yet."""
        drawn = self._lots(units).nsmallest(n).index
        share = self.study.gold.test_share
        chance = share * (len(drawn) / len(units)) + float(units["test"].mean())
        is_small = share * len(drawn) < TEST_UNITS_PER_LABEL  # it may hold no test unit at all
        return Selection(self._splits(units, drawn), None if is_small else chance)

    def of_label(self, units: pd.DataFrame, n: int) -> Selection:
        """At least `n`, and as many more as it takes to hold enough test units."""
        order = self._lots(units).sort_values().index
        # Far more than enough, without drawing a split for the whole corpus.
        first = order[: int(50 * TEST_UNITS_PER_LABEL / self.study.gold.test_share)]
        tests = (units["split"][first].fillna(self._splits(units, first)) == "test").cumsum()
        if len(first) == len(order) and tests.max() < TEST_UNITS_PER_LABEL:
            return self.at_chance(units, 1)
        n = max(n, int(np.searchsorted(tests, TEST_UNITS_PER_LABEL)) + 1)
        return Selection(self._splits(units, order[:n]), None)

    def at_chance(self, units: pd.DataFrame, test_chance: float) -> Selection:
        """Each unit by its own lot, so that any number of arrivals add up to one random sample."""
        lots, share = self._lots(units), self.study.gold.test_share
        needed = test_chance * len(units) / max(len(lots), 1)
        if test_chance >= 1:
            return Selection(
                pd.Series("test", lots.index, "str"), 1.0 if needed == 1 else None, True
            )
        drawn = lots.index[lots * share < needed]
        return Selection(self._splits(units, drawn), test_chance if needed <= share else None)

    def _lots(self, units: pd.DataFrame) -> "pd.Series[float]":
        keys = units["key"][units["drawn_in"].isna()]
        purpose = "audit" if self.rank == 1 else f"audit {self.rank}"
        return pd.Series(draw(self.study.seed, purpose, keys.tolist()), keys.index, float)

    def _splits(self, units: pd.DataFrame, drawn: pd.Index) -> "pd.Series[str]":
        return splits_by_lot(self.study, units["key"][drawn])


def sheet_order(study: Study, keys: "pd.Series[str]") -> np.ndarray:
    """The seeded random order of the rows of every sheet, as positions in `keys`."""
    return np.argsort(draw(study.seed, "sheet", keys.tolist()))
