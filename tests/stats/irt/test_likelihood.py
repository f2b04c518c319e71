"""The engine against the model written out row by row, and against finite differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.hermite_e import hermegauss
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit

from goldcheck.stats import ability_risk, fit_2pl, fit_mixed_subjects_mml, score_theta
from goldcheck.stats.irt.likelihood import Likelihood, Model
from goldcheck.stats.irt.patterns import compress
from tests.stats.irt.references import reference, tables


def log_likelihoods(rows, parameters, n_quad=21):
    nodes, weights = hermegauss(n_quad)
    a, d = np.split(parameters, 2)
    p, y = expit(np.outer(nodes, a) + d), rows[:, None, :]
    given_node = np.where(np.isnan(y), 1, np.where(y == 1, p, 1 - p)).prod(axis=2)
    return np.log(given_node @ weights / weights.sum())


def differences(function, at, step=1e-5):
    steps = step * np.eye(len(at))
    return np.array([(function(at + h) - function(at - h)) / (2 * step) for h in steps])


@pytest.mark.parametrize("name", ["2pl", "1pl"])
@pytest.mark.parametrize("n_with_gaps", [0, 300, 1500])
def test_gradient_and_hessian(name, n_with_gaps):
    """1,500 rows make two chunks, so that chunks with and without gaps are also added up."""
    rng, model = np.random.default_rng(1), Model(name, 5, 21)
    rows = rng.integers(2, size=(1500, 5)).astype(float)
    rows[:n_with_gaps][rng.random((n_with_gaps, 5)) < 0.3] = np.nan
    patterns = np.nan_to_num(rows, nan=-1).T.astype(np.int8)
    weights, at = rng.normal(size=1500) / 100, rng.normal(size=model.n_free)

    def derivatives(parameters):
        return Likelihood(model, parameters).derivatives(patterns, weights)

    def plain(parameters):
        return log_likelihoods(rows, parameters[model.source])

    found, scores = derivatives(at), differences(plain, at)
    assert found.loss == pytest.approx(-weights @ plain(at))
    assert_allclose(Likelihood(model, at).scores(patterns), scores, atol=1e-8)
    assert_allclose(found.gradient, -scores @ weights, atol=1e-8)
    assert_allclose(found.hessian, differences(lambda x: derivatives(x).gradient, at), atol=1e-8)


def test_the_sandwich_is_exact_under_missing_responses():
    data, lam = [rows[:200] for rows in tables(reference("missing"))], 0.5
    data[2] = data[2][:150]
    fit = fit_mixed_subjects_mml(*data, lam=lam, n_quad=21)
    at = np.concatenate([fit.items["a"], fit.items["d"]])

    def loss(x):
        observed, predicted, generated = (-log_likelihoods(rows, x).mean() for rows in data)
        return observed + lam * (generated - predicted)

    s_o, s_p, s_g = (differences(lambda x, r=rows: log_likelihoods(r, x), at) for rows in data)
    meat = np.cov(s_o - lam * s_p) / 200 + lam**2 * np.cov(s_g) / 150
    bread = np.linalg.inv(differences(lambda x: differences(loss, x, 1e-3), at, 1e-3))
    assert_allclose(fit.covariance, bread @ meat @ bread, atol=1e-6, rtol=1e-5)


def test_abilities_maximise_each_row_s_likelihood():
    items = pd.DataFrame({"a": [1.2, -0.7, 3.0, 0.4, 1.0], "d": [0.3, 1.0, -4.0, 0.0, -0.5]})
    rows = np.random.default_rng(2).choice([0, 1, np.nan], (60, 5), p=[0.4, 0.4, 0.2])
    scores = score_theta(np.vstack([rows, np.full(5, np.nan)]), items)
    a, d = items.to_numpy().T
    for row, score in zip(rows, scores.itertuples(), strict=False):

        def loss(theta, row=row):
            return np.nansum(np.logaddexp(0, a * theta + d) - row * (a * theta + d))

        best = minimize_scalar(loss, bounds=(-6, 6), options={"xatol": 1e-8}).x
        assert score.theta == pytest.approx(best, abs=1e-4)
        assert score.at_bound == (abs(best) > 5.999) == np.isnan(score.se)
        if not score.at_bound:
            curvature = (loss(best + 1e-3) - 2 * loss(best) + loss(best - 1e-3)) / 1e-6
            assert score.se == pytest.approx(curvature**-0.5, rel=1e-4)
    assert 0 < scores["at_bound"].sum() < 60
    assert np.isnan(scores["theta"].iloc[-1])


def test_the_risk_follows_the_abilities_derivatives_under_missing_responses():
    rows = tables(reference("missing"))[0]
    fit = fit_2pl(rows)
    inside = score_theta(rows, fit)["se"].notna().to_numpy()

    def theta(x):
        items = pd.DataFrame(x.reshape(2, -1).T, columns=["a", "d"])
        return score_theta(rows[inside], items)["theta"].to_numpy()

    g = differences(theta, np.concatenate([fit.items["a"], fit.items["d"]]), 1e-4)
    expected = (g * (fit.covariance @ g)).sum(axis=0).mean()
    assert ability_risk(rows, fit) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("n_items", [3, 39, 40, 100])
def test_patterns_stay_distinct_when_their_keys_outgrow_an_integer(n_items):
    rng = np.random.default_rng(3)
    answers = np.ones((n_items, 2000), np.int8)
    answers[[0, n_items // 2, -1]] = rng.integers(-1, 2, (3, 2000))
    patterns, positions = compress(answers)
    assert patterns.shape[1] == 27
    assert (patterns[:, positions] == answers).all()
