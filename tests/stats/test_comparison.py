import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from goldcheck.errors import InputError
from goldcheck.stats import NO_ANSWER, compare_labellers
from goldcheck.stats.agreement.bootstrap import resample_counts


def labels(n=300, seed=0):
    """Gold, a model that is right about 80% of the time, and a weaker baseline."""
    rng = np.random.default_rng(seed)
    gold = rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05])
    return gold, *(np.where(rng.random(n) < p, gold, rng.integers(4, size=n)) for p in (0.75, 0.5))


def test_scores_match_scikit_learn_and_statsmodels():
    gold, model, baseline = labels()
    model[:20] = 4
    result = compare_labellers(gold, np.where(model == 4, None, model), baseline, residual="0")
    for scores, given_labels in ((result.model, model), (result.baseline, baseline)):
        right = gold == given_labels
        for score, hits in (
            (scores.agreement, right),
            (scores.agreement_substantive, right[gold != 0]),
        ):
            assert (score.correct, score.n, score.estimate) == (hits.sum(), len(hits), hits.mean())
            limits = proportion_confint(hits.sum(), len(hits), method="wilson")
            assert (score.ci_lo, score.ci_hi) == pytest.approx(limits)
        assert scores.kappa.estimate == pytest.approx(metrics.cohen_kappa_score(gold, given_labels))
        precision, recall, _, support = metrics.precision_recall_fscore_support(
            gold, given_labels, labels=range(4)
        )
        np.testing.assert_allclose(
            scores.table[["precision", "recall", "n_gold"]].T, [precision, recall, support]
        )
        expected = metrics.confusion_matrix(gold, given_labels, labels=range(5))[:4]
        np.testing.assert_array_equal(scores.confusion, expected)
    assert result.model.n_no_answer == result.model.confusion[NO_ANSWER].sum() == 20


def test_bootstrap_limits_match_scipy_on_rows():
    def statistics(gold, model, baseline, axis):
        def kappa(other):
            chance = sum((gold == c).mean(axis) * (other == c).mean(axis) for c in range(4))
            return ((gold == other).mean(axis) - chance) / (1 - chance)

        gain = (gold == model).mean(axis) - (gold == baseline).mean(axis)
        return np.array([kappa(model), kappa(model) - kappa(baseline), gain])

    data = labels()
    expected = stats.bootstrap(data, statistics, paired=True, method="percentile", rng=1)
    result = compare_labellers(*data)
    scores = [result.model.kappa, result.difference.kappa, result.difference.agreement]
    assert [s.estimate for s in scores] == pytest.approx(statistics(*data, axis=0))
    # Four Monte Carlo SEs of the gap between two such quantiles.
    assert [s.ci_lo for s in scores] == pytest.approx(expected.confidence_interval.low, abs=0.007)
    assert [s.ci_hi for s in scores] == pytest.approx(expected.confidence_interval.high, abs=0.007)


@pytest.mark.parametrize("counts", [[1, 40, 3, 200, 7], [1, 2, 3], [50, 70]])
def test_pooled_resampling_is_multinomial(counts):
    n = sum(counts)
    draws = np.vstack(list(resample_counts(np.array(counts), 40_000, np.random.default_rng(0))))
    assert len(draws) == 40_000
    assert (draws.sum(axis=1) == n).all()
    expected = stats.multinomial(n, np.array(counts) / n).cov()
    sd = np.sqrt(expected.diagonal())
    assert (draws.mean(axis=0) - counts) / sd == pytest.approx(0, abs=0.02)
    assert (np.cov(draws.T) - expected) / np.outer(sd, sd) == pytest.approx(0, abs=0.035)


def test_kappa_intervals_cover_the_population_value():
    gold, model, _ = labels(100_000)
    truth = metrics.cohen_kappa_score(gold, model)
    kappas = [
        compare_labellers(g, m, resamples=500, conf=0.8).model.kappa
        for g, m in zip(np.split(gold, 250), np.split(model, 250), strict=True)
    ]
    covered = np.mean([k.ci_lo <= truth <= k.ci_hi for k in kappas])
    assert covered == pytest.approx(0.8, abs=4 * (0.8 * 0.2 / 250) ** 0.5)


