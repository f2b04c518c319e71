"""The paired comparison and the λ grid on stratified audits."""

import numpy as np
import pytest
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar

from goldcheck.errors import InputError
from goldcheck.stats import compare_labellers, share_lambda_grid

SIZES = {"heavy": 9_000, "light": 1_000}
STRATA = np.repeat(["heavy", "light"], [120, 180])
WEIGHTS = np.repeat([75, 1_000 / 180], [120, 180])


def sample(seed, model=(0.8, 0.3), baseline=(0.6, 0.7)):
    """Each labeller copies gold at a rate for each stratum, and else guesses."""
    rng, heavy = np.random.default_rng(seed), STRATA == "heavy"
    gold, *guesses = rng.integers(3, size=(3, len(heavy)))
    copies = (rng.random(len(heavy)) < np.where(heavy, *rates) for rates in (model, baseline))
    return gold, *(np.where(c, gold, g) for c, g in zip(copies, guesses, strict=True))


def weighted(*labels, **options):
    return compare_labellers(
        *labels, **{"strata": STRATA, "sizes": SIZES, "resamples": 400} | options
    )


def test_weighted_scores_match_scikit_learn():
    gold, model, baseline = sample(1)
    result, options = weighted(gold, model, baseline, residual=0), {"sample_weight": WEIGHTS}
    scores = result.model
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(gold, model, **options)
    assert scores.agreement.estimate == pytest.approx(
        metrics.accuracy_score(gold, model, **options)
    )
    assert scores.kappa.estimate == pytest.approx(metrics.cohen_kappa_score(gold, model, **options))
    assert scores.table.precision.to_numpy() == pytest.approx(precision)
    assert scores.table.recall.to_numpy() == pytest.approx(recall)
    assert scores.macro_f1 == pytest.approx(f1.mean())
    substantive = np.average(gold == model, weights=WEIGHTS * (gold != 0))
    assert scores.agreement_substantive.estimate == pytest.approx(substantive)
    assert (result.weighted, result.test) == (True, "weighted McNemar")


def test_the_verdict_follows_the_weights():
    labels = sample(1, model=(0.9, 0), baseline=(0.5, 0.9))
    assert (weighted(*labels).better, compare_labellers(*labels).better) == ("model", "baseline")


def test_equal_weights_change_nothing():
    labels = sample(1)
    equal = weighted(*labels, sizes={"heavy": 1_200, "light": 1_800})
    assert equal.to_dict() == compare_labellers(*labels, resamples=400).to_dict()


def test_with_all_but_equal_weights_the_weighted_test_is_mcnemars():
    gold, model, baseline = sample(2, (0.7, 0.7), (0.6, 0.6))
    first, second = model == gold, baseline == gold
    result = weighted(gold, model, baseline, sizes={"heavy": 1_200, "light": 1_801})
    table = metrics.confusion_matrix(first, second)
    expected = mcnemar(table, exact=False, correction=False).pvalue
    assert result.test == "weighted McNemar"
    assert result.mcnemar_p == pytest.approx(expected, rel=0.05)


def test_intervals_cover_and_the_test_keeps_its_level():
    # Each labeller is the better in one stratum, and they tie overall.
    rates, replications = {"model": (0.65, 0.15), "baseline": (0.6, 0.6)}, 250
    hits = []
    for seed in range(replications):
        result = weighted(*sample(seed, **rates))
        truths = [
            (result.model.agreement, 0.6 + 0.4 / 3),
            (result.model.kappa, 0.6),
            (result.difference.agreement, 0),
            (result.difference.kappa, 0),
        ]
        hits.append([score.ci_lo <= truth <= score.ci_hi for score, truth in truths])
        assert (result.better is None) == hits[-1][2]
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / replications) ** 0.5)


@pytest.mark.parametrize("strata", ["xxxy", "wxyz", "xxyz"])
@pytest.mark.filterwarnings("error")
def test_strata_of_one_unit_still_vary(strata):
    sizes = {"w": 3, "x": 10, "y": 50, "z": 7, "unseen": 4}
    result = weighted(list("abab"), list("abba"), list("aaab"), strata=list(strata), sizes=sizes)
    assert result.model.kappa.ci_hi - result.model.kappa.ci_lo > 0.5
    assert result.better is None
    assert "strata with no scored unit" in str(result)


def test_the_grid_matches_stratified_sampling_theory():
    gold, model, _ = sample(1)
    grid = share_lambda_grid(gold, model, 10_000, strata=STRATA, sizes=SIZES, replications=2_000)
    curve = grid.curve.query("category == '0'")

    def variance(lam, name):
        own, size = (name == STRATA), SIZES[name]
        spread = np.var(((gold == 0) - lam * (model == 0))[own])
        return (size / 10_000) ** 2 * (1 / own.sum() - 1 / size) * spread

    rmse = [sum(variance(lam, name) for name in SIZES) ** 0.5 for lam in curve.lam]
    assert curve.rmse.tolist() == pytest.approx(rmse, rel=4 / 4_000**0.5)
    assert (curve.bias.abs() < 4 * curve.bias_se).all()
    assert curve.coverage.to_numpy() == pytest.approx(0.95, abs=4 * (0.95 * 0.05 / 2_000) ** 0.5)


def test_lambda_makes_no_difference_in_strata_by_model_label():
    gold, model, _ = sample(1)
    sizes = {0: 500, 1: 1_500, 2: 3_000}
    grid = share_lambda_grid(gold, model, 5_000, strata=model, sizes=sizes, replications=50)
    assert grid.best_lambda is None
    assert "each stratum" in str(grid)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"sizes": None}, "both strata and sizes"),
        ({"sizes": {"heavy": 9_000}}, "lacks the stratum 'light'"),
        ({"sizes": SIZES | {"light": 5}}, "at least 180"),
        ({"strata": STRATA[1:]}, "299 values"),
        ({"strata": [None, *STRATA[1:]]}, "has a gap"),
    ],
)
def test_refusals(design, message):
    with pytest.raises(InputError, match=message):
        weighted(*sample(1), **design)
