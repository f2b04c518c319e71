"""The human-only, difference, tuned and assisted estimators of shares and other means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from goldcheck.stats.counts import group_sums
from goldcheck.stats.inputs import Floats, check_choice, check_conf
from goldcheck.stats.survey.intervals import critical_value
from goldcheck.stats.survey.sample import Sample
from goldcheck.stats.survey.variance import Spread, Tally

Estimator = Literal["assisted", "difference", "tuned"]
Interval = Literal["score", "wald"]

# λ is tuned only where the model gave the category to this many audited units, and withheld it.
MIN_TO_TUNE = 10


class Shares(NamedTuple):
    share_corrected: Floats
    se: Floats
    ci_lo: Floats
    ci_hi: Floats


def n_findings(n_categories: int) -> int:
    """How many claims a variable's shares can support. Of two shares, one mirrors the other."""
    return 1 if n_categories == 2 else n_categories


def check_options(conf: float, interval: Interval, estimator: Estimator) -> None:
    check_conf(conf)
    check_choice("interval", interval, get_args(Interval))
    check_choice("estimator", estimator, get_args(Estimator))


@dataclass(frozen=True)
class Estimators:
    """λ · the corpus's mean prediction + the audit's mean of (human − λ · prediction).

    With a sample that has `assistance`, λ = 1 is the assisted estimator.
    `pairs` tallies the human and the predicted values. What it is too small to estimate is NaN.
    """

    pairs: Tally
    corpus_mean: Floats
    textbook: bool  # whether a fixed λ gets the score interval without its safeguards
    conf: float = 0.95
    interval: Interval = "score"
    bounds: tuple[float, float] = (0, 1)
    corpus_se: Floats | float = 0  # of `corpus_mean`, where only some units have a prediction

    @classmethod
    def of(cls, sample: Sample, conf: float = 0.95, interval: Interval = "score") -> Self:
        design, rows = sample.design, sample.audited
        extremes: list[tuple[Any, Any]]
        if assistance := sample.assistance:
            matrices = [sample.matrix(sample.human), assistance.values[assistance.places[rows]]]
            extremes = list(
                product(sample.bounds, assistance.range(sample.strata, len(design.sizes)))
            )
            mean, se = assistance.mean(sample.model, sample.strata, design.sizes)
            pairs = Tally.of(design, sample.strata[rows], matrices, extremes)
            return cls(pairs, mean, False, conf, interval, corpus_se=se)
        matrices = [sample.matrix(sample.human), sample.matrix(sample.predicted[rows])]
        textbook = len(design.sizes) == 1 and sample.predicted.ndim == 1 and sample.weight is None
        humans: Sequence[Any] = sample.bounds
        predictions = humans if textbook or not len(rows) else sample.predicted_range()
        extremes = list(product(humans, predictions))
        if sample.weight is not None and len(rows):
            scale, unseen = _weight_scales(sample, sample.weight)
            matrices = [scale * matrix for matrix in matrices]
            extremes = [(unseen * human, unseen * predicted) for human, predicted in extremes]
        pairs = Tally.of(design, sample.strata[rows], matrices, extremes)
        return cls(pairs, sample.mean(sample.predicted), textbook, conf, interval, sample.bounds)

    def shares(self, estimator: Estimator) -> Shares:
        return self.tuned[0] if estimator == "tuned" else self.difference

    @cached_property
    def difference(self) -> Shares:
        return self.at(1.0)

    def at(self, lam: float) -> Shares:
        """The estimator with a fixed λ. 0 uses the human labels alone."""
        if not self.pairs.design.audited.any():
            return Shares(*np.full((4, self.pairs.n_columns), np.nan))
        human, predicted = self.pairs.values
        return self._shares(
            lam, Spread(self.pairs, human - lam * predicted, textbook=self.textbook)
        )

    @cached_property
    def tuned(self) -> tuple[Shares, Floats]:
        """The regression estimator and its λ. For 0/1 predictions it is post-stratification."""
        pairs, column, design = self.pairs, self.pairs.column, self.pairs.design
        if not (n := design.audited.sum()):
            return self.difference, np.full(pairs.n_columns, np.nan)
        (human, predicted), (human_mean, predicted_mean) = pairs.values, self._audit_means
        centred = predicted - predicted_mean[column]
        n_above = np.bincount(column, pairs.count * (centred > 0))
        tunable = np.minimum(n_above, n - n_above) >= MIN_TO_TUNE
        if len(design.sizes) > 1:
            # Many light units must not hide that the heavy strata are too thin to tune on.
            share = (self.corpus_mean - self.bounds[0]) / np.ptp(self.bounds)
            effective_size = 1 / (design.weights**2 @ design.audited)  # Kish's
            tunable &= np.minimum(share, 1 - share) * effective_size >= MIN_TO_TUNE / 2
        if not tunable.any():
            return self.difference, np.ones(pairs.n_columns)
        variance = np.where(tunable, pairs.mean(centred * predicted), np.inf)
        lam = pairs.mean(centred * human) / variance
        # Calibration weights scale up the residuals of the predictions that the audit is short of.
        calibration = 1 + ((self.corpus_mean - predicted_mean) / variance)[column] * centred
        residuals = calibration * (human - human_mean[column] - lam[column] * centred)
        shares = self._shares(lam, Spread(pairs, residuals))
        return Shares(*np.where(tunable, shares, self.difference)), np.where(tunable, lam, 1.0)

    @cached_property
    def _audit_means(self) -> list[Floats]:
        return [self.pairs.mean(values) for values in self.pairs.values]

    def _shares(self, lam: float | Floats, spread: Spread) -> Shares:
        human_mean, predicted_mean = self._audit_means
        estimate = human_mean + lam * (self.corpus_mean - predicted_mean)
        z = critical_value(self.conf)
        below, above = spread.margins(z) if self.interval == "score" else [z * spread.se] * 2
        unseen = lam * self.corpus_se
        below, above = np.hypot([below, above], z * unseen)
        return Shares(estimate, np.hypot(spread.se, unseen), estimate - below, estimate + above)


def _weight_scales(sample: Sample, weight: Floats) -> tuple[Floats, Floats]:
    """The weight of each audited unit, and of an unseen one in each stratum, over the mean weight.

    The sum of the weights is known, so a weighted mean is the plain mean of values scaled by these.
    An unseen unit gets Σw²/Σw. With no error seen, that gives Wilson's limit at Kish's sample size.
    """
    sizes = sample.design.sizes
    total, squares = (group_sums(sample.strata, len(sizes), weight**p)[:, None] for p in (1, 2))
    mean = total.sum() / sizes.sum() or 1.0
    return weight[sample.audited, None] / mean, squares / np.where(total, total, 1) / mean
