"""Proportions and the paired test for gold units that were drawn with unequal weights."""

import numpy as np
from scipy.special import ndtr

from goldcheck.stats.inputs import Bools, Floats, Ints
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import critical_value
from goldcheck.stats.survey.variance import StratifiedSample

_Z_LIMIT = 16.0
_BISECTIONS = 20
_VALUES = np.array([[1.0], [-1.0], [0.0]])


class Weighting:
    """Each unit's stratum, under a design. As with equal weights, the corpus is not finite."""

    def __init__(self, strata: Ints, design: SamplingDesign) -> None:
        self.strata, self.design = strata, design
        self.weights: Floats = design.weights[strata]

    def proportion(self, hits: Bools, among: Bools, conf: float) -> tuple[float, float, float]:
        """The weighted share of hits among some units, with its limits."""
        design = self.design
        if not among.all():
            design = SamplingDesign(design.sizes, self._count(among), design.expansion, pooled=True)
        sample = self._sample(design, hits & among, ~hits & among)
        estimate = min(float(sample.proportions[0, 0]), 1.0)
        _, below, above = sample.spread(np.array([[1.0], [0.0]]), critical_value(conf))
        return estimate, max(estimate - float(below[0]), 0), min(estimate + float(above[0]), 1)

    def paired(self, first: Bools, second: Bools, conf: float) -> tuple[float, float, float, float]:
        """The difference between two weighted proportions, its limits, and its p-value.

        The test inverts the interval. Tango's score test of no difference is McNemar's.
        """
        sample = self._sample(self.design, first & ~second, second & ~first, first == second)
        difference = float(sample.proportions[0, 0] - sample.proportions[1, 0])
        accepted, rejected = _Z_LIMIT, 0.0
        for _ in range(_BISECTIONS):
            z = (accepted + rejected) / 2
            _, below, above = sample.spread(_VALUES, z)
            if abs(difference) > (below if difference > 0 else above)[0]:
                rejected = z
            else:
                accepted = z
        _, below, above = sample.spread(_VALUES, critical_value(conf))
        low, high = max(difference - float(below[0]), -1), min(difference + float(above[0]), 1)
        return difference, low, high, 2 * float(ndtr(-rejected))

    def _count(self, units: Bools) -> Ints:
        return np.bincount(self.strata[units], minlength=len(self.design.sizes))

    def _sample(self, design: SamplingDesign, *kinds: Bools) -> StratifiedSample:
        counts = np.array([self._count(kind) for kind in kinds])[:, :, None]
        return StratifiedSample(design, counts, np.array(True), finite=False)
