"""The score interval of a mean."""

import numpy as np
from scipy.special import ndtri

from goldcheck.stats.inputs import Floats, Ints

_NEWTON_STEPS = 100
_TOLERANCE = 1e-9


def critical_value(conf: float) -> float:
    return float(ndtri((1 + conf) / 2))


def bonferroni(conf: float, n_intervals: int) -> float:
    """The level at which that many intervals all hold with at least the chance `conf`."""
    return 1 - (1 - conf) / n_intervals


def wilson_margins(share: Floats, n: float, z: float) -> tuple[Floats, Floats]:
    """How far Wilson's interval reaches below and above a share that need not be a whole count."""
    shift = z**2 * (0.5 - share) / (n + z**2)
    half = z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
    return half - shift, half + shift


def reach(column: Ints, deviation: Floats, n_columns: int) -> Floats:
    """How far each column's deviations go below zero, and above it: of the shape (2, columns)."""
    extremes = np.zeros((2, n_columns))
    np.minimum.at(extremes[0], column, deviation)
    np.maximum.at(extremes[1], column, deviation)
    return np.abs(extremes)


def score_margins(column: Ints, count: Floats, deviation: Floats, n: Floats, z: float) -> Floats:
    """How far each column's score interval reaches below and above its sample mean.

    Of a column's `n` units, `count[i]` lie `deviation[i]` from that mean. The interval holds every
    mean that the multinomial score test accepts, so a possible value with a count of 0 still widens
    it. For the values 0 and 1 it is Wilson's interval, and for -1, 0 and 1 it is Tango's.
    """
    furthest = reach(column, deviation, len(n)).ravel()
    seen = np.flatnonzero((count > 0) & (deviation != 0))
    # A lower margin is the upper margin of the mirrored column.
    both = np.concatenate([column[seen], column[seen] + len(n)])
    value = np.concatenate([-deviation[seen], deviation[seen]])
    margins = _upper_margins(both, np.tile(count[seen], 2), value, np.tile(n, 2), furthest, z)
    return margins.reshape(2, -1)


def _upper_margins(
    column: Ints, count: Floats, value: Floats, n: Floats, highest: Floats, z: float
) -> Floats:
    # With weights w and deviations e from the sample mean, the most likely distribution that
    # has a higher mean is proportional to w / (1 - tilt * e). Its score statistic is z² where
    # sum(w / (1 - tilt * e)) = 1 + z²/n, and its mean is then higher by z² / ((n + z²) * tilt).
    # The tilt stops at a ceiling, where an unseen top value starts to take probability.
    size, target, weight = len(n), 1 + z**2 / n, count / n[column]
    up = value > 0
    with np.errstate(divide="ignore"):
        ceiling = 1 / highest
        np.minimum.at(ceiling, column[up], (1 - weight[up] / target[column[up]]) / value[up])
        tilt = np.minimum(z / np.sqrt(np.bincount(column, count * value**2, size)), ceiling)

    moving = (np.bincount(column, up, size) > 0) & (np.bincount(column, ~up, size) > 0)
    for _ in range(_NEWTON_STEPS):
        active, kept = np.flatnonzero(moving), moving[column]
        if not len(active):
            return np.asarray(z**2 / ((n + z**2) * tilt))
        # Newton's method on the reciprocal of the sum, which is concave and has no pole.
        column, weight, value, current = column[kept], weight[kept], value[kept], tilt[active]
        stretch = 1 / (1 - tilt[column] * value)
        terms = weight * value * stretch
        # The sum less 1, written so that it keeps its precision near a census.
        excess = current * np.bincount(column, terms, size)[active]
        slope = np.bincount(column, terms * stretch, size)[active]
        step = (1 + excess) * (excess - z**2 / n[active]) / (target[active] * slope)
        tilt[active] = np.minimum(current - step, ceiling[active])
        moving[active] = np.abs(tilt[active] - current) > _TOLERANCE * current
    raise ArithmeticError("The score interval did not converge.")
