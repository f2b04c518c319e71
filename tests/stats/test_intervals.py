import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.stats import norm
from statsmodels.stats.proportion import proportion_confint

from goldcheck.stats import label_stability
from goldcheck.stats.shares.estimators import Estimators
from goldcheck.stats.shares.lambda_grid import tally_outcomes
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import score_margins
from tests.shared_data import shared
from tests.stats import simulation

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/correction.json").read_text())
SEEDED = settings(derandomize=True, deadline=None, max_examples=150)
TABLES = st.lists(st.integers(0, 3) | st.integers(0, 5000), min_size=4, max_size=4).filter(sum)


def shares(table, *, n_corpus=10**18, conf=0.95, lam=1.0):
    design = SamplingDesign.of(np.array([n_corpus]), np.array([sum(table)]))
    tally = tally_outcomes(design, np.reshape(table[:3], (3, 1, 1)), np.zeros((1, 1)))
    result = Estimators(tally, np.zeros(1), textbook=True, conf=conf).at(lam)
    return result.ci_lo[0], result.share_corrected[0], result.ci_hi[0]


def tango_upper(b, c, n, z, unaudited):
    """By root-finding on Tango's closed-form statistic."""

    def gap(delta):
        linear = -b - c + (2 * n - b + c) * delta
        q = (np.sqrt(max(0, linear**2 + 8 * n * c * delta * (1 - delta))) - linear) / (4 * n)
        variance = unaudited * n * (2 * q + delta * (1 - delta))
        return n * delta - (b - c) - z * np.sqrt(max(0, variance))

    return 1.0 if b == n else brentq(gap, (b - c) / n + 1e-12, 1, xtol=1e-13)


@pytest.mark.parametrize("case", REFERENCE["score_interval_of_mean_difference"])
def test_score_limits_match_the_reference(case):
    b, c = case["gold_only"], case["model_only"]
    low, _, high = shares([0, b, c, case["n"] - b - c])
    # The reference limits come from a bisection that stops near 1e-7.
    assert (low, high) == pytest.approx((case["ci_lo"], case["ci_hi"]), abs=2e-7)


@SEEDED
@given(TABLES, st.integers(1, 10**6), st.sampled_from([0.8, 0.95, 0.999]))
def test_lambda_one_is_tango_with_the_finite_population_factor(table, rest, conf):
    _, b, c, _ = table
    n, z = sum(table), norm.ppf((1 + conf) / 2)
    low, _, high = shares(table, n_corpus=n + rest, conf=conf)
    assert high == pytest.approx(tango_upper(b, c, n, z, rest / (n + rest)), abs=1e-7)
    assert low == pytest.approx(-tango_upper(c, b, n, z, rest / (n + rest)), abs=1e-7)


@SEEDED
@given(TABLES)
def test_lambda_zero_is_wilson(table):
    successes, n = table[0] + table[1], sum(table)
    expected = proportion_confint(successes, n, method="wilson")
    assert shares(table, lam=0.0)[::2] == pytest.approx(expected, abs=1e-9)
    moved = label_stability(np.zeros(n, int), (np.arange(n) < successes).astype(int))
    assert (moved.ci_lo, moved.ci_hi) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("table", [[30, 8, 5, 57], [12, 0, 4, 34], [9, 3, 0, 20], [6, 0, 0, 14]])
def test_between_them_the_limits_invert_the_score_test(table):
    counts, values = np.array(table, float), np.array([0.6, 1, -0.4, 0])
    n, mean = counts.sum(), counts @ values / counts.sum()
    below, above = score_margins(np.zeros(4, int), counts, values - mean, np.array([n]), 1.96)
    for limit in (mean - below[0], mean + above[0]):
        fit = minimize(
            lambda p: -counts @ np.log(p) / n,
            np.full(4, 0.25),
            bounds=[(1e-12, 1)] * 4,
            constraints={"type": "eq", "fun": lambda p, m=limit: [p.sum() - 1, p @ values - m]},
            tol=1e-13,
        )
        variance = fit.x @ (values - limit) ** 2
        assert abs(mean - limit) / np.sqrt(variance / n) == pytest.approx(1.96, abs=1e-4)


@SEEDED
@given(TABLES, st.integers(0, 10), st.integers(1, 10**6))
def test_intervals_hold_the_estimate_and_nest(table, step, rest):
    options = {"lam": step / 10, "n_corpus": sum(table) + rest}
    low, estimate, high = shares(table, **options)
    wide_low, _, wide_high = shares(table, conf=0.99, **options)
    assert wide_low <= low <= estimate <= high <= wide_high
    assert low < high


def coverage(gold, model, n, interval="score", replications=2000):
    """Each category's coverage over random audits of a fixed corpus."""
    audits = simulation.Corpus(gold, model).audits(n, replications, interval=interval)
    result = simulation.estimates(audits)["difference"]
    truth = np.bincount(gold) / len(gold)
    return ((result.ci_lo <= truth) & (truth <= result.ci_hi)).mean(axis=0)


FOUR_SE = 4 * (0.95 * 0.05 / 2000) ** 0.5


@pytest.mark.parametrize("interval", ["score", "wald"])
@pytest.mark.parametrize("n_corpus", [800, 50_000])
def test_coverage_is_nominal_whatever_the_sampling_fraction(interval, n_corpus):
    rng = np.random.default_rng(2)
    gold = rng.choice(3, n_corpus, p=[0.5, 0.3, 0.2])
    model = np.where(rng.random(n_corpus) < 0.6, gold, rng.choice(3, n_corpus, p=[0.1, 0.2, 0.7]))
    assert coverage(gold, model, 400, interval) == pytest.approx(0.95, abs=FOUR_SE)


def real_labels(name):
    corpus = pd.read_csv(shared(f"{name}/corpus.csv"))
    return pd.factorize(corpus[["human", "llm"]].to_numpy().ravel())[0].reshape(-1, 2).T


@pytest.mark.parametrize("n", [200, 500])
def test_coverage_on_politeness(n):
    assert coverage(*real_labels("politeness"), n) == pytest.approx(0.95, abs=FOUR_SE)


@pytest.mark.parametrize("n", [200, 500])
def test_the_worst_rare_category_is_covered_where_wald_fails(n):
    gold, model = real_labels("banking77")
    assert coverage(gold, model, n).min() == pytest.approx(0.95, abs=FOUR_SE)
    assert coverage(gold, model, n, "wald").min() < 0.3
