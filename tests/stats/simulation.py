"""Repeated audits of a fixed corpus, for the coverage tests and the coverage benchmark."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from goldcheck.stats.counts import cross_count, distinct_rows
from goldcheck.stats.inputs import ROUNDING
from goldcheck.stats.shares.estimators import Estimators, Shares
from goldcheck.stats.shares.groups import correct_sample_by
from goldcheck.stats.shares.lambda_grid import outcome_matrix, tally_outcomes
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.sample import Sample

BLOCK = 200


@dataclass
class Corpus:
    """Integer codes for each unit."""

    gold: np.ndarray
    model: np.ndarray
    strata: np.ndarray | None = None

    def __post_init__(self):
        self.strata = np.zeros_like(self.gold) if self.strata is None else self.strata
        self.k = max(self.gold.max(), self.model.max()) + 1
        self.sizes = np.bincount(self.strata)
        self.members = [np.flatnonzero(self.strata == h) for h in range(len(self.sizes))]
        self.truth = np.bincount(self.gold, minlength=self.k) / len(self.gold)
        self.counts = cross_count(self.strata, len(self.sizes), self.model, self.k)[:, :-1]

    @classmethod
    def of(cls, frame, model="llm"):
        codes, _ = pd.factorize(frame[["human", model]].to_numpy().ravel())
        return cls(*codes.reshape(-1, 2).T)

    def by(self, labels):
        return replace(self, strata=pd.factorize(labels)[0])

    def allocate(self, n, at_least=10):
        """In proportion to size, but never under `at_least` or over a stratum's size."""
        proportional = np.round(n * self.sizes / self.sizes.sum()).astype(int)
        return np.minimum(np.maximum(proportional, at_least), self.sizes)

    def outcomes(self, audited, replications, seed=1):
        """Blocks of audits that draw `audited[h]` units from each stratum.

        A block counts the units by outcome, stratum, category and replication.
        """
        rng = np.random.default_rng(seed)
        (strata, gold, model), counts, _ = distinct_rows(self.strata, self.gold, self.model)
        matrix = outcome_matrix(strata, len(self.sizes), gold, model, self.k)
        for start in range(0, replications, BLOCK):
            size = min(BLOCK, replications - start)
            drawn = [
                rng.multivariate_hypergeometric(counts[strata == h], n, size)
                for h, n in enumerate(np.atleast_1d(audited))
            ]
            yield (matrix @ np.hstack(drawn).T).reshape(3, -1, self.k, size)

    def audits(self, audited, replications, seed=1, **options):
        design = SamplingDesign.of(self.sizes, np.atleast_1d(audited))
        for outcomes in self.outcomes(audited, replications, seed):
            yield estimate_block(design, outcomes, self.counts, **options)

    def bernoulli_audits(self, rate, replications, seed=1):
        """Each unit of each stratum is drawn at one rate, and the strata are then pooled."""
        (strata, gold, model), counts, _ = distinct_rows(self.strata, self.gold, self.model)
        drawn = np.random.default_rng(seed).binomial(counts, rate, (replications, len(counts)))
        matrix, totals = outcome_matrix(0 * strata, 1, gold, model, self.k), drawn.sum(axis=1)
        for n in np.unique(totals):
            outcomes = (matrix @ drawn[totals == n].T).reshape(3, 1, self.k, -1)
            design = SamplingDesign.of(self.sizes.sum(keepdims=True), np.array([n]))
            yield estimate_block(design, outcomes, self.counts.sum(axis=0, keepdims=True))

    def draw(self, audited, rng):
        """The positions of one audit's units."""
        return np.concatenate(
            [rng.choice(units, n, False) for units, n in zip(self.members, audited, strict=True)]
        )

    def frames(self, rows):
        """The arguments of `gold_correct`."""
        ids = np.arange(len(self.gold))
        coded = pd.DataFrame({"id": ids, "label": self.model, "stratum": self.strata})
        return coded, pd.DataFrame({"id": rows, "label": self.gold[rows]})

    def sample(self, rows):
        return Sample.of(map(str, range(self.k)), self.model, rows, self.gold[rows], self.strata)


def estimate_block(design, outcomes, chosen, **options):
    """The human-only, difference and tuned shares, as (3, 4, replications, categories)."""
    _, n_strata, k, size = outcomes.shape
    chosen = np.repeat(chosen, size, axis=1)
    tally = tally_outcomes(design, outcomes.reshape(3, n_strata, -1), chosen)
    found = Estimators(tally, chosen.sum(axis=0) / design.sizes.sum(), n_strata == 1, **options)
    shares = np.array([found.at(0.0), found.difference, found.tuned[0]])
    return shares.reshape(3, 4, k, size).swapaxes(2, 3)


def estimates(audits):
    """Each estimator's shares, of the shape (replications, categories)."""
    shares = (Shares(*one) for one in np.concatenate(list(audits), axis=2))
    return dict(zip(("human", "difference", "tuned"), shares, strict=True))


def covers(low, high, truth):
    """Over the replications that have an interval."""
    inside = (low - ROUNDING <= truth) & (truth <= high + ROUNDING)
    return inside.sum(axis=0) / (~np.isnan(low)).sum(axis=0)


def coverage(shares, truth):
    return covers(shares.ci_lo, shares.ci_hi, truth)


def squared_error(shares, truth):
    return ((shares.share_corrected - truth) ** 2).mean(axis=0).sum()


def width(shares):
    return (shares.ci_hi - shares.ci_lo).mean()


def group_coverage(corpus, groups, audited, replications, estimator="difference", seed=1):
    """The coverage of each group's shares, and of each one's difference from the one before."""
    rng, n_groups = np.random.default_rng(seed), groups.max() + 1
    sample, shares, gaps = corpus.sample(corpus.draw(audited, rng)), [], []
    for _ in range(replications):
        rows = corpus.draw(audited, rng)
        drawn = replace(sample, audited=rows, human=corpus.gold[rows])
        result = correct_sample_by(
            drawn, groups, "group", ordered=True, estimator=estimator, inference="corpus"
        )
        shares.append([result.table[end] for end in ("ci_lo", "ci_hi")])
        gaps.append([result.differences[end] for end in ("ci_lo", "ci_hi")])
    counts = cross_count(groups, n_groups, corpus.gold, corpus.k)[:, :-1]
    truth = counts / counts.sum(axis=1, keepdims=True)
    shares = np.reshape(shares, (replications, 2, n_groups, corpus.k))
    gaps = np.reshape(gaps, (replications, 2, corpus.k, -1))[..., : n_groups - 1]
    return (
        covers(shares[:, 0], shares[:, 1], truth),
        covers(gaps[:, 0], gaps[:, 1], np.diff(truth, axis=0).T),
    )


def arrivals(sizes, rates, recall=0.7, false_alarms=0.03, seed=0):
    """A topic with its own share in each arrival, which is a stratum."""
    rng, strata = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    gold = rng.random(len(strata)) < np.asarray(rates)[strata]
    model = rng.random(len(strata)) < np.where(gold, recall, false_alarms)
    return Corpus(gold.astype(int), model.astype(int), strata)


def rising_topic():
    """10% of the first tenth of the corpus, and 25% of the rest."""
    return arrivals([2_000, 18_000], [0.10, 0.25])


def nominal(replications):
    return pytest.approx(0.95, abs=4 * (0.95 * 0.05 / replications) ** 0.5)
