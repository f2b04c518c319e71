"""Coverage, width and error of shares: `uv run --group bench python -m benchmarks.coverage`.

Every row audits one fixed corpus again and again, and holds each interval against that corpus's
human share. Coverage is that of the worst category, at a nominal 95%.
"""

import sys

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci

from benchmarks.harness import SHARED_DATA, Scoreboard
from goldcheck.stats import gold_correct, plan_audit
from tests.stats.simulation import (
    Corpus,
    arrivals,
    coverage,
    covers,
    estimates,
    group_coverage,
    rising_topic,
    squared_error,
    width,
)

REPLICATIONS = 4_000
SIMPLE_REPLICATIONS = 20_000  # cheap, and the worst of 77 noisy figures is biased low
SIZES = (200, 500)
ESTIMATORS = ("difference", "tuned")
FLOOR = 0.93


def cover(board, name, found, truth):
    for estimator in ESTIMATORS:
        shares = found[estimator]
        worst = coverage(shares, truth).min()
        measured = f"covers {worst:.1%}, width {width(shares):.4f}"
        board.row(f"{name}, {estimator}", measured, "93%", worst >= FLOOR)


def against_human(board, name, found, truth, target=1.0):
    gain = squared_error(found["human"], truth) / squared_error(found["tuned"], truth)
    # Strata by model label make the two estimators one, but for rounding.
    met = gain >= target - 1e-9
    board.row(f"{name}, human-only error / tuned", f"{gain:.2f}", f"{target:g}", met)


def simple(board, name, corpus, n):
    name, polite = f"{name}, {n}", name == "politeness"
    found = estimates(corpus.audits(n, SIMPLE_REPLICATIONS))
    wald = estimates(corpus.audits(n, SIMPLE_REPLICATIONS, interval="wald"))
    cover(board, name, found, corpus.truth)
    for estimator in ESTIMATORS:
        ratio = width(found[estimator]) / width(wald[estimator])
        worst = coverage(wald[estimator], corpus.truth).min()
        board.row(
            f"{name}, {estimator}, width / Wald's",
            f"{ratio:.3f} (Wald covers {worst:.1%})",
            "1.05" if polite else "",
            ratio <= 1.05 or not polite,
        )
    against_human(board, name, found, corpus.truth, 1.15 if polite else 1.0)
    ppi(board, name, corpus, n)


def ppi(board, name, corpus, n):
    """ppi_py with the unaudited units as its unlabelled data, λ = 1 and tuned for each category.

    It aims at a population's mean, not this corpus's, and has no finite-population factor. Its
    limits depend only on a category's counts, so each distinct table is computed once.
    """
    cells = np.concatenate(list(corpus.outcomes(n, REPLICATIONS)), axis=3)[:, 0].swapaxes(1, 2)
    chosen = np.broadcast_to(corpus.counts.sum(axis=0), cells.shape[1:])
    tables, back = np.unique(
        np.stack([*cells, chosen], -1).reshape(-1, 4), return_inverse=True, axis=0
    )
    for label, lam in (("λ = 1", 1), ("tuned", None)):
        limits = []
        for both, gold_only, model_only, total in tables:
            counts = [both, gold_only, model_only, n - both - gold_only - model_only]
            y, f = np.repeat([[1.0, 1, 0, 0], [1, 0, 1, 0]], counts, axis=1)
            rest = (np.arange(len(corpus.gold) - n) < total - f.sum()).astype(float)
            with np.errstate(all="ignore"):
                limits.append(np.ravel(ppi_mean_ci(y, f, rest, alpha=0.05, lam=lam)))
        low, high = np.array(limits)[back.reshape(chosen.shape)].transpose(2, 0, 1)
        worst = covers(low, high, corpus.truth).min()
        measured = f"covers {worst:.1%}, width {np.nanmean(high - low):.4f}"
        board.row(f"{name}, ppi_py {label}", measured)


def stratified(board, name, corpus, audited):
    found = estimates(corpus.audits(audited, REPLICATIONS))
    cover(board, f"{name}, {np.sum(audited)}", found, corpus.truth)
    against_human(board, f"{name}, {np.sum(audited)}", found, corpus.truth)


