"""Confidence limits from counts."""

import math

import numpy as np
from scipy.special import ndtri

from goldcheck.stats.inputs import Floats

_NEWTON_STEPS = 100
_TOLERANCE = 1e-9


def critical_value(conf: float) -> float:
    return float(ndtri((1 + conf) / 2))


def wilson_limits(successes: int, n: int, conf: float) -> tuple[float, float]:
    z = critical_value(conf)
    centre = successes + z**2 / 2
    margin = z * math.sqrt(successes * (n - successes) / n + z**2 / 4)
    low, high = (centre - margin) / (n + z**2), (centre + margin) / (n + z**2)
    return (low if successes else 0.0), (high if successes < n else 1.0)


def score_margins(counts: Floats, values: Floats, z: float) -> tuple[Floats, Floats]:
    """How far the score interval of a mean reaches below and above the sample mean.

    The variable takes `values[i]` in `counts[i]` units; `counts` has one column for each
    sample. The interval holds every mean that the multinomial score test accepts, so values
    that were possible but not seen still widen it. For the values 0 and 1 it is Wilson's
    interval, and for -1, 0 and 1 it is Tango's.
    """
    return _upper_margin(counts, -values, z), _upper_margin(counts, values, z)


def _upper_margin(counts: Floats, values: Floats, z: float) -> Floats:
    # With weights w and deviations e from the sample mean, the most likely distribution that
    # has a higher mean is proportional to w / (1 - tilt * e). Its score statistic is z² where
    # sum(w / (1 - tilt * e)) = 1 + z²/n, and its mean is then higher by z² / ((n + z²) * tilt).
    # The tilt stops at a ceiling, where an unseen top value starts to take probability.
    n = counts.sum(axis=0)
    target = 1 + z**2 / n
    weights = counts / n
    deviations = values[:, None] - (values[:, None] * counts).sum(axis=0) / n
    seen = np.where(counts > 0, deviations, 0.0)
    with np.errstate(divide="ignore"):
        ceiling = np.where(deviations > 0, (1 - weights / target) / deviations, np.inf).min(axis=0)
        tilt = np.minimum(z / np.sqrt((counts * seen**2).sum(axis=0)), ceiling)

    active = np.flatnonzero((seen > 0).any(axis=0) & (seen < 0).any(axis=0))
    for _ in range(_NEWTON_STEPS):
        if not len(active):
            return np.asarray(z**2 / ((n + z**2) * tilt))
        # Newton's method on the reciprocal of the sum, which is concave and has no pole.
        current, spread = tilt[active], seen.take(active, axis=1)
        stretch = 1 / (1 - current * spread)
        terms = weights.take(active, axis=1) * spread * stretch
        # The sum less 1, written so that it keeps its precision near a census.
        excess, slope = current * terms.sum(axis=0), (terms * stretch).sum(axis=0)
        step = (1 + excess) * (excess - z**2 / n[active]) / (target[active] * slope)
        tilt[active] = np.minimum(current - step, ceiling[active])
        active = active[np.abs(tilt[active] - current) > _TOLERANCE * current]
    raise ArithmeticError("The score interval did not converge.")
