"""The aligned sample: its entry points, and the weights and real values that it can hold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import proportion_confint

from goldcheck.errors import InputError
from goldcheck.stats import compare_labellers, gold_correct, gold_correct_by, share_lambda_grid
from goldcheck.stats.agreement.comparison import compare_sample
from goldcheck.stats.inputs import MISSING
from goldcheck.stats.shares.correction import correct_sample
from goldcheck.stats.shares.estimators import Estimators
from goldcheck.stats.shares.groups import correct_sample_by
from goldcheck.stats.shares.lambda_grid import sample_lambda_grid
from goldcheck.stats.survey.sample import Sample
from tests.stats.simulation import arrivals
from tests.stats.test_coverage import nominal

NAMES = ["a", "b", "c"]


def labels(codes):
    return pd.Categorical.from_codes(codes, NAMES)


@pytest.mark.parametrize("as_series", [False, True])
def test_aligned_arrays_give_what_frames_and_labels_give(as_series):
    # Over ten strata, whose order as text is not that of their numbers. Stratum 12 has no audit.
    rng, n = np.random.default_rng(1), 2_000
    truth, baseline, groups = rng.integers(3, size=(3, n))
    model = np.where(rng.random(n) < 0.7, truth, rng.integers(MISSING, 3, n))
    codes = rng.integers(MISSING, 13, n)
    rows = rng.choice(np.flatnonzero((codes != MISSING) & (codes != 12)), 300, replace=False)
    strata = pd.Series(codes, dtype="Int32").mask(codes == MISSING)
    narrow = model.astype(np.int8)
    sample = Sample.of(NAMES, narrow, rows, truth[rows], strata if as_series else codes)

    coded = pd.DataFrame({"id": range(n), "label": labels(model), "stratum": strata, "g": groups})
    gold = pd.DataFrame({"id": rows, "label": labels(truth[rows])})
    assert correct_sample(sample).to_dict() == gold_correct(coded, gold).to_dict()
    by_group = gold_correct_by(coded, gold, "g")
    assert correct_sample_by(sample, groups, "g").to_dict() == by_group.to_dict()

    design = {"strata": strata[rows], "sizes": strata.value_counts()}
    aligned = (labels(column[rows]) for column in (truth, model, baseline))
    compared = compare_labellers(*aligned, resamples=50, **design)
    assert compare_sample(sample, baseline[rows], resamples=50).to_dict() == compared.to_dict()

    pairs, sizes = rows[model[rows] != MISSING], strata[model != MISSING].value_counts()
    options = {"strata": strata[pairs], "sizes": sizes, "replications": 20}
    grid = share_lambda_grid(labels(truth[pairs]), labels(model[pairs]), sizes.sum(), **options)
    assert sample_lambda_grid(sample, replications=20).to_dict() == grid.to_dict()

    rate = pd.Series(np.isin(range(n), rows)).groupby(codes).transform("mean")
    assert sample.inclusion == pytest.approx(rate.to_numpy())


def test_columns_of_numbers_give_what_their_codes_give():
    corpus = arrivals([900, 300, 50], [0.2, 0.5, 0.5])
    corpus.model[::17] = MISSING
    coded = corpus.sample(corpus.draw([90, 60, 0], np.random.default_rng(1)))
    model, human = (np.array([[1, 0], [0, 1], [np.nan] * 2])[c] for c in (coded.model, coded.human))
    written_out = Sample.of(coded.names, model, coded.audited, human, corpus.strata)
    result, expected = correct_sample(written_out), correct_sample(coded)
    for name in ("estimators", "whole_corpus", "unaudited"):
        pd.testing.assert_frame_equal(
            getattr(result, name), getattr(expected, name), check_dtype=False
        )
    assert result.accuracy_audit == expected.accuracy_audit


CORPUS = arrivals([4_000, 1_000], [0.3, 0.6], 0.75, 0.15)
AUDITED = [200, 150]


def variables():
    """By name: the fields to set in a sample, and the human values of all units."""
    rng, n = np.random.default_rng(2), len(CORPUS.gold)
    words = rng.lognormal(3 + 0.5 * CORPUS.gold, 0.8)
    chance = np.clip(0.25 + 0.3 * CORPUS.model + 0.2 * CORPUS.gold + rng.normal(0, 0.1, n), 0, 1)
    warmth = 100 * rng.beta(2, 3, (n, 1))
    rated = np.clip(20 + 0.8 * warmth + rng.normal(0, 12, (n, 1)), 0, 100)
    number = {"names": ["warmth"], "model": rated, "predicted": rated, "bounds": (0, 100)}
    return {
        "weighted": ({"weight": words}, CORPUS.gold),
        "probabilities": ({"predicted": np.column_stack([1 - chance, chance])}, CORPUS.gold),
        "number": (number, warmth),
        "weighted number": (number | {"weight": words}, warmth),
    }


VARIABLES = variables()


def audit_of(name, rng):
    """A sample, and each unit's human value, prediction and weight in its last column."""
    (fields, human), rows = VARIABLES[name], CORPUS.draw(AUDITED, rng)
    sample = replace(CORPUS.sample(rows), human=human[rows], **fields)
    y, p = (values if values.ndim == 1 else values[:, -1] for values in (human, sample.predicted))
    return sample, y, p, fields.get("weight", np.ones(len(y)))


