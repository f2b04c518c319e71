"""The assisted estimator: `uv run --group bench python -m benchmarks.assisted [PART ...]`.

Every row audits one fixed corpus again and again, and gives each rival the same audits. Coverage is
that of the worst category, at a nominal 95%. All the parts take about three hours of CPU.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_pointestimate
from threadpoolctl import threadpool_limits

from benchmarks.harness import SHARED_DATA, Scoreboard
from goldcheck.stats.counts import cross_count
from goldcheck.stats.shares.estimators import Estimators, Shares
from goldcheck.stats.shares.groups import correct_sample_by
from tests.stats.assisted_audits import AssistedCorpus, generated
from tests.stats.simulation import coverage, covers

HINTS = {"politeness": ["confidence"], "banking77": ["llm2", "llm3"], "goemotions": []}
OVER_PPI = {"politeness": 1.25, "banking77": 2.0, "goemotions": 1.05}
OVER_TEST_SPLIT, TEST_SHARE, FLOOR = 2.3, 0.7, 0.93


@cache
def load(name):
    frame = pd.read_csv(SHARED_DATA / name / "corpus.csv")
    first_labels = {column: frame[column].str.split(";").str[0] for column in ("human", "llm")}
    return AssistedCorpus(frame.assign(**first_labels), HINTS[name])


@cache
def ppi_share(both, gold_only, model_only, n, n_given, n_units):
    """ppi_py's tuned estimate depends only on a category's counts."""
    counts = [both, gold_only, model_only, n - both - gold_only - model_only]
    y, f = np.repeat([[1.0, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1)
    rest = (np.arange(n_units - n) < n_given - f.sum()).astype(float)
    with np.errstate(all="ignore"):
        return float(np.ravel(ppi_mean_pointestimate(y, f, rest))[0])


def rivals(sample, rng):
    y, f = sample.matrix(sample.human), sample.matrix(sample.model[sample.audited])
    given = sample.matrix(sample.model).sum(axis=0)
    counts = zip(*(part.sum(axis=0) for part in (y & f, y & ~f, f & ~y)), given, strict=True)
    test = rng.random(len(y)) < TEST_SHARE
    return {
        "the test split's difference": given / len(sample.model) + (1.0 * y - f)[test].mean(axis=0),
        "ppi_py tuned": [ppi_share(*cells, len(y), n, len(sample.model)) for *cells, n in counts],
    }


def audit(board, name, corpus, samples, targets=None):
    rng, found, others = np.random.default_rng(2), [], []
    for sample in samples:
        estimators = Estimators.of(sample)
        found.append(estimators.difference)
        others.append(
            {"human-only": estimators.at(0).share_corrected}
            | (rivals(sample, rng) if targets else {})
        )
    shares = Shares(*np.swapaxes(found, 0, 1))
    worst = coverage(shares, corpus.truth).min()
    board.row(f"{name}, coverage", f"{worst:.1%}", "93%", worst >= FLOOR)
    ours = ((shares.share_corrected - corpus.truth) ** 2).sum(axis=1)
    for rival, target in ({"human-only": 1} | (targets or {})).items():
        theirs = ((np.array([other[rival] for other in others]) - corpus.truth) ** 2).sum(axis=1)
        ratio = theirs.mean() / ours.mean()
        se = (theirs - ratio * ours).std() / ours.mean() / len(ours) ** 0.5
        slack = 2 * se if rival == "human-only" else 0  # that target is a tie, within the noise
        board.row(
            f"{name}, squared error of {rival} / ours",
            f"{ratio:.2f} (SE {se:.2f})",
            f"{target:g}",
            ratio + slack >= target,
        )


def precision(board, name, replications):
    targets = {"the test split's difference": OVER_TEST_SPLIT, "ppi_py tuned": OVER_PPI[name]}
    audit(board, f"{name}, 500", load(name), load(name).audits(500, replications), targets)


def sizes(board, name, replications):
    for n in (100, 200, 1_000):
        audit(board, f"{name}, {n}", load(name), load(name).audits(n, replications))


def strata(board, name, replications):
    """By model label, as `audit draw --stratify` draws; and a late arrival at a higher rate."""
    corpus = load(name)
    labels = pd.factorize(corpus.model)[0]
    held = np.bincount(labels)
    plans = {
        tuple(np.clip(np.round(n * held / held.sum()), np.minimum(10, held), held).astype(int))
        for n in (100, 200, 500, 1_000)
    }
    for plan in sorted(plans, key=sum):
        audit(
            board,
            f"{name} by label, {sum(plan)}",
            corpus,
            corpus.audits(plan, replications, labels),
        )
    late = np.random.default_rng(1).random(len(labels)) < np.where(corpus.gold % 2, 0.4, 0.1)
    audit(
        board,
        f"{name} in 2 arrivals, 400",
        corpus,
        corpus.audits([200, 200], replications, 1 * late),
    )


def groups(board, name, replications):
    corpus, limits = load(name), []
    lengths = corpus.frame["text"].str.len()
    longer = 1 * (lengths > lengths.median()).to_numpy()
    for sample in corpus.audits(500, replications):
        table = correct_sample_by(sample, longer, "length", estimator="assisted").table
        limits.append([table["ci_lo"], table["ci_hi"]])
    counts = cross_count(longer, 2, corpus.gold, len(corpus.names))[:, :-1]
    worst = covers(*np.swapaxes(limits, 0, 1), (counts / counts.sum(axis=1)[:, None]).ravel()).min()
    board.row(f"{name}, 500, by length, coverage", f"{worst:.1%}", "93%", worst >= FLOOR)


def useless(board, name, replications):
    """A random model, texts that are shuffled, and hints of pure noise."""
    frame, noise = load(name).frame, generated(len(load(name).gold))[["noise", "die"]]
    shuffled = {
        c: frame[c].sample(frac=1, random_state=n).array for n, c in enumerate(["llm", "text"])
    }
    corpus = AssistedCorpus(frame.assign(**shuffled).join(noise), list(noise))
    for n in (30, 100, 500):
        audit(board, f"{name} with nothing to learn, {n}", corpus, corpus.audits(n, replications))


def main():
    parts = {part.__name__: part for part in (precision, sizes, strata, groups, useless)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--corpus", choices=HINTS, action="append")
    parser.add_argument("--replications", type=int, default=2_000)
    asked, board = parser.parse_args(), Scoreboard()
    with threadpool_limits(1):
        for part in asked.parts or parts:
            for name in asked.corpus or HINTS:
                parts[part](board, name, asked.replications)
    board.finish()


if __name__ == "__main__":
    main()
