"""Maximum-likelihood ability scores, and how errors in the item parameters move them."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from goldcheck.stats.inputs import Bools, Floats
from goldcheck.stats.irt.patterns import Answers, chunks, unpack

BOUND = 6.0
_MOST_STEPS = 100
_TOLERANCE = 1e-6
_TABLE_SIZES = (97, 8193)


class Items(NamedTuple):
    """Slopes and intercepts."""

    a: Floats
    d: Floats


def probabilities(items: Items, theta: Floats) -> Floats:
    """P(1) for each item and ability. In place, this is several times as fast as `expit`."""
    values = -items.a[:, None] * theta
    values -= items.d[:, None]
    with np.errstate(over="ignore"):
        np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values)


def estimate_abilities(items: Items, patterns: Answers) -> tuple[Floats, Floats]:
    """Each pattern's θ and information. θ is NaN if it answers no item with a slope."""
    (a, d), n_patterns = items, patterns.shape[1]
    # Without gaps, θ solves Σ a·P(θ) = Σ a·y, so inverting a table of the left side nearly ends it.
    table = np.linspace(-BOUND, BOUND, np.clip(n_patterns, *_TABLE_SIZES))
    expected = a @ probabilities(items, table)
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
        inside = (lower > 0) & (upper < 0)
        theta[chunk], information[chunk] = _solve(items, total, answered, start, inside)
        theta[chunk][(lower == 0) & (upper == 0)] = np.nan
    return theta, information


def _solve(
    items: Items, total: Floats, answered: Floats | None, theta: Floats, inside: Bools
) -> tuple[Floats, Floats]:
    """Newton's method within a shrinking bracket, for the patterns `inside` the bounds."""
    low, high = np.full_like(theta, -BOUND), np.full_like(theta, BOUND)
    for _ in range(_MOST_STEPS):
        p = probabilities(items, theta)
        if answered is not None:
            p *= answered
        slope = total - items.a @ p
        p *= 1 - p
        information = items.a**2 @ p
        step = np.where(inside, slope, 0) / np.maximum(information, 1e-300)
        moving = np.abs(step) >= _TOLERANCE
        if not moving.any():
            return theta + step, information
        low, high = np.where(slope > 0, theta, low), np.where(slope < 0, theta, high)
        theta = theta + step
        strayed = moving & ((theta <= low) | (theta >= high))
        theta = np.where(strayed, (low + high) / 2, theta)
    return theta, information


def mean_risk(
    items: Items, covariance: Floats, patterns: Answers, counts: Floats, *, extreme_scores: bool
) -> float:
    """The mean of gᵀΣg, where g = ∂θ/∂(a, d). NaN if no pattern counts."""
    thetas, information = estimate_abilities(items, patterns)
    counted = ~np.isnan(thetas) & (information > 0)
    used = np.flatnonzero(counted if extreme_scores else counted & (np.abs(thetas) != BOUND))
    if not len(used):
        return np.nan
    total = 0.0
    for chunk in chunks(len(used)):
        these = used[chunk]
        (ones, answered), theta = unpack(patterns.take(these, axis=1)), thetas[these]
        p = probabilities(items, theta)
        if answered is not None:
            p *= answered
        by_d = items.a[:, None] * p * (p - 1)
        g = np.concatenate([ones - p + theta * by_d, by_d])
        g /= information[these]
        total += np.einsum("ij,ij->j", covariance @ g, g) @ counts[these]
    return float(total / counts[used].sum())
