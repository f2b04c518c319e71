"""The share estimator for a simple random audit, on cell counts of any shape."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from goldcheck.stats.counts import Cells
from goldcheck.stats.inputs import Floats, Ints
from goldcheck.stats.survey.intervals import critical_value, score_margins

Interval = Literal["score", "wald"]


class Shares(NamedTuple):
    estimate: Floats
    se: Floats
    ci_lo: Floats
    ci_hi: Floats


def estimate_shares(
    audit: Cells,
    share_naive: Floats,
    *,
    n_audit: int,
    n_corpus: int,
    conf: float,
    interval: Interval = "score",
    lam: float = 1.0,
) -> Shares:
    """λ · naive share + the audit's mean of (gold − λ · model). λ = 1 is the difference estimator.

    Whatever the audit is too small to estimate is NaN.
    """
    shape = audit.both.shape
    if n_audit == 0:
        return Shares(*np.full((4, *shape), np.nan))
    estimate = audit.gold / n_audit + lam * (share_naive - audit.model / n_audit)
    if n_audit == n_corpus:
        return Shares(estimate, np.zeros(shape), estimate, estimate)

    counts, inverse = _distinct_tables(audit, n_audit)
    values = np.array([1 - lam, 1, -lam, 0])
    unaudited = 1 - n_audit / n_corpus
    se = np.sqrt(unaudited * _sample_variance(counts, values, n_audit) / n_audit)
    z = critical_value(conf)
    if interval == "score":
        # Scaling z is the same as scaling the variance in the test statistic.
        below, above = score_margins(counts, values, z * unaudited**0.5)
    else:
        below = above = z * se
    return Shares(estimate, se[inverse], estimate - below[inverse], estimate + above[inverse])


def _distinct_tables(audit: Cells, n_audit: int) -> tuple[Floats, Ints]:
    """The distinct 2 × 2 tables as columns, and the way back. Simulations repeat most tables."""
    inverse = np.zeros(audit.both.size, np.int64)
    for cell in audit:
        inverse, distinct = pd.factorize(inverse * (n_audit + 1) + cell.ravel())
    counts = np.empty((4, len(distinct)))
    counts[:3, inverse] = [cell.ravel() for cell in audit]
    counts[3] = n_audit - counts[:3].sum(axis=0)
    return counts, inverse.reshape(audit.both.shape)


def _sample_variance(counts: Floats, values: Floats, n: int) -> Floats:
    if n == 1:
        return np.full(counts.shape[1], np.nan)
    deviations = values[:, None] - values @ counts / n
    return np.asarray((counts * deviations**2).sum(axis=0) / (n - 1))
