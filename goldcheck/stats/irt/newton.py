"""Minimising a weighted loss that need not be convex."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from goldcheck.errors import GoldcheckError
from goldcheck.stats.inputs import Floats
from goldcheck.stats.irt.likelihood import Likelihood, Model
from goldcheck.stats.irt.patterns import Answers, chunks, in_use, unpack

_MOST_STEPS = 100
_MOST_HALVINGS = 20
_LONGEST_STEP = 1.0
_TOLERANCE = 1e-6
_LOSS_ROUNDING = 1e-12
_FLAT = 1e-9
_STEEPEST_SLOPE = 10.0
_FLATTEST_SLOPE = 1e-3
_RUNAWAY_SLOPE, _RUNAWAY_INTERCEPT = 15.0, 50.0


class ConvergenceError(GoldcheckError):
    """The responses are well formed, but the model has no usable estimate for them."""


class Solution(NamedTuple):
    parameters: Floats
    loss: float
    hessian: Floats


class Failure(NamedTuple):
    """Why there is no solution. `{}` in the reason stands for the item."""

    reason: str
    item: int = 0

    def describe(self, items: Sequence[str]) -> str:
        return self.reason.format(repr(items[self.item]))

    def error(self, fit: str, items: Sequence[str]) -> ConvergenceError:
        return ConvergenceError(
            f"{fit} did not converge: {self.describe(items)}. Add respondents, leave out an item "
            "that repeats another or measures something else, or fit fewer parameters with the "
            "1PL model."
        )


def minimise(model: Model, patterns: Answers, weights: Floats, start: Floats) -> Solution | Failure:
    """Newton's method, with steps that always go downhill and are never long."""
    patterns, weights = in_use(patterns, weights)
    parameters = start
    here = Likelihood(model, parameters).derivatives(patterns, weights)
    for _ in range(_MOST_STEPS):
        step, convex = _newton_step(here.gradient, here.hessian)
        length = np.abs(step).max()
        if length < _TOLERANCE:
            if not convex:
                break
            parameters = parameters + step
            failure = _out_of_range(model, parameters, _STEEPEST_SLOPE)
            return failure or Solution(parameters, here.loss, here.hessian)
        step *= min(1, _LONGEST_STEP / length)
        for _ in range(_MOST_HALVINGS):
            there = Likelihood(model, parameters + step).derivatives(patterns, weights)
            if there.loss <= here.loss + 1e-4 * (here.gradient @ step) + _LOSS_ROUNDING:
                break
            step /= 2
        else:
            break
        parameters, here = parameters + step, there
        if failure := _out_of_range(model, parameters, _RUNAWAY_SLOPE):
            return failure
    flattest = np.linalg.eigh(here.hessian).eigenvectors[model.source, 0]
    return _out_of_range(model, parameters, _STEEPEST_SLOPE) or Failure(
        "the responses do not determine the parameters of {}",
        int(np.abs(flattest).argmax()) % model.n_items,
    )


def _newton_step(gradient: Floats, hessian: Floats) -> tuple[Floats, bool]:
    """The step, and whether the loss curves upward in every direction."""
    try:
        np.linalg.cholesky(hessian - _FLAT * np.eye(len(gradient)))
    except np.linalg.LinAlgError:
        curvatures, directions = np.linalg.eigh(hessian)
        return -directions @ (gradient @ directions / np.maximum(abs(curvatures), _FLAT)), False
    return -np.linalg.solve(hessian, gradient).astype(float), True


def _out_of_range(model: Model, parameters: Floats, steepest: float) -> Failure | None:
    a, d = np.abs(model.items(parameters))
    if a.max() > steepest:
        whose = "the slope of {}" if model.n_slopes > 1 else "the shared slope"
        return Failure(f"{whose} grows beyond {_STEEPEST_SLOPE:g}", int(a.argmax()))
    if d.max() > _RUNAWAY_INTERCEPT:
        return Failure("the intercept of {} grows without limit", int(d.argmax()))
    # At zero slopes every score for them is zero too, and so would be their standard errors.
    if a.max() < _FLATTEST_SLOPE and steepest == _STEEPEST_SLOPE:
        return Failure("the slopes fall to zero, so the items show no common trait")
    return None


def starting_values(model: Model, patterns: Answers, counts: Floats) -> Floats:
    a, shares = rough_slopes(patterns, counts)
    if model.n_slopes == 1:
        a = np.abs(a).mean(keepdims=True)
    return np.concatenate([a, logit(shares) * np.sqrt(1 + (a / 1.7) ** 2)])


def rough_slopes(patterns: Answers, counts: Floats) -> tuple[Floats, Floats]:
    """Signed slopes from the items' first principal component, and each item's share of ones."""
    patterns, counts = in_use(patterns, counts)
    n_items = len(patterns)
    products = np.zeros((2 * n_items, 2 * n_items))
    for chunk in chunks(len(counts)):
        ones, answered = unpack(patterns[:, chunk])
        both = np.concatenate([ones, np.ones_like(ones) if answered is None else answered])
        products += (both * counts[chunk]) @ both.T
    n_ones, n_answered = np.split(products.diagonal(), 2)
    shares = (n_ones + 0.5) / (n_answered + 1)
    standardise = np.hstack([np.eye(n_items), -np.diag(shares)]).T / np.sqrt(shares * (1 - shares))
    correlations = standardise.T @ products @ standardise / (products[n_items:, n_items:] + 1)
    np.fill_diagonal(correlations, 0)
    sizes, components = np.linalg.eigh(correlations)
    # Correlations of 0/1 answers understate those of the traits behind them, by about a third.
    loadings = np.clip(1.3 * np.sqrt(max(sizes[-1], 0.1)) * components[:, -1], -0.85, 0.85)
    slopes = 1.7 * loadings / np.sqrt(1 - loadings**2)
    return (-slopes if points_backward(slopes) else slopes), shares


def points_backward(slopes: Floats) -> bool:
    """Negating all slopes fits as well. Forward has most positive, or on a tie the first."""
    return bool((np.sign(slopes).sum() or slopes[0]) < 0)
