"""Confidence limits from counts."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from goldcheck.stats.inputs import Floats, Ints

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


class Deviations(NamedTuple):
    """The distinct values seen in many samples, less each sample's mean. Zeros can be left out."""

    sample: Ints
    units: Floats
    value: Floats


def score_margins(counts: Floats, values: Floats, z: float) -> tuple[Floats, Floats]:
    """How far the score interval of a mean reaches below and above the sample mean.

    The variable takes `values[i]` in `counts[i]` units; `counts` has one column for each
    sample. The interval holds every mean that the multinomial score test accepts, so values
    that were possible but not seen still widen it. For the values 0 and 1 it is Wilson's
    interval, and for -1, 0 and 1 it is Tango's.
    """
    n = counts.sum(axis=0)
    deviations = values[:, None] - (values[:, None] * counts).sum(axis=0) / n
    filled = counts > 0
    seen = Deviations(np.nonzero(filled)[1], counts[filled], deviations[filled])
    return margins_within(seen, n, deviations.min(axis=0), deviations.max(axis=0), z)


def margins_within(
    seen: Deviations, n: Floats, lowest: Floats, highest: Floats, z: float
) -> tuple[Floats, Floats]:
    """`score_margins` for samples of size `n` whose possible deviations have these bounds."""
    mirrored = seen._replace(value=-seen.value)
    return _upper_margin(mirrored, n, -lowest, z), _upper_margin(seen, n, highest, z)


def _upper_margin(seen: Deviations, n: Floats, highest: Floats, z: float) -> Floats:
    # With weights w and deviations e from the sample mean, the most likely distribution that
    # has a higher mean is proportional to w / (1 - tilt * e). Its score statistic is z² where
    # sum(w / (1 - tilt * e)) = 1 + z²/n, and its mean is then higher by z² / ((n + z²) * tilt).
    # The tilt stops at a ceiling, where an unseen top value starts to take probability.
    sample, count, value = seen
    size, target, weight = len(n), 1 + z**2 / n, count / n[sample]
    up = value > 0
    with np.errstate(divide="ignore"):
        ceiling = 1 / np.abs(np.maximum(highest, 0))
        np.minimum.at(ceiling, sample[up], (1 - weight[up] / target[sample[up]]) / value[up])
        tilt = np.minimum(z / np.sqrt(np.bincount(sample, count * value**2, size)), ceiling)

    moving = (np.bincount(sample, up, size) > 0) & (np.bincount(sample, value < 0, size) > 0)
    for _ in range(_NEWTON_STEPS):
        active, kept = np.flatnonzero(moving), moving[sample]
        if not len(active):
            return np.asarray(z**2 / ((n + z**2) * tilt))
        # Newton's method on the reciprocal of the sum, which is concave and has no pole.
        sample, weight, value, current = sample[kept], weight[kept], value[kept], tilt[active]
        stretch = 1 / (1 - tilt[sample] * value)
        terms = weight * value * stretch
        # The sum less 1, written so that it keeps its precision near a census.
        excess = current * np.bincount(sample, terms, size)[active]
        slope = np.bincount(sample, terms * stretch, size)[active]
        step = (1 + excess) * (excess - z**2 / n[active]) / (target[active] * slope)
        tilt[active] = np.minimum(current - step, ceiling[active])
        moving[active] = np.abs(tilt[active] - current) > _TOLERANCE * current
    raise ArithmeticError("The score interval did not converge.")
