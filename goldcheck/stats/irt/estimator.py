"""The mixed-subjects estimator on one sample: its fit, covariance and risk at any λ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander
from scipy.special import chdtrc

from goldcheck.stats.inputs import Floats
from goldcheck.stats.irt.abilities import Items, mean_risk
from goldcheck.stats.irt.likelihood import Likelihood, Model
from goldcheck.stats.irt.newton import Failure, Solution, minimise, points_backward, starting_values
from goldcheck.stats.irt.patterns import PatternCounts, chunks, in_use, unvarying

LAMBDA_GRID = tuple(step / 10 for step in range(11))
_FIRST_TRIES = (0.0, 0.25, 0.5, 0.75, 1.0)
_MOST_REFINEMENTS = 12
_LAMBDA_TOLERANCE = 1e-3
_NEIGHBOURS = 4
_MISMATCH_LEVEL = 0.001


@dataclass(frozen=True)
class ProcedureCheck:
    """Wald's test that predicted and generated have one mean score vector."""

    statistic: float
    df: int
    p_value: float
    passed: bool


class Estimate(NamedTuple):
    """A converged fit. `covariance` is that of (a, d), also where the slope is shared."""

    items: Items
    covariance: Floats
    loss: float
    risk: float


class _Moments(NamedTuple):
    n: float
    mean: Floats
    scatter: Floats

    @property
    def covariance_of_mean(self) -> Floats:
        return self.scatter / (self.n * (self.n - 1))