def stratified_total(values, rows):
    """The expansion estimator and its standard error, as in any text on survey sampling."""
    by_stratum, sizes = pd.Series(values).groupby(CORPUS.strata[rows]), CORPUS.sizes
    variances = sizes * (sizes - by_stratum.size()) * by_stratum.var() / by_stratum.size()
    return sizes @ by_stratum.mean(), np.sqrt(variances.sum())


@pytest.mark.parametrize("name", VARIABLES)
def test_the_difference_estimator_is_a_ratio_of_two_sums(name):
    sample, y, p, w = audit_of(name, np.random.default_rng(1))
    correction, se = stratified_total((w * (y - p))[sample.audited], sample.audited)
    row = correct_sample(sample).table.iloc[-1]
    assert row.share_corrected == pytest.approx((w @ p + correction) / w.sum(), abs=1e-10)
    assert row.se == pytest.approx(se / w.sum(), abs=1e-10)
    model = sample.model if sample.model.ndim == 1 else sample.model[:, -1]
    assert row.share_naive == pytest.approx(np.average(model, weights=w))


@pytest.mark.parametrize("name", VARIABLES)
def test_the_tuned_estimator_is_the_regression_estimator(name):
    sample, y, p, w = audit_of(name, np.random.default_rng(1))
    rows, x = sample.audited, sm.add_constant(w * p)
    expansion = (CORPUS.sizes / AUDITED)[CORPUS.strata[rows]]
    fit = sm.WLS((w * y)[rows], x[rows], expansion).fit()
    g = x[rows] @ fit.normalized_cov_params @ x.sum(axis=0)
    shares, lam = Estimators.of(sample).tuned
    assert lam[-1] == pytest.approx(fit.params[1])
    assert shares.share_corrected[-1] == pytest.approx(fit.predict(x).sum() / w.sum())
    assert shares.se[-1] == pytest.approx(stratified_total(g * fit.resid, rows)[1] / w.sum())


@pytest.mark.parametrize("name", VARIABLES)
def test_intervals_cover_in_the_corpus_and_in_a_domain(name):
    rng, replications, score, wald = np.random.default_rng(3), 500, [], []
    domain = np.arange(0, len(CORPUS.gold), 2)
    for _ in range(replications):
        sample, y, _, w = audit_of(name, rng)
        whole, part = Estimators.of(sample), Estimators.of(sample.domain(domain))
        truth = [np.average(y, weights=w)] * 2 + [np.average(y[domain], weights=w[domain])]
        estimate, se, low, high = np.array([whole.difference, whole.tuned[0], part.difference]).T[
            -1
        ]
        score.append((low <= truth) & (truth <= high))
        wald.append(abs(estimate - truth) <= 1.96 * se)
    assert np.mean(wald, axis=0) == nominal(replications)
    assert (np.mean(score, axis=0) >= np.mean(wald, axis=0)).all()
    # For a number, the score interval allows for an unseen error that spans the whole range.
    if "number" not in name:
        assert np.mean(score, axis=0) == nominal(replications)


def test_the_interval_of_a_number_is_walds_once_the_audit_is_large():
    fields, human = VARIABLES["number"]
    rows = CORPUS.draw([1_200, 300], np.random.default_rng(1))
    found = Estimators.of(replace(CORPUS.sample(rows), human=human[rows], **fields)).difference
    assert found.ci_hi - found.ci_lo == pytest.approx(3.92 * found.se, rel=0.02)


def test_with_no_error_seen_a_weighted_interval_is_wilsons_at_the_effective_size():
    weight, zeros = np.random.default_rng(1).lognormal(0, 1, 200_000), np.zeros(200_000, int)
    sample = replace(Sample.of(["a", "b"], zeros, np.arange(400), zeros[:400]), weight=weight)
    effective = 400 * weight.mean() ** 2 / (weight**2).mean()
    expected = proportion_confint(0, effective, method="wilson")[1]
    assert Estimators.of(sample).difference.ci_hi[1] == pytest.approx(expected, rel=0.03)


def test_a_domain_keeps_each_units_values_together():
    codes = np.array([0, 1, 2, 0, 1, 2])
    sample = Sample.of(NAMES, codes, np.array([4, 0, 3]), codes[:3], np.array([7, 7, -1, 9, 9, 9]))
    part = replace(sample, weight=np.arange(6.0), cluster=np.arange(6)).domain(np.arange(2, 6))
    assert part.weight.tolist() == part.cluster.tolist() == [3, 4, 5]
    assert dict(zip(part.cluster[part.audited], part.human, strict=True)) == {3: 2, 4: 0}
    assert part.inclusion == pytest.approx(2 / 3)


CODES = np.array([0, 1, 1])
SMALL = Sample.of(NAMES, CODES, np.array([0]), CODES[:1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: replace(SMALL, cluster=CODES[:2]), "differ in length"),
        (lambda: replace(SMALL, human=CODES), "differ in length"),
        (lambda: replace(SMALL, human=np.array([MISSING])), "no human value"),
        (lambda: replace(SMALL, weight=np.array([1, np.nan, 1])), "missing or negative"),
        (lambda: Sample.of(NAMES, CODES, CODES[:1], CODES[:1], CODES - 1), "has a gap"),
        (lambda: correct_sample_by(SMALL, ["x"], "site"), "'site' has 1 values"),
        (lambda: compare_sample(replace(SMALL, human=np.ones((1, 3)))), "labels as codes"),
        (lambda: compare_sample(SMALL, CODES), "baseline has 3"),
        (
            lambda: correct_sample(Sample.of_audit(NAMES, CODES, CODES, [0] * 3, {0: 9})),
            "audit alone",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
