"""What fitting and tuning make of good, awkward and bad input."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from goldcheck.errors import InputError
from goldcheck.stats import (
    ConvergenceError,
    ability_risk,
    calibrate,
    fit_2pl,
    fit_mixed_subjects_mml,
    score_theta,
    simulate_2pl,
    tune_lambda_ability_risk,
    tune_lambda_ability_risk_crossfit,
)
from tests.stats.irt.references import frames


def test_simulated_responses_give_their_items_back():
    items = pd.DataFrame({"a": [0.7, 1.0, -1.5, 2.0], "d": [-1.0, 0.0, 0.5, 1.0]})
    rng = np.random.default_rng(0)
    fit = fit_2pl(simulate_2pl(rng.standard_normal(100_000), items, rng=rng))
    assert_allclose(fit.items[["a", "d"]], items, atol=0.07)
    assert fit.notes == ("Reverse-keyed, with a negative slope: 'item3'.",)


@pytest.mark.parametrize("item", ["q1", "q5"])
def test_reversing_an_item_changes_only_its_signs(item):
    plain = calibrate(*frames())
    turned = calibrate(*(frame.assign(**{item: 1 - frame[item]}) for frame in frames()))
    signs = np.where(plain.items["item"] == item, -1, 1)[:, None]
    assert turned.best_lambda == plain.best_lambda
    for fit in ("fit", "naive"):
        before, after = (getattr(result, fit).items[["a", "d"]] for result in (plain, turned))
        assert_allclose(after, signs * before, atol=1e-6)


def test_the_naive_fit_is_the_fit_to_all_rows():
    observed, predicted, generated = frames()
    result = calibrate(observed, predicted, generated)
    pd.testing.assert_frame_equal(
        result.naive.items, fit_2pl(pd.concat([observed, generated])).items
    )
    assert result.gain == pytest.approx(1 - result.fit.risk / fit_2pl(observed).risk)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["gain"] > 0.2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("agreement", [0, 0.8, 1])
def test_the_search_is_as_good_as_a_fine_grid(seed, agreement):
    data = frames(seed, agreement=agreement, n=300)
    searched = tune_lambda_ability_risk(*data)
    fine = tune_lambda_ability_risk(*data, method="grid", grid=np.linspace(0, 1, 51))
    assert searched.fit.risk <= fine.fit.risk * (1 + 1e-5)
    assert searched.best_lambda == pytest.approx(fine.best_lambda, abs=0.012)


def test_columns_match_by_name_and_rows_by_id():
    observed, predicted, generated = frames()
    expected = calibrate(observed, predicted, generated)
    ids = np.arange(len(observed))
    shuffled = predicted.assign(id=ids.astype(float)).sample(frac=1, random_state=0).iloc[:, ::-1]
    found = calibrate(observed.assign(id=ids.astype(str)), shuffled, generated.iloc[:, ::-1])
    pd.testing.assert_frame_equal(found.table, expected.table)


@pytest.mark.parametrize("tune", [tune_lambda_ability_risk, tune_lambda_ability_risk_crossfit])
@pytest.mark.parametrize("other", [{"intercept_shift": 0.8}, {"slope_factor": 2.0}])
def test_another_procedure_for_generated_gives_the_human_only_fit(tune, other):
    observed, predicted, _ = frames()
    generated = frames(**other)[2]
    result = tune(observed, predicted, generated)
    assert (result.best_lambda, result.gain, result.same_procedure.passed) == (0, 0, False)
    assert_allclose(result.items["a"], fit_2pl(observed).items["a"])
    assert "do not come from one procedure" in repr(result)
    assert "biased" in repr(fit_mixed_subjects_mml(observed, predicted, generated, lam=0.2))


def test_the_procedure_check_has_uniform_p_values_on_valid_data():
    results = (
        tune_lambda_ability_risk(*frames(seed), method="grid", grid=[0]) for seed in range(120)
    )
    p_values = np.array([result.same_procedure.p_value for result in results])
    assert abs(p_values.mean() - 0.5) < 4 * (1 / 12 / 120) ** 0.5
    assert (p_values < 0.001).sum() <= 1


def test_without_llm_rows_the_result_is_the_human_only_fit():
    observed, predicted, generated = frames()
    for llm in ((), (predicted, generated[:0]), (predicted * np.nan, generated)):
        result = calibrate(observed, *llm)
        assert (result.best_lambda, result.naive) == (0, None)
        assert "human-only" in result.notes[0]


def test_a_fit_that_does_not_converge_is_no_result():
    data = [frame.assign(q2=frame["q1"]) for frame in frames()]
    for fit in (lambda: fit_2pl(data[0]), lambda: calibrate(*data)):
        with pytest.raises(ConvergenceError, match=r"did not converge: .*'q[12]'"):
            fit()


def test_a_weight_whose_fit_fails_cannot_win():
    result = tune_lambda_ability_risk(*frames(3, n=150, agreement=0), method="grid")
    failed = result.curve[~result.curve["converged"]]
    assert len(failed)
    assert failed["risk"].isna().all()
    assert result.best_lambda not in failed["lam"].tolist()
    assert "could not be chosen" in repr(result)


def cell(frame, value):
    frame = frame.astype(object)
    frame.loc[6, "q3"] = value
    return frame


@pytest.mark.parametrize(
    ("table", "spoil", "message"),
    [
        (1, lambda f: cell(f, 0.73), "predicted has '0.73' for item 'q3' in row 7.*Probabilities"),
        (0, lambda f: cell(f, 2), "observed has '2' for item 'q3' in row 7.*0 or 1"),
        (2, lambda f: cell(f, -1), "generated has '-1' for item 'q3'"),
        (2, lambda f: cell(f, "often"), "generated has 'often' for item 'q3'"),
        (2, lambda f: f.rename(columns={"q2": "x"}), "generated lacks 'q2' and also has 'x'"),
        (2, lambda f: f.to_numpy()[:, :4], "generated has 4 items and observed has 5"),
        (2, lambda f: f[:1], "generated has 1 row"),
        (1, lambda f: f[:-2], "row 499 has no partner"),
        (0, lambda f: f.assign(q4=1), "same answer to 'q4'"),
        (0, lambda f: f.assign(q4=np.nan), "no answer to 'q4'"),
        (0, lambda f: f[["q1", "q2"]], "2 items, and the 2PL model needs 3"),
        (0, lambda f: f[["q1", "q2", "q2"]], "repeats the item 'q2'"),
        (0, lambda f: f["q1"], "observed is not a table"),
    ],
)
def test_bad_input_is_named(table, spoil, message):
    data = frames()
    data[table] = spoil(data[table])
    with pytest.raises(InputError, match=message):
        tune_lambda_ability_risk(*data)


@pytest.mark.parametrize(
    ("last", "message"), [(777, "lacks '499' and also has '777'"), (3, "repeats the id '3'")]
)
def test_ids_that_do_not_pair_are_named(last, message):
    observed, predicted, generated = frames()
    with pytest.raises(InputError, match=message):
        calibrate(
            observed.assign(id=range(500)), predicted.assign(id=[*range(499), last]), generated
        )


def test_a_calibration_scores_as_its_fit_does():
    rows, result = frames()[0], calibrate(*frames())
    pd.testing.assert_frame_equal(score_theta(rows, result), score_theta(rows, result.fit))
    assert ability_risk(rows, result) == pytest.approx(result.fit.risk)


@pytest.mark.parametrize("rng", [-1, 1.5, "seed"])
def test_a_bad_seed_is_refused(rng):
    with pytest.raises(InputError, match="rng is"):
        simulate_2pl([0.0], pd.DataFrame({"a": [1.0], "d": [0.0]}), rng=rng)
