"""The human-only, difference and tuned estimators of shares, under any design."""

from functools import cached_property
from typing import Literal

import numpy as np

from goldcheck.stats.counts import Cells
from goldcheck.stats.inputs import Floats, Ints
from goldcheck.stats.shares.simple import Interval, Shares, estimate_shares
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import critical_value
from goldcheck.stats.survey.variance import StratifiedSample

Estimator = Literal["difference", "tuned"]

# λ is tuned only where the model gave the category to this many audited units, and withheld it.
MIN_TO_TUNE = 10


class Audit:
    """An audit's cells, and the corpus's counts of model labels, with strata on the first axis.

    The other axes, such as (categories,) or (replications, categories), are those of the results.
    """

    def __init__(
        self,
        design: SamplingDesign,
        cells: Cells,
        corpus: Ints,
        *,
        conf: float = 0.95,
        interval: Interval = "score",
    ) -> None:
        self._design, self.cells, self._corpus = design, cells, corpus
        self._conf, self._interval = conf, interval
        self._shape = cells.both.shape[1:]
        self.n_corpus, self.n_audit = int(design.sizes.sum()), int(design.audited.sum())
        self.naive: Floats = corpus.sum(axis=0) / (self.n_corpus or np.nan)

    @property
    def accuracy(self) -> float | None:
        """The weighted share of the audit on which the model agrees with gold."""
        if not self.n_audit:
            return None
        expansion = self._design.expansion / self._design.expansion.max()
        return float(expansion @ self.cells.both.sum(axis=1) / (expansion @ self._design.audited))

    def shares(self, estimator: Estimator) -> Shares:
        return self.tuned[0] if estimator == "tuned" else self.difference

    @cached_property
    def difference(self) -> Shares:
        return self.at(1.0)

    def at(self, lam: float) -> Shares:
        """The estimator with a fixed λ. 0 uses the human labels alone."""
        if len(self._design.sizes) > 1 and self.n_audit:
            return self._weighted(lam, np.array([1 - lam, 1, -lam, 0])[:, None])
        return estimate_shares(
            Cells(*(cell.sum(axis=0) for cell in self.cells)),
            self.naive,
            n_audit=self.n_audit,
            n_corpus=self.n_corpus,
            conf=self._conf,
            interval=self._interval,
            lam=lam,
        )

    @cached_property
    def tuned(self) -> tuple[Shares, Floats]:
        """Shares post-stratified on the model's label, and the λ that this amounts to."""
        n_chosen = self.cells.model.sum(axis=0)
        tunable = np.minimum(n_chosen, self.n_audit - n_chosen) >= MIN_TO_TUNE
        if len(self._design.sizes) > 1 and self.n_audit:
            # Many light units must not hide that the heavy strata are too thin to tune on.
            expected = np.minimum(self.naive, 1 - self.naive) * self._design.effective_size
            tunable &= expected >= MIN_TO_TUNE / 2
        if not tunable.any():
            return self.difference, np.full(self._shape, 1.0 if self.n_audit else np.nan)
        both, gold_only, model_only, _ = self._sample.proportions
        chosen = np.where(tunable.ravel(), both + model_only, 0.5)
        hit, missed = both / chosen, gold_only / (1 - chosen)
        naive = np.broadcast_to(self.naive, self._shape).ravel()
        # Residuals, scaled by how far the audit under-represents their side of the model's label.
        inside, outside = naive / chosen, (1 - naive) / (1 - chosen)
        residuals = [inside * (1 - hit), outside * (1 - missed), -inside * hit, -outside * missed]
        lam = (hit - missed).reshape(self._shape)
        shares = self._weighted(lam, np.array(residuals))
        return Shares(*np.where(tunable, shares, self.difference)), np.where(tunable, lam, 1.0)

    def _weighted(self, lam: float | Floats, values: Floats) -> Shares:
        both, gold_only, model_only, _ = self._sample.proportions.reshape(4, *self._shape)
        estimate = both + gold_only + lam * (self.naive - both - model_only)
        z = critical_value(self._conf)
        se, below, above = (part.reshape(self._shape) for part in self._sample.spread(values, z))
        if self._interval == "wald":
            below = above = z * se
        return Shares(estimate, se, estimate - below, estimate + above)

    @cached_property
    def _sample(self) -> StratifiedSample:
        design, n_strata = self._design, len(self._design.sizes)
        cells = [cell.reshape(n_strata, -1) for cell in self.cells]
        neither = design.audited[:, None] - cells[0] - cells[1] - cells[2]
        corpus = np.broadcast_to(self._corpus, self.cells.both.shape).reshape(n_strata, -1)
        chosen, withheld = corpus > 0, corpus < design.sizes[:, None]
        possible = np.array([chosen, withheld, chosen, withheld])
        return StratifiedSample(design, np.array([*cells, neither]), possible)


def labels_worth(unit_variance: Floats, variance: Floats, n_corpus: int) -> Floats:
    """The size of the simple random sample of human labels whose mean has this `variance`.

    NaN where the audit shows no variance: it cannot tell then.
    """
    known = (unit_variance > 0) & (variance > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(known, 1 / (variance / unit_variance + 1 / max(n_corpus, 1)), np.nan)
