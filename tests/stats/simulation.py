"""Repeated audits of a fixed corpus, for the coverage tests and the coverage benchmark."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from goldcheck.stats.counts import CellCounter, Cells, cross_count, distinct_rows
from goldcheck.stats.inputs import ROUNDING
from goldcheck.stats.shares.estimators import Audit
from goldcheck.stats.shares.frames import build_frame
from goldcheck.stats.shares.groups import difference_limits, estimate_groups
from goldcheck.stats.shares.simple import Shares
from goldcheck.stats.survey.design import SamplingDesign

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
        self.counts = cross_count(self.strata, len(self.sizes), self.model, self.k)[:, None, :-1]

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

    def audits(self, audited, replications, seed=1, **options):
        """Blocks of audits that draw `audited[h]` units from each stratum."""
        rng, audited = np.random.default_rng(seed), np.atleast_1d(audited)
        (strata, gold, model), counts = distinct_rows(self.strata, self.gold, self.model)
        members = [strata == h for h in range(len(audited))]
        counters = [CellCounter(gold[rows], model[rows], self.k) for rows in members]
        for start in range(0, replications, BLOCK):
            size = min(BLOCK, replications - start)
            cells = [
                counter(rng.multivariate_hypergeometric(counts[rows], n, size))
                for rows, counter, n in zip(members, counters, audited, strict=True)
            ]
            design = SamplingDesign.of(self.sizes, audited)
            yield Audit(design, Cells(*np.stack(cells, axis=1)), self.counts, **options)

    def bernoulli_audits(self, rate, replications, seed=1):
        """Each unit of each stratum is drawn at one rate, and the strata are then pooled."""
        (_, gold, model), counts = distinct_rows(self.strata, self.gold, self.model)
        drawn = np.random.default_rng(seed).binomial(counts, rate, (replications, len(counts)))
        counter, totals = CellCounter(gold, model, self.k), drawn.sum(axis=1)
        for n in np.unique(totals):
            cells = Cells(*np.array(counter(drawn[totals == n]))[:, None])
            design = SamplingDesign.of(self.sizes.sum(keepdims=True), np.array([n]))
            yield Audit(design, cells, self.counts.sum(axis=0, keepdims=True))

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


def estimates(audits):
    """Each estimator's shares, of the shape (replications, categories)."""
    blocks = [np.array([a.at(0.0), a.difference, a.tuned[0]]) for a in audits]
    shares = (Shares(*one) for one in np.concatenate(blocks, axis=2))
    return dict(zip(("human", "difference", "tuned"), shares, strict=True))


def covers(low, high, truth):
    """Over the replications that have an interval."""
    inside = (low - ROUNDING <= truth) & (truth <= high + ROUNDING)
    return inside.sum(axis=0) / (~np.isnan(low)).sum(axis=0)


def coverage(shares, truth):
    return covers(shares.ci_lo, shares.ci_hi, truth)


def squared_error(shares, truth):
    return ((shares.estimate - truth) ** 2).mean(axis=0).sum()


def width(shares):
    return (shares.ci_hi - shares.ci_lo).mean()


def group_coverage(corpus, groups, audited, replications, estimator="difference", seed=1):
    """The coverage of each group's shares, and of each one's difference from the one before."""
    rng, n_groups = np.random.default_rng(seed), groups.max() + 1
    frame = build_frame(*corpus.frames(corpus.draw(audited, rng)), range(corpus.k))
    found = []
    for _ in range(replications):
        rows = corpus.draw(audited, rng)
        drawn = replace(frame, rows=rows, gold=corpus.gold[rows])
        found.append(estimate_groups(drawn, groups, n_groups, 0.95, estimator)[1])
    shares = np.stack(found, axis=1)
    counts = cross_count(groups, n_groups, corpus.gold, corpus.k)[:, :-1]
    truth = counts / counts.sum(axis=1, keepdims=True)
    _, low, high = difference_limits(Shares(*shares[:, :, 1:]), Shares(*shares[:, :, :-1]))
    return coverage(Shares(*shares), truth), covers(low, high, np.diff(truth, axis=0))


def arrivals(sizes, rates, recall=0.7, false_alarms=0.03, seed=0):
    """A topic with its own share in each arrival, which is a stratum."""
    rng, strata = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    gold = rng.random(len(strata)) < np.asarray(rates)[strata]
    model = rng.random(len(strata)) < np.where(gold, recall, false_alarms)
    return Corpus(gold.astype(int), model.astype(int), strata)


def rising_topic():
    """10% of the first tenth of the corpus, and 25% of the rest."""
    return arrivals([2_000, 18_000], [0.10, 0.25])
