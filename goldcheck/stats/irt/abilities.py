"""Maximum-likelihood ability scores, and how errors in the item parameters move them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from goldcheck.stats.inputs import Floats
from goldcheck.stats.irt.patterns import chunks, unpack
from goldcheck.stats.irt.responses import Answers

BOUND = 6.0
_MOST_STEPS = 100
_TOLERANCE = 1e-6
_TABLE_SIZES = (97, 8193)


class Abilities(NamedTuple):
    """`theta` is NaN for a pattern that answers no item with a slope."""

    theta: Floats
    information: Floats

    @property
    def at_bound(self) -> NDArray[np.bool_]:
        return np.asarray(np.abs(self.theta) == BOUND)


def probabilities(a: Floats, d: Floats, theta: Floats) -> Floats:
    """P(1) for each item and ability. In place, this is several times as fast as `expit`."""
    values = -a[:, None] * theta
    values -= d[:, None]
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values)


def estimate_abilities(a: Floats, d: Floats, patterns: Answers) -> Abilities:
    n_patterns = patterns.shape[1]
    # Without gaps, θ solves Σ a·P(θ) = Σ a·y, so inverting a table of the left side nearly ends it.
    table = np.linspace(-BOUND, BOUND, np.clip(n_patterns, *_TABLE_SIZES))
    expected = a @ probabilities(a, d, table)
    at_bounds = np.outer([-BOUND, BOUND], a) + d
    pull_of_one, pull_of_zero = a * expit(-at_bounds), -a * expit(at_bounds)
    theta, information = np.empty(n_patterns), np.empty(n_patterns)
    for chunk in chunks(n_patterns):
        ones, answered = unpack(patterns[:, chunk])
        zeros = (1 if answered is None else answered) - ones
        # The likelihood is concave, so its slopes at the bounds say where its maximum lies.
        lower, upper = pull_of_one @ ones + pull_of_zero @ zeros
        total = a @ ones
        filled = total if answered is None else total + (a * expit(d)) @ (1 - answered)
        start = np.interp(filled, expected, table)
        start[lower <= 0], start[upper >= 0] = -BOUND, BOUND
        found = _solve(a, d, total, answered, start, (lower > 0) & (upper < 0))
        found.theta[(lower == 0) & (upper == 0)] = np.nan
        theta[chunk], information[chunk] = found
    return Abilities(theta, information)


def _solve(
    a: Floats,
    d: Floats,
    total: Floats,
    answered: Floats | None,
    theta: Floats,
    inside: NDArray[np.bool_],
) -> Abilities:
    """Newton's method within a shrinking bracket, for the patterns `inside` the bounds."""
    low, high = np.full_like(theta, -BOUND), np.full_like(theta, BOUND)
    for _ in range(_MOST_STEPS):
        p = probabilities(a, d, theta)
        if answered is not None:
            p *= answered
        slope = total - a @ p
        p *= 1 - p
        information = a**2 @ p
        step = np.where(inside, slope, 0) / np.maximum(information, 1e-300)
        moving = np.abs(step) >= _TOLERANCE
        if not moving.any():
            return Abilities(theta + step, information)
        low, high = np.where(slope > 0, theta, low), np.where(slope < 0, theta, high)
        theta = theta + step
        strayed = moving & ((theta <= low) | (theta >= high))
        theta = np.where(strayed, (low + high) / 2, theta)
    return Abilities(theta, information)


def mean_risk(
    a: Floats,
    d: Floats,
    covariance: Floats,
    patterns: Answers,
    counts: Floats,
    *,
    extreme_scores: bool,
) -> float:
    """The mean of gᵀΣg, where g = ∂θ/∂(a, d). NaN if no pattern counts."""
    abilities = estimate_abilities(a, d, patterns)
    counted = ~np.isnan(abilities.theta) & (abilities.information > 0)
    used = np.flatnonzero(counted if extreme_scores else counted & ~abilities.at_bound)
    if not len(used):
        return np.nan
    total = 0.0
    for chunk in chunks(len(used)):
        these = used[chunk]
        (ones, answered), theta = unpack(patterns.take(these, axis=1)), abilities.theta[these]
        p = probabilities(a, d, theta)
        if answered is not None:
            p *= answered
        by_d = a[:, None] * p * (p - 1)
        g = np.concatenate([ones - p + theta * by_d, by_d])
        g /= abilities.information[these]
        total += np.einsum("ij,ij->j", covariance @ g, g) @ counts[these]
    return float(total / counts[used].sum())