@dataclass
class Estimator:
    """Remembers every λ that it has fitted, and starts each new fit from those.

    `direction` holds slopes whose signs the scale should follow. By default most are positive.
    """

    model: Model
    sample: PatternCounts
    extreme_scores: bool
    direction: Floats | None = None

    def __post_init__(self) -> None:
        self.tried: dict[float, Estimate | Failure] = {}
        self._solved: dict[float, Floats] = {}
        self._direction = self.direction
        self._targets = in_use(self.sample.patterns, self.sample.observed_counts)

    def at(self, lam: float) -> Estimate | Failure:
        if lam not in self.tried:
            if lam != 0:
                self.at(0.0)  # the loss may have several minima: follow the human-only one
            solution = self._solve(lam)
            if isinstance(solution, Failure):
                self.tried[lam] = solution
            else:
                self._solved[lam] = solution.parameters
                self.tried[lam] = self._estimate(solution, self._meat(solution.parameters, lam))
        return self.tried[lam]

    def risk(self, lam: float) -> float:
        """Infinite for a fit that cannot win."""
        fit = self.at(lam)
        return np.inf if isinstance(fit, Failure) or np.isnan(fit.risk) else fit.risk

    def best_of(self, lams: Iterable[float]) -> float | None:
        """The smallest λ of the lowest risk, or None if no fit can win."""
        best = min(sorted(lams), key=self.risk)
        return best if np.isfinite(self.risk(best)) else None

    def optimise(self, first_tries: Iterable[float] = _FIRST_TRIES) -> float | None:
        """The λ of the lowest risk in [0, 1].

        The risk is close to a parabola, so a cubic through the nearest fits finds its minimum
        in two or three more. A general bounded search takes about ten, and cannot skip failures.
        """
        self.best_of(first_tries)
        for _ in range(_MOST_REFINEMENTS):
            best = self.best_of(self.tried)
            if best is None:
                return None
            low = max((lam for lam in self.tried if lam < best), default=best)
            high = min((lam for lam in self.tried if lam > best), default=best)
            usable = {lam: self.risk(lam) for lam in self.tried if np.isfinite(self.risk(lam))}
            near = _nearest(usable, best)
            candidates = np.linspace(low, high, 1001)
            risks = _interpolate(near, [usable[lam] for lam in near], candidates)
            guess = float(candidates[risks.argmin()]) if len(near) > 1 else high
            if min(guess - low, high - guess) < _LAMBDA_TOLERANCE:
                # Falling toward a failed fit: close in on it by halves.
                edge = low if guess - low < high - guess else high
                guess = best if edge in usable else (best + edge) / 2
            if abs(guess - best) < _LAMBDA_TOLERANCE:
                break
            self.at(round(guess, 4))
        return self.best_of(self.tried)

    def pooled(self) -> Estimate | Failure:
        """The naive fit, which takes the generated rows for more human ones."""
        sample, model = self.sample, self.model
        counts = sample.observed_counts + sample.generated
        solution = self._solve_afresh(counts / counts.sum(), counts)
        if isinstance(solution, Failure):
            return solution
        moments = self._score_moments(Likelihood(model, solution.parameters), counts)
        return self._estimate(solution, moments.covariance_of_mean)

    @cached_property
    def procedure_check(self) -> ProcedureCheck:
        """At the converged fit of the smallest λ, which is as a rule the human-only fit."""
        likelihood = Likelihood(self.model, self._solved[min(self._solved)])
        paired = self._score_moments(likelihood, self.sample.predicted_counts)
        further = self._score_moments(likelihood, self.sample.generated)
        n, difference = paired.n + further.n, paired.mean - further.mean
        # Pooled about the common mean, as under the hypothesis, so that two tables which are
        # each constant in some direction still differ in it.
        size = paired.n * further.n / n
        scatter = paired.scatter + further.scatter + size * np.outer(difference, difference)
        variances, directions = np.linalg.eigh(scatter / (n - 1))
        varies = variances > 1e-10
        statistic = size * ((difference @ directions[:, varies]) ** 2 / variances[varies]).sum()
        df = int(varies.sum())
        p_value = float(chdtrc(df, statistic)) if df else 1.0
        return ProcedureCheck(float(statistic), df, p_value, p_value >= _MISMATCH_LEVEL)

    def _solve(self, lam: float) -> Solution | Failure:
        patterns, weights = self.sample.patterns, self.sample.weights(lam)
        if not self._solved:
            return self._solve_afresh(weights, self.sample.observed_counts)
        near = _nearest(self._solved, lam)
        nearest = self._solved[near[0]]
        guess = _interpolate(near, [self._solved[x] for x in near], lam)
        if len(near) > 1 and np.abs(guess - nearest).max() < 1:
            solution = minimise(self.model, patterns, weights, guess)
            if isinstance(solution, Solution):
                return solution
        return minimise(self.model, patterns, weights, nearest)

    def _solve_afresh(self, weights: Floats, counts: Floats) -> Solution | Failure:
        if (alike := unvarying(self._targets[0])).any():  # possible in a fold or a replication
            return Failure("everyone gives the same answer to {}", int(alike.argmax()))
        model, patterns = self.model, self.sample.patterns
        solution = minimise(model, patterns, weights, starting_values(model, patterns, counts))
        if isinstance(solution, Failure):
            return solution
        a = model.items(solution.parameters).a
        signs = np.ones(model.n_free)
        if points_backward(a) if self._direction is None else a @ self._direction < 0:
            signs[: model.n_slopes] = -1
        if self._direction is None:
            self._direction = a * signs[0]
        hessian = solution.hessian * np.outer(signs, signs)
        return Solution(solution.parameters * signs, solution.loss, hessian)

    def _meat(self, parameters: Floats, lam: float) -> Floats:
        """cov(s_o − λ s_p)/n + λ² cov(s_g)/N."""
        sample, likelihood = self.sample, Likelihood(self.model, parameters)
        if lam == 0:
            return self._score_moments(likelihood, sample.observed_counts).covariance_of_mean

        def paired_scores(chunk: slice) -> Floats:
            human, llm = (
                likelihood.scores(sample.patterns.take(rows[chunk], axis=1))
                for rows in (sample.observed, sample.predicted)
            )
            return human - lam * llm

        paired = _moments(paired_scores, np.ones(len(sample.observed)))
        further = self._score_moments(likelihood, sample.generated)
        return paired.covariance_of_mean + lam**2 * further.covariance_of_mean

    def _score_moments(self, likelihood: Likelihood, counts: Floats) -> _Moments:
        patterns, counts = in_use(self.sample.patterns, counts)
        return _moments(lambda chunk: likelihood.scores(patterns[:, chunk]), counts)

    def _estimate(self, solution: Solution, meat: Floats) -> Estimate:
        bread, source = np.linalg.inv(solution.hessian), self.model.source
        covariance = (bread @ meat @ bread.T)[np.ix_(source, source)]
        items = self.model.items(solution.parameters)
        risk = mean_risk(items, covariance, *self._targets, extreme_scores=self.extreme_scores)
        return Estimate(items, covariance, solution.loss, risk)


def _moments(vectors: Callable[[slice], Floats], counts: Floats) -> _Moments:
    """Of the columns that `vectors` gives chunk by chunk, each taken `counts` times."""
    total = squares = np.zeros(1)
    for chunk in chunks(len(counts)):
        columns, roots = vectors(chunk), np.sqrt(counts[chunk])
        columns *= roots
        total, squares = total + columns @ roots, squares + columns @ columns.T
    n = float(counts.sum())
    return _Moments(n, total / n, squares - np.outer(total, total) / n)


def _nearest(lams: Iterable[float], target: float) -> list[float]:
    return sorted(lams, key=lambda lam: abs(lam - target))[:_NEIGHBOURS]


def _interpolate(known: list[float], values: list[Any], wanted: float | Floats) -> Floats:
    """The polynomial through `values` at `known`. NumPy's saves importing scipy.interpolate."""
    coefficients = np.linalg.solve(polyvander(np.subtract(known, known[0]), len(known) - 1), values)
    return np.asarray(polyval(wanted - known[0], coefficients))
