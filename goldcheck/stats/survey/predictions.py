"""The assistant's predictions: for every unit, or in a large corpus for a random part of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from goldcheck.stats.counts import group_sums
from goldcheck.stats.inputs import MISSING, Floats, Ints


@dataclass(frozen=True)
class Predictions:
    """The predicted units are a random sample of each stratum, and take in its audited ones."""

    places: Ints  # each unit's row in `values`, or `MISSING`
    values: Floats  # a column for each category
    typical: Floats  # their mean for each model label. The last row is for no label.

    @classmethod
    def of(cls, model: Ints, units: Ints, values: NDArray[Any]) -> Self:
        places, n_labels = np.full(len(model), MISSING), values.shape[1] + 1
        places[units], labels = np.arange(len(units)), model[units] % n_labels
        sums = np.column_stack([group_sums(labels, n_labels, column) for column in values.T])
        return cls(
            places, values.astype(float), sums / group_sums(labels, n_labels).clip(1)[:, None]
        )

    def take(self, units: Ints) -> Self:
        return replace(self, places=self.places[units])

    def mean(self, model: Ints, strata: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        """The mean over the units with a stratum, and its standard error if some are unpredicted.

        The model's label is known for all, so only the departure from its typical row is sampled.
        """
        labels, known = model % len(self.typical), self._known(strata)
        counts = np.bincount(labels[strata != MISSING], minlength=len(self.typical))
        expansion = (sizes / group_sums(strata[known], len(sizes)).clip(1))[strata[known]]
        departures = self.values[self.places[known]] - self.typical[labels[known]]
        shift = expansion @ departures / expansion.sum()
        variance = (expansion * (expansion - 1)) @ (departures - shift) ** 2
        return counts @ self.typical / counts.sum() + shift, np.sqrt(variance) / expansion.sum()

    def range(self, strata: Ints, n_strata: int) -> tuple[Floats, Floats]:
        """The lowest and the highest, by stratum and category."""
        known = self._known(strata)
        low, high = (
            np.ones((n_strata, self.values.shape[1])),
            np.zeros((n_strata, self.values.shape[1])),
        )
        np.minimum.at(low, strata[known], self.values[self.places[known]])
        np.maximum.at(high, strata[known], self.values[self.places[known]])
        return low, high

    def _known(self, strata: Ints) -> Ints:
        return np.flatnonzero((self.places != MISSING) & (strata != MISSING))