@pytest.mark.parametrize(
    ("wins", "losses", "better"),
    [(0, 0, None), (4, 4, None), (5, 0, None), (6, 0, "model"), (10, 25, "baseline")],
)
def test_the_verdict_follows_mcnemar(wins, losses, better):
    model, baseline = "a" * wins + "b" * losses + "ab", "b" * wins + "a" * losses + "ab"
    result = compare_labellers(["a"] * len(model), list(model), list(baseline), resamples=10)
    assert result.mcnemar_p == pytest.approx(mcnemar([[1, wins], [losses, 1]]).pvalue)
    assert (result.n_only_model_right, result.n_only_baseline_right) == (wins, losses)
    assert result.better == better
    assert (f"The {better} is" if better else "no clear difference") in result.verdict


def test_a_partial_run_withdraws_the_verdict():
    full = compare_labellers(*labels(), resamples=10)
    result = full.partial(["x", "y"], {"network": 2}, "the user stopped it")
    assert full.better == "model"
    assert (result.complete, result.verdict, result.better) == (False, None, None)
    assert str(result).startswith("Partial run: results on 300 of 302. Excluded: network (2).")
    assert "the user stopped it" in str(result)
    assert "better" not in str(result)


def test_without_a_baseline_only_the_model_is_scored():
    result = compare_labellers(list("abab"), ["a", np.nan, pd.NA, "b"])
    assert (result.baseline, result.difference, result.mcnemar_p, result.verdict) == (None,) * 4
    assert (result.model.agreement.estimate, result.model.n_no_answer) == (0.5, 2)


def test_undefined_scores_say_why():
    result = compare_labellers(["a"] * 3, ["a"] * 3, [None] * 3, residual="a")
    for score in (result.model.kappa, result.model.agreement_substantive, result.difference.kappa):
        assert score.estimate is None
        assert score.reason in str(result)
    assert result.baseline.kappa.estimate == 0


def test_degenerate_resamples_are_disclosed():
    text = str(compare_labellers(list("aab"), list("aab")))
    assert "left out of its interval" in text
    assert "has no width" in text


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), *[st.sampled_from(["a", "b", "c", None])] * 2), min_size=1
    ),
    st.randoms(),
)
def test_row_order_changes_nothing(rows, random):
    before = compare_labellers(*zip(*rows, strict=True), resamples=50)
    random.shuffle(rows)
    assert compare_labellers(*zip(*rows, strict=True), resamples=50).to_dict() == before.to_dict()


def test_the_seed_drives_the_resamples():
    first, second = (compare_labellers(*labels(), resamples=100, seed=s) for s in (1, 2))
    assert first.model.kappa.ci_lo != second.model.kappa.ci_lo


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ((["a"], ["a", "b"]), {}, "gold has 1, model has 2"),
        (([], []), {}, "gold is empty"),
        (([None], ["a"]), {}, "gold has no label"),
        (("ab", "ab"), {}, "gold is a str"),
        ((["a"], pd.DataFrame({"x": ["a"]})), {}, "one-dimensional"),
        ((["a"], ["a"], ["z"]), {"categories": ["a"]}, "baseline has labels outside"),
        ((["a"], ["a"]), {"categories": ["a"], "residual": "z"}, "residual is 'z'"),
        ((["a"], ["a"]), {"resamples": 0}, "resamples is 0"),
        ((["a"], ["a"]), {"seed": -1}, "seed is -1"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(InputError, match=message):
        compare_labellers(*columns, **options)


def test_series_in_different_orders_are_not_paired_by_position():
    gold = pd.Series(list("aabb"))
    with pytest.raises(InputError, match="same index in different orders"):
        compare_labellers(gold, gold[::-1])
    assert compare_labellers(gold, gold.set_axis([7, 8, 9, 5])).model.agreement.estimate == 1


def test_true_is_one_beside_numbers():
    assert compare_labellers([1, 0, 1], [True, False, None]).model.agreement.correct == 2
