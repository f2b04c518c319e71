import numpy as np
import pytest

from goldcheck.errors import InputError
from goldcheck.stats import share_lambda_grid

GOLD = np.repeat(list("aabbc"), [135, 15, 75, 75, 20])
MODEL = np.repeat(list("ababc"), [135, 15, 75, 75, 20])


@pytest.mark.parametrize("n_corpus", [500, 10**7])
def test_the_curve_matches_sampling_theory(n_corpus):
    grid = share_lambda_grid(GOLD, MODEL, n_corpus, replications=4000)
    curve = grid.curve.query("category == 'a'")
    y, f = GOLD == "a", MODEL == "a"
    rmse = [np.sqrt((1 / len(y) - 1 / n_corpus) * np.var(y - lam * f)) for lam in curve.lam]
    assert curve.lam.tolist() == pytest.approx(np.linspace(0, 1, 11))
    assert curve.rmse.tolist() == pytest.approx(rmse, rel=4 / 8000**0.5)
    assert curve.bias_se.to_numpy() == pytest.approx(curve.rmse / 4000**0.5, rel=0.01)
    assert (curve.bias.abs() < 4 * curve.bias_se).all()
    assert curve.coverage.to_numpy() == pytest.approx(0.95, abs=4 * (0.95 * 0.05 / 4000) ** 0.5)
    naive = grid.naive_bias.iloc[0]
    assert naive.bias == pytest.approx(f.mean() - y.mean(), abs=4 * naive.bias_se)
    optimum = np.cov(y, f)[0, 1] / np.var(f, ddof=1)
    assert grid.best_lambda_by_category["a"] == pytest.approx(optimum, abs=0.1)


def test_uninformative_categories_stay_out_of_the_overall_figures():
    grid = share_lambda_grid(GOLD, MODEL, 5000, categories=list("abcd"), replications=300)
    assert grid.uninformative == ("c", "d")
    assert grid.best_lambda_by_category["c"] is None
    mse = grid.curve.query("category in ['a', 'b']").groupby("lam").rmse.agg(lambda r: r @ r / 2)
    assert grid.overall.rmse.tolist() == pytest.approx(np.sqrt(mse).tolist())
    assert grid.best_lambda == mse.idxmin()
    assert len(grid.best_lambda_by_replication) == 300
    assert len(set(grid.best_lambda_by_replication)) > 3
    assert "simulation from this audit" in str(grid)


@pytest.mark.parametrize(
    ("gold", "model", "n_corpus", "note"),
    [
        (GOLD, MODEL, len(GOLD), "Every unit was audited"),
        (GOLD, GOLD, 5000, "agrees with gold on the whole audit"),
        (GOLD, ["a"] * len(GOLD), 5000, "makes no difference"),
        (["a"], ["b"], 5000, "too small"),
    ],
)
def test_no_lambda_is_best_when_the_audit_cannot_tell(gold, model, n_corpus, note):
    grid = share_lambda_grid(gold, model, n_corpus, replications=20)
    assert grid.best_lambda is None
    assert set(grid.best_lambda_by_replication) == {None}
    assert note in str(grid)


def test_results_depend_on_the_seed_and_not_on_row_order():
    def run(step, seed):
        return share_lambda_grid(GOLD[::step], MODEL[::step], 900, replications=20, seed=seed).curve

    assert run(1, 1).equals(run(-1, 1))
    assert not run(1, 1).equals(run(1, 2))


@pytest.mark.parametrize(
    ("gold", "model", "n_corpus", "message"),
    [
        (["a", "b"], ["a", None], 9, "Leave parse failures out"),
        (["a", "b"], ["a", "b"], 1, "n_corpus is 1"),
        ([], [], 9, "gold is empty"),
    ],
)
def test_refusals(gold, model, n_corpus, message):
    with pytest.raises(InputError, match=message):
        share_lambda_grid(gold, model, n_corpus)
