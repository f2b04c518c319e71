"""Standard errors and intervals for the weighted mean of a stratified sample."""

from typing import NamedTuple

import numpy as np

from goldcheck.stats.inputs import Bools, Floats, Ints
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import Deviations, margins_within

# Stands in for the unaudited fraction of a census stratum, which is divided by.
_ALMOST_NONE = 1e-9


class Spread(NamedTuple):
    se: Floats
    below: Floats
    above: Floats


class StratifiedSample:
    """Audited units counted by kind, in many samples of one design.

    `counts` has the shape (kinds, strata, samples). `possible`, which broadcasts to it, marks
    the kinds that a stratum could hold. The last kind should be the usual one. Without `finite`
    the mean is that of a process, not of this population.

    Each unit's weighted deviation from its stratum's mean is taken as one draw of a single
    variable, whose score interval is found. So an error that a heavy stratum could hide widens
    the interval once, where adding up each stratum's own interval would count it many times.
    """

    def __init__(
        self, design: SamplingDesign, counts: Ints, possible: Bools, *, finite: bool = True
    ) -> None:
        self._design = design
        self.proportions: Floats = np.einsum("h,khs->ks", design.weights, counts)
        self._unaudited = 1 - 1 / design.expansion if finite else np.ones(len(design.sizes))
        # Counting 1/u units, each u times as heavy, applies the finite-population factor u.
        self._copies = 1 / np.maximum(self._unaudited, _ALMOST_NONE)
        self._step = design.weights / self._copies
        possible = np.broadcast_to(possible, counts.shape)
        self._stratum, self._sample = np.nonzero(self._telling(counts, possible))
        self._counts = counts[:, self._stratum, self._sample]
        self._possible = possible[:, self._stratum, self._sample]

    def _telling(self, counts: Ints, possible: Bools) -> Bools:
        """Of the strata where every unit is of the usual kind, only the heaviest matter."""
        audited = self._design.audited[:, None]
        quiet = (counts[-1] == audited) & (audited > 1) & (not self._design.pooled)
        telling = ~quiet
        heaviest_first, samples = np.argsort(-self._step), np.arange(counts.shape[2])
        for could_hold in possible[:-1]:
            first = (quiet & could_hold)[heaviest_first].argmax(axis=0)
            telling[heaviest_first[first], samples] = True
        return np.asarray(telling)

    def spread(self, values: Floats, z: float) -> Spread:
        """For a variable with a value for each kind: of the shape (kinds, 1 or samples).

        The margins are the score interval's, or Wald's where that is longer. The score interval
        alone is too short on the side towards zero when one or two heavy errors were seen.
        """
        design, stratum, sample = self._design, self._stratum, self._sample
        size = self.proportions.shape[1]
        if not self._unaudited.any():
            return Spread(*np.zeros((3, size)))
        counts, deviations = self._deviations(np.broadcast_to(values, self.proportions.shape))
        variances = (counts * deviations**2).sum(axis=0)
        variances *= (design.weights**2 * self._unaudited)[stratum]
        se = np.sqrt(np.bincount(sample, variances, size))

        reachable = np.where(self._possible, deviations, 0)
        reach = np.array([-reachable.min(axis=0), reachable.max(axis=0)])
        lowest, highest = self._largest(reach * self._step[stratum])
        # Near a census, the score interval can be too short to hold one more unit.
        one_unit = self._largest(reach * (self._unaudited[stratum] > 0)) / design.sizes.sum()
        deviations *= self._step[stratum]
        kind, row = np.nonzero((counts > 0) & (deviations != 0))
        copies = counts[kind, row] * self._copies[stratum[row]]
        seen = Deviations(sample[row], copies, deviations[kind, row])
        n = float(self._corrected_sizes() @ self._copies)
        margins = n * np.array(margins_within(seen, np.full(size, n), -lowest, highest, z))
        return Spread(se, *np.maximum(np.maximum(margins, z * se), one_unit))

    def _largest(self, rows: Floats) -> Floats:
        """Each row's largest value in each sample, over the telling strata."""
        largest = np.zeros((len(rows), self.proportions.shape[1]))
        for out, row in zip(largest, rows, strict=True):
            np.maximum.at(out, self._sample, row)
        return largest

    def _corrected_sizes(self) -> Floats:
        """Audited counts, raised so that sums of squares get the n − 1 divisor."""
        audited = self._design.audited
        n = audited.sum() if self._design.pooled else audited
        return np.asarray(audited * n / np.maximum(n - 1, 1))

    def _deviations(self, values: Floats) -> tuple[Floats, Floats]:
        """The corrected counts and the deviations, by kind and telling stratum."""
        design, own = self._design, values[:, self._sample]
        audited = np.maximum(design.audited, 1)[self._stratum]
        shares = self._counts / audited
        if design.pooled:
            centre = (self.proportions * values).sum(axis=0)[self._sample]
        else:
            # One unit shows no variance, so assume the most: half at each possible extreme.
            alone = np.flatnonzero(audited == 1)
            shares[:, alone] = 0
            for sign in (-1, 1):
                signed = np.where(self._possible[:, alone], sign * own[:, alone], -np.inf)
                shares[signed.argmax(axis=0), alone] += 0.5
            centre = (shares * own).sum(axis=0)
        deviations = own - centre
        # Rounding must not turn a constant into a variable.
        deviations[np.abs(deviations) < 1e-13] = 0
        return shares * self._corrected_sizes()[self._stratum], deviations
