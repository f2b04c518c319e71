"""Against R's mixedsubjectsirt and mirt."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from goldcheck.stats import (
    Design,
    ability_risk,
    fit_2pl,
    fit_mixed_subjects_mml,
    simulate_design,
    tune_lambda_ability_risk,
    tune_lambda_ability_risk_crossfit,
)
from tests.shared_data import shared
from tests.stats.irt.references import reference, tables


@pytest.mark.parametrize("name", ["informative", "missing"])
@pytest.mark.parametrize("which", range(3))
def test_parameters_and_standard_errors(name, which):
    case = reference(name)
    expected = case["fits"][which]
    fit = fit_mixed_subjects_mml(*tables(case), lam=expected["lambda"], n_quad=case["n_quad"])
    # R's standard errors are not exact under missing responses, so that case has none.
    for column in ("a", "d", "se_a", "se_d") if name == "informative" else ("a", "d"):
        assert_allclose(fit.items[column], expected[column], atol=1e-4, rtol=0)


@pytest.mark.parametrize("expected", reference("informative")["fits"])
def test_ability_risk(expected):
    data = tables(reference("informative"))
    fit = fit_mixed_subjects_mml(*data, lam=expected["lambda"], n_quad=21)
    assert ability_risk(data[0], fit) == pytest.approx(expected["risk"], rel=1e-3)
    assert fit.risk == pytest.approx(expected["risk"], rel=1e-3)
    with_extremes = ability_risk(data[0], fit, extreme_scores=True)
    assert with_extremes == pytest.approx(expected["risk_extremes_included"], rel=1e-3)


def test_tuning_by_search_on_a_grid_and_by_cross_fitting():
    case = reference("informative")
    data, options = tables(case), {"n_quad": 21, "extreme_scores": True}
    tuned = tune_lambda_ability_risk(*data, **options)
    assert tuned.best_lambda == pytest.approx(case["best_lambda_extremes_included"], abs=0.005)
    on_grid = tune_lambda_ability_risk(*data, method="grid", **options)
    assert (on_grid.best_lambda, len(on_grid.curve)) == (0.5, 11)
    crossed = tune_lambda_ability_risk_crossfit(*data, **options)
    expected = case["crossfit_extremes_included"]
    assert_allclose(crossed.lambda_by_fold, expected["lambda_by_fold"], atol=0.005, rtol=0)
    assert crossed.best_lambda == crossed.fit.lam == pytest.approx(expected["lambda"], abs=0.005)


def test_one_shared_slope():
    case = reference("informative")
    expected = case["one_parameter_fit"]
    fit = fit_mixed_subjects_mml(*tables(case), lam=expected["lambda"], n_quad=21, model="1pl")
    for column in "ad":
        assert_allclose(fit.items[column], expected[column], atol=1e-4, rtol=0)


def test_the_published_study_on_its_own_data_sets(monkeypatch):
    study = reference("published_study")
    samples = ([table.astype(np.int8) for table in tables(case)] for case in study["replications"])
    monkeypatch.setattr(Design, "draw", lambda self, rng: next(samples))
    grid = simulate_design(workers=1)
    optima, expected = grid.best_lambda_by_replication, pd.DataFrame(study["curve"])
    assert_allclose(optima, study["best_lambda_by_replication"], atol=0.005, rtol=0)
    assert (round(optima[0], 2), round(grid.mean_best_lambda, 2)) == (0.27, 0.14)
    assert grid.naive_bias["bias"].round(3).tolist() == [-0.119, 0.248]
    assert_allclose(grid.curve["risk"], expected["risk"], rtol=1e-3)
    for column in ("bias_a", "bias_a_se", "bias_d", "bias_d_se", "risk_se"):
        assert_allclose(grid.curve[column], expected[column], atol=1e-4, rtol=0)
    assert (grid.best_lambda, round(grid.gain, 2)) == (0.1, 0.02)


@pytest.mark.parametrize("section", ["lsat6", "lsat7"])
def test_lsat(section):
    fit = fit_2pl(pd.read_csv(shared(f"irt_lsat/{section}.csv")))
    found = fit.items.assign(b=-fit.items["d"] / fit.items["a"])
    for source, tolerance in (("mirt", 2e-4), ("published", 0.003)):
        estimates = pd.read_csv(shared(f"irt_lsat/{source}_2pl_estimates.csv"))
        expected = estimates[estimates["data"] == section]
        assert fit.log_likelihood == pytest.approx(expected["loglik"].iloc[0], abs=1e-3)
        for column in expected[["a", "d", "b"]].dropna(axis="columns"):
            assert np.abs(found[column].to_numpy() - expected[column]).max() < tolerance
