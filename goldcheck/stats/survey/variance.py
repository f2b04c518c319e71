"""The standard error and the interval of an audit's weighted mean residual, under any design."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from goldcheck.stats.counts import cross_count, distinct_rows
from goldcheck.stats.inputs import Floats, Ints
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import reach, score_margins

# Stands in for the unaudited fraction of a census stratum, which is divided by.
_ALMOST_NONE = 1e-9


@dataclass(frozen=True)
class Tally:
    """Per-unit values with the equal ones merged, so that 0/1 columns cost next to nothing.

    Entry i says that `count[i]` audited units of `stratum[i]` have `values[:, i]` in `column[i]`.
    An entry with a count of 0 is an extreme that the stratum could hold.
    """

    design: SamplingDesign
    n_columns: int
    stratum: Ints
    column: Ints
    count: Ints
    values: Floats

    @classmethod
    def of(
        cls,
        design: SamplingDesign,
        strata: Ints,
        matrices: Sequence[NDArray[Any]],
        extremes: Iterable[Sequence[ArrayLike]],
    ) -> Self:
        """From matrices of the shape (audited units, columns), such as human and predicted values.

        An extreme has a value for each matrix: a number, or an array by stratum and column.
        """
        shape = len(design.sizes), matrices[0].shape[1]
        units, columns = np.divmod(np.flatnonzero(np.any(matrices, axis=0)), shape[1])
        nonzero = (matrix[units, columns].astype(float) for matrix in matrices)
        (stratum, column, *values), count, _ = distinct_rows(strata[units], columns, *nonzero)
        entries = [(stratum, column, count, *values)]
        n_nonzero = cross_count(strata[units], shape[0], columns, shape[1])[:, :-1]
        zeros = design.audited[:, None] - n_nonzero
        entries.append(np.broadcast_arrays(*zeros.nonzero(), zeros[zeros > 0], *[0] * len(values)))
        entries += [np.broadcast_arrays(*np.indices(shape), 0, *extreme) for extreme in extremes]
        stratum, column, count, *values = (
            np.concatenate(parts, axis=None) for parts in zip(*entries, strict=True)
        )
        return cls(design, shape[1], stratum, column, count, np.array(values))

    def mean(self, values: Floats) -> Floats:
        """Each column's weighted audit mean, from a value for each entry."""
        weights = self.design.relative_weights
        totals = np.bincount(self.column, weights[self.stratum] * self.count * values)
        return np.asarray(totals / (weights @ self.design.audited))


class Spread:
    """The sampling error of `tally.mean(residuals)`.

    Each unit's weighted deviation from its stratum's mean is taken as one draw of a single
    variable, whose score interval is found. So an error that a heavy stratum could hide widens
    the interval once, where adding up each stratum's own interval would count it many times.

    Without `finite` the mean is that of a process, not of this corpus. `textbook` leaves out the
    small-sample safeguards, which for one stratum gives Wilson's or Tango's interval.
    """

    def __init__(
        self, tally: Tally, residuals: Floats, *, finite: bool = True, textbook: bool = False
    ) -> None:
        design = tally.design
        self._tally, self._textbook = tally, textbook
        self._unaudited = 1 - 1 / design.expansion if finite else np.ones(len(design.sizes))
        self._count, self._deviations = _centred(tally, residuals, textbook)
        n = design.audited.sum() if design.pooled else design.audited
        self._bessel = np.broadcast_to(n / np.maximum(n - 1, 1), len(design.sizes))
        scale = (design.weights**2 * self._unaudited * self._bessel)[tally.stratum]
        self.se: Floats = np.sqrt(
            np.bincount(tally.column, scale * self._count * self._deviations**2)
        )
        if textbook and design.audited.sum() == 1 and self._unaudited.any():
            self.se[:] = np.nan

    def margins(self, z: float) -> Floats:
        """How far each column's interval reaches below and above: of the shape (2, columns)."""
        tally, design, stratum = self._tally, self._tally.design, self._tally.stratum
        if not self._unaudited.any():
            return np.zeros((2, tally.n_columns))
        # Counting 1/u units, each u times as heavy, applies the finite-population factor u.
        unaudited = np.maximum(self._unaudited, _ALMOST_NONE)
        copies = (1 if self._textbook else self._bessel) / unaudited
        n = np.full(tally.n_columns, design.audited @ copies)
        weighted = self._deviations * (design.weights * unaudited)[stratum]
        margins = n * score_margins(tally.column, self._count * copies[stratum], weighted, n, z)
        if self._textbook:
            return np.asarray(margins)
        # The score interval is too short on the side towards zero when one or two heavy errors
        # were seen. Near a census, it can be too short to hold one more unit.
        uncertain = self._deviations * (self._unaudited > 0)[stratum]
        one_unit = reach(tally.column, uncertain, tally.n_columns) / design.sizes.sum()
        return np.asarray(np.maximum(np.maximum(margins, z * self.se), one_unit))


def _centred(tally: Tally, residuals: Floats, textbook: bool) -> tuple[Floats, Floats]:
    """Each entry's count, and its deviation from the mean of its stratum or pooled domain."""
    count, audited = tally.count.astype(float), tally.design.audited[tally.stratum]
    if tally.design.pooled:
        centre = tally.mean(residuals)[tally.column]
    else:
        cell = tally.stratum * tally.n_columns + tally.column
        if not textbook and len(alone := np.flatnonzero(audited == 1)):
            # One unit shows no variance, so assume the most: half at each possible extreme.
            ranked = alone[np.lexsort((residuals[alone], cell[alone]))]
            lowest = np.diff(cell[ranked], prepend=-1) != 0
            count[ranked] = lowest / 2 + np.roll(lowest, -1) / 2
        centre = np.bincount(cell, count * residuals)[cell] / audited
    deviations = residuals - centre
    # Rounding must not turn a constant into a variable.
    deviations[np.abs(deviations) < 1e-13] = 0
    return count, deviations
