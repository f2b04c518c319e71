"""A conditional logit: all categories share each feature's coefficient, and have an intercept."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from goldcheck.stats.assistant.text import Matrix
from goldcheck.stats.inputs import Bools, Floats, Ints

_SLOPE_PENALTY, _INTERCEPT_PENALTY = 0.05, 0.5
_MOST_STEPS, _CLOSE_ENOUGH = 50, 0.2  # in log-likelihood: any predictions leave a share unbiased


@dataclass(frozen=True)
class Logit:
    """Features have the shape (features, units, categories)."""

    coefficients: Floats  # the slopes, and then the intercepts

    @classmethod
    def fit(cls, features: Matrix, labels: Ints, positive: Bools) -> Self:
        """The first feature is the model's label. `positive` slopes cannot fall below zero.

        The label and then the rest count only as far as their fit beats chance (James and Stein).
        """
        n_features, _, k = features.shape
        found, loss = np.zeros(n_features + k), 0.0
        shrunk = found
        for before, used in zip((0, 0, 1), sorted({0, 1, n_features}), strict=False):
            own = np.r_[:used, n_features : n_features + k]
            better, earlier = found.copy(), loss
            better[own], loss = _newton(features[:used], labels, positive[:used], found[own])
            n_slopes = np.count_nonzero(better[before:used])
            trust = max(0, 1 - n_slopes / max(2 * (earlier - loss), 1e-9)) if used else 1
            found, shrunk = better, shrunk + trust * (better - shrunk)
        return cls(shrunk)

    def predict(self, features: Matrix) -> Matrix:
        return _chances(features, self.coefficients)


def _chances(features: Matrix, coefficients: Floats) -> Matrix:
    slopes, intercepts = np.split(coefficients.astype(np.float32), [len(features)])
    scores = np.tensordot(slopes, features, 1) + intercepts
    # The floor keeps clear of subnormal numbers, which are very slow.
    odds: Matrix = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -25))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _newton(features: Matrix, labels: Ints, positive: Bools, start: Floats) -> tuple[Floats, float]:
    """The coefficients and their penalised loss, by projected Newton steps."""
    n_features, n, k = features.shape
    penalty = np.repeat([_SLOPE_PENALTY, _INTERCEPT_PENALTY], [n_features, k])
    floor = np.where(np.append(positive, np.zeros(k, bool)), 0, -np.inf)
    seen = np.append(features[:, range(n), labels].sum(axis=1), np.bincount(labels, minlength=k))

    def judge(point: Floats) -> tuple[Matrix, float]:
        chances = _chances(features, point)
        return chances, penalty @ point**2 / 2 - np.log(chances[range(n), labels]).sum()

    point, (chances, loss) = start, judge(start)
    for _ in range(_MOST_STEPS):
        weighted = features * chances
        by_category, means = weighted.sum(axis=1), np.vstack([weighted.sum(axis=2), chances.T])
        squares = weighted.reshape(-1, n * k) @ features.reshape(-1, n * k).T
        moments = np.block([[squares, by_category], [by_category.T, np.diag(chances.sum(axis=0))]])
        hessian = moments - means @ means.T + np.diag(penalty)
        gradient = seen - means.sum(axis=1) - penalty * point
        step, free = np.zeros_like(point), np.ones(len(point), bool)
        while True:  # a slope at its floor stays there if the step would take it lower
            step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
            if not (stuck := free & (point <= floor) & (step < 0)).any():
                break
            step[stuck], free = 0, free & ~stuck
        if gradient @ step < _CLOSE_ENOUGH:
            break
        for length in 0.5 ** np.arange(12):
            trial = np.maximum(point + length * step, floor)
            if (judged := judge(trial))[1] < loss:
                point, (chances, loss) = trial, judged
                break
        else:
            break
    return point, loss