def growing(board):
    rising = rising_topic()
    early = Corpus(rising.gold[rising.strata == 0], rising.model[rising.strata == 0])
    found = estimates(early.audits(200, REPLICATIONS))
    cover(board, "rising topic, 200, for the first tenth", found, early.truth)
    shift = rising.counts.sum(axis=0) / len(rising.gold) - early.counts[0] / len(early.gold)
    shares = found["difference"]
    stale = covers(shares.ci_lo + shift, shares.ci_hi + shift, rising.truth).min()
    board.row("rising topic, that audit stretched over all", f"covers {stale:.1%}")
    result = gold_correct(*rising.frames(rising.draw([200, 0], np.random.default_rng(1))))
    claimed = f"{result.n_corpus:,} corrected, {result.n_unaudited:,} unaudited"
    board.row("rising topic, before a second draw", claimed, "2,000", result.n_corpus == 2_000)
    for audited in ([200, 200], [200, 1_800]):
        stratified(board, "rising topic in 2 arrivals", rising, audited)
    weekly = arrivals([100] * 52, np.linspace(0.10, 0.25, 52))
    stratified(board, "52 weekly strata", weekly, [4] * 52)
    for rate in (0.04, 0.1):
        found = estimates(weekly.bernoulli_audits(rate, REPLICATIONS))
        cover(board, f"52 weeks drawn at {rate:.0%} and pooled", found, weekly.truth)


def grouped(board, name, corpus, groups, audited):
    for estimator in ESTIMATORS:
        shares, gaps = group_coverage(corpus, groups, audited, REPLICATIONS, estimator)
        measured = f"covers {shares.min():.1%}, differences {gaps.min():.1%}"
        met = min(shares.min(), gaps.min()) >= FLOOR
        board.row(f"{name}, {np.sum(audited)}, {estimator}", measured, "93%", met)


def planned(board, name, corpus, wanted, pilots=200):
    rng, sizes, widest = np.random.default_rng(1), [], []
    for seed in range(pilots):
        rows = corpus.draw([100], rng)
        pairs = {"gold": corpus.gold[rows], "model": corpus.model[rows]}
        sizes.append(plan_audit(wanted, n_corpus=len(corpus.gold), **pairs).n_test)
        shares = estimates(corpus.audits(sizes[-1], 20, seed))["difference"]
        widest.extend((shares.ci_hi - shares.ci_lo).max(axis=1))
    board.row(
        f"{name}, width {wanted} planned from pilots of 100",
        f"median size {np.median(sizes):.0f}, median widest {np.median(widest):.4f}, "
        f"met in {np.mean(np.array(widest) <= wanted):.0%}",
    )


def main():
    if not SHARED_DATA.exists():
        sys.exit(f"This needs politeness/corpus.csv and banking77/corpus.csv in {SHARED_DATA}.")
    board = Scoreboard()
    frames = {n: pd.read_csv(SHARED_DATA / n / "corpus.csv") for n in ("politeness", "banking77")}
    corpora = {name: Corpus.of(frame) for name, frame in frames.items()}
    for name, corpus in corpora.items():
        for n in SIZES:
            simple(board, name, corpus, n)
    polite, bank = corpora.values()
    found = estimates(bank.audits(1_000, SIMPLE_REPLICATIONS))
    worst = ", ".join(f"{e} {coverage(found[e], bank.truth).min():.1%}" for e in ESTIMATORS)
    board.row("banking77, 1000", f"covers: {worst}")
    polite_strata, bank_strata = polite.by(polite.model), bank.by(bank.model)
    for audited in ([10, 10], [100, 100], polite_strata.allocate(500)):
        stratified(board, "politeness by label", polite_strata, audited)
    for n in (0, 1_000):
        stratified(board, "banking77 by label", bank_strata, bank_strata.allocate(n))
    earlier = bank.by(frames["banking77"]["llm2"])
    stratified(board, "banking77 by another model's label", earlier, earlier.allocate(0))
    growing(board)
    hedge = frames["politeness"]["hedge"].to_numpy()
    grouped(board, "politeness, groups by hedge", polite, hedge, [500])
    fifths = np.arange(len(hedge)) * 5 // len(hedge)
    grouped(board, "politeness by label, 5 groups", polite_strata, fifths, [150, 50])
    halves = np.arange(len(bank.gold)) % 2
    grouped(board, "banking77, 2 groups", bank, halves, [500])
    grouped(board, "banking77 by label, 2 groups", bank_strata, halves, bank_strata.allocate(0))
    planned(board, "politeness", polite, 0.1)
    planned(board, "banking77", bank, 0.03)
    board.finish()


if __name__ == "__main__":
    main()
