"""Which rows a study's scale is calibrated on, and what happens when it cannot be."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from goldcheck.errors import InputError
from goldcheck.stats import calibrate, fit_2pl, score_theta
from goldcheck.study.loading import load_study
from tests.scales import scale_frames, scale_study
from tests.studies import edit, latest, run_plain


def assert_same(found, expected):
    assert_allclose(
        found.items.drop(columns="item"), expected.items.drop(columns="item"), atol=1e-6
    )


def test_the_flow_calibrates_scores_and_simulates(tmp_path):
    tables = [frame.astype(float) for frame in scale_frames()]
    tables[0].iloc[:20, 0] = tables[1].iloc[10:40, 1] = np.nan
    tables[1].iloc[50:60] = tables[2].iloc[:25] = np.nan  # the model gave no answer at all
    path = scale_study(tmp_path, tables)
    results = run_plain(path)
    assert_same(results.calibration, calibrate(*tables))
    assert results.calibration.best_lambda > 0.3
    grid = results.to_dict()["lambda_grid"]["scale"]
    assert (grid["n_observed"], grid["n_generated"], len(grid["curve"])) == (300, 700, 11)
    labels = pd.read_csv(latest(path, "labels.csv"))
    expected = score_theta(pd.concat(tables[1:]), results.calibration.fit)
    assert_allclose(labels[["theta", "theta_se"]], expected[["theta", "se"]], atol=1e-4)
    assert labels["theta"].isna().sum() == 35


def test_dev_units_give_the_model_s_answers_and_never_their_gold(tmp_path):
    observed, predicted, generated = scale_frames()
    split = observed.assign(split=["dev"] * 50 + ["test"] * 250)
    path = scale_study(tmp_path, gold={"test_share": None})
    split.to_csv(tmp_path / "gold.csv", index_label="id")
    expected = calibrate(observed[50:], predicted[50:], pd.concat([predicted[:50], generated]))
    assert_same(run_plain(path).calibration, expected)


def test_units_that_the_audit_could_not_draw_are_scored_but_not_fitted(tmp_path):
    path = scale_study(tmp_path)
    before = run_plain(path).calibration
    with (tmp_path / "corpus.csv").open("a") as corpus:
        corpus.writelines(f"new{n},1,1,1,0,later {n}\n" for n in range(200))
    assert_same(run_plain(path).calibration, before)
    assert pd.read_csv(latest(path, "labels.csv"))["theta"].count() == 1200


@pytest.mark.parametrize(
    ("changes", "n_generated", "reason"),
    [({"gold": {"sample": "other"}}, 700, "not a random sample"), ({}, 0, "has 0 rows")],
)
def test_other_gold_or_a_census_gives_the_human_only_fit(tmp_path, changes, n_generated, reason):
    observed, predicted, generated = scale_frames()
    results = run_plain(
        scale_study(tmp_path, (observed, predicted, generated[:n_generated]), **changes)
    )
    assert_same(results.calibration, fit_2pl(observed))
    assert results.calibration.best_lambda == 0
    assert reason in results.calibration.notes[0]
    assert "scale" not in results.lambda_grid
    assert "λ grid is left out" in results.left_out[-1]


def test_one_shared_slope(tmp_path):
    results = run_plain(scale_study(tmp_path, scale={"model": "1pl"}))
    assert results.calibration.items["a"].nunique() == 1
    assert results.lambda_grid["scale"].model == "1pl"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda frame: frame.assign(q3=1), "same answer to 'q3'"),
        (lambda frame: frame.assign(q2=frame["q1"]), "did not converge"),
    ],
)
def test_an_impossible_fit_loses_no_other_analysis(tmp_path, spoil, reason):
    path = scale_study(tmp_path, [spoil(frame) for frame in scale_frames()])
    results = run_plain(path)
    assert (results.calibration, results.exit_status, len(results.correction)) == (None, 0, 4)
    assert reason in results.left_out[-1]
    assert "theta" not in pd.read_csv(latest(path, "labels.csv"))


def test_without_gold_there_is_no_calibration(tmp_path):
    results = run_plain(scale_study(tmp_path, gold=None))
    assert results.calibration is None
    assert "No test unit has a gold answer" in results.left_out[-1]


def test_an_audit_with_unequal_weights_is_never_fitted_unweighted(tmp_path):
    study = scale_study(tmp_path, gold={"drawn_from": datetime.now(UTC).date()})
    whole = {name: (tmp_path / name).read_text() for name in ("corpus.csv", "gold.csv")}
    for name, content in whole.items():  # a census of 250, and later 50 of 750
        (tmp_path / name).write_text("".join(content.splitlines(keepends=True)[:251]))
    run_plain(study)
    for name, content in whole.items():
        (tmp_path / name).write_text(content)
    results = run_plain(study)
    assert (results.calibration, results.lambda_grid.get("scale")) == (None, None)
    assert "unequal rates" in results.left_out[-1]


@pytest.mark.parametrize("name", ["scale", "Theta", "theta_se"])
def test_no_variable_can_take_the_scale_s_names(tmp_path, name):
    path = edit(scale_study(tmp_path), codebook={"variables": {name: {"question": "Is it?"}}})
    with pytest.raises(InputError, match="is taken"):
        load_study(path)
