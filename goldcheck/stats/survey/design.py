"""How an audit was drawn: its strata, and what each audited unit stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Floats, Ints, Labels, as_series, check_count

# A stratum's part of a domain can stand as a stratum with this many audited units.
_ENOUGH = 10


@dataclass(frozen=True)
class SamplingDesign:
    """For each stratum: its units, its audited units, and how many units each of those stands for.

    `pooled` marks a domain that cuts the strata too thin to estimate each one's mean. Its
    audited units keep the weights of their draw, and vary about their common mean.
    """

    sizes: Ints
    audited: Ints
    expansion: Floats
    pooled: bool = False

    @classmethod
    def of(cls, sizes: Ints, audited: Ints) -> Self:
        """A simple random sample from each stratum."""
        return cls(sizes, audited, sizes / np.maximum(audited, 1))

    def domain(self, sizes: Ints, audited: Ints) -> "SamplingDesign":
        """The design of a subset with these counts, in the strata where it has units.

        Given their number, a domain's audited units in a stratum are a random sample of it.
        """
        held = sizes > 0
        stands = (audited >= np.minimum(_ENOUGH, self.audited / 2)) | (audited == sizes)
        if held.sum() == 1 or stands[held].all():
            return SamplingDesign.of(sizes[held], audited[held])
        return SamplingDesign(sizes[held], audited[held], self.expansion[held], pooled=True)

    @property
    def weights(self) -> Floats:
        """The weight of one audited unit of each stratum. Those of all units sum to 1."""
        return np.asarray(self.expansion / (self.expansion @ self.audited))

    @property
    def effective_size(self) -> float:
        """Kish's: the number of equally weighted units that would be as precise."""
        return float(1 / (self.weights**2 @ self.audited))

    @property
    def is_equal(self) -> bool:
        return bool(np.ptp(self.expansion) <= 1e-12 * self.expansion.max())


def encode_design(
    strata: Labels | None, sizes: Mapping[Any, int] | None, n_units: int
) -> tuple[Ints, SamplingDesign, int] | None:
    """Each unit's stratum, the design, and the count of units in strata with no audited unit."""
    if strata is None and sizes is None:
        return None
    if strata is None or not isinstance(sizes, Mapping | pd.Series):
        raise InputError("Give both strata and sizes, a mapping from stratum to its count.")
    codes, found = pd.factorize(as_series("strata", strata))
    if len(codes) != n_units:
        raise InputError(
            f"strata has {len(codes):,} values and gold has {n_units:,}. Give one for each unit."
        )
    if (codes == MISSING).any():
        raise InputError(
            "strata has a gap. A unit that could not have been drawn has no weight: leave it out."
        )
    counts = dict(sizes.items())
    names, audited = found.tolist(), np.bincount(codes)
    for name, n in zip(names, audited, strict=True):
        if name not in counts:
            raise InputError(f"sizes lacks the stratum {name!r}. Give its number of units.")
        check_count(f"The size of the stratum {name!r}", counts[name], int(n))
    # In a fixed order, so that nothing drawn from them depends on the order of the units.
    order = np.argsort([repr(name) for name in names])
    population = np.array([counts[name] for name in names], np.int64)
    design = SamplingDesign.of(population[order], audited[order])
    return np.argsort(order)[codes], design, int(sum(counts.values()) - population.sum())
