"""Differences between groups, and which of many findings are named."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from goldcheck.errors import InputError
from goldcheck.stats import gold_correct, gold_correct_by
from goldcheck.stats.shares.correction import correct_sample
from goldcheck.stats.shares.groups import correct_sample_by
from goldcheck.stats.survey.sample import Sample
from tests.stats.simulation import nominal


def census(counts, size):
    """A group for each count of "yes", all audited."""
    labels = np.concatenate([np.where(np.arange(size) < count, "yes", "no") for count in counts])
    groups = np.repeat(np.arange(len(counts)), size)
    coded = pd.DataFrame({"id": range(len(labels)), "label": labels, "group": groups})
    return coded, coded[["id", "label"]]


def drawn(rng, rates, groups, n_audit, accuracy=0.85):
    """A new corpus from the population, with a new audit of it."""
    truth = (rng.random(len(groups)) < np.asarray(rates)[groups]).astype(int)
    model = np.where(rng.random(len(groups)) < accuracy, truth, 1 - truth)
    rows = rng.choice(len(groups), n_audit, replace=False)
    return Sample.of(["no", "yes"], model, rows, truth[rows])


@pytest.mark.parametrize("counts", [(48, 56), (0, 5), (80, 3)])
def test_with_every_unit_audited_a_population_difference_has_newcombes_interval(counts):
    gap = gold_correct_by(*census(counts, 80), "group").differences.iloc[1]
    expected = confint_proportions_2indep(counts[1], 80, counts[0], 80, method="newcomb")
    assert (gap.ci_lo, gap.ci_hi) == pytest.approx(expected)


def test_a_difference_in_an_audited_corpus_is_certain_and_says_that_it_is_about_the_corpus():
    result = gold_correct_by(*census((40, 41), 80), "group", inference="corpus")
    assert result.differences.iloc[1, 3:].tolist() == pytest.approx([1 / 80] * 3 + [True])
    assert "Differences in this corpus alone" in str(result)
    assert "in the population" in str(gold_correct_by(*census((40, 41), 80), "group"))
    with pytest.raises(InputError, match="inference"):
        gold_correct_by(*census((40, 41), 80), "group", inference="sample")


@pytest.mark.parametrize(
    ("rates", "n_units", "n_audit"),
    [((0.4, 0.4), 600, 300), ((0.1, 0.3), 600, 550), ((0.3, 0.5), 5_000, 400)],
)
def test_a_population_difference_is_covered(rates, n_units, n_audit):
    rng, groups, covered = np.random.default_rng(1), np.arange(n_units) % 2, []
    for _ in range(500):
        result = correct_sample_by(drawn(rng, rates, groups, n_audit), groups, "coin")
        gap = result.differences.iloc[1]
        covered.append(gap.ci_lo <= rates[1] - rates[0] <= gap.ci_hi)
    assert np.mean(covered) == nominal(500)


def test_few_studies_with_many_coin_flip_groups_have_any_clear_difference():
    rng, groups = np.random.default_rng(2), np.arange(900) % 6
    found = [
        correct_sample_by(drawn(rng, [0.4] * 6, groups, 600), groups, "die").differences
        for _ in range(150)
    ]
    assert np.mean([(gaps.ci_lo.gt(0) | gaps.ci_hi.lt(0)).any() for gaps in found]) > 0.2
    assert np.mean([gaps.clear.any() for gaps in found]) <= 0.05 + 4 * (0.05 * 0.95 / 150) ** 0.5


def test_a_narrow_difference_is_clear_alone_and_not_among_many():
    alone = gold_correct_by(*census((30, 46), 100), "group").differences.iloc[1]
    among = gold_correct_by(*census((30, 46, 38, 38, 90), 100), "group").differences
    assert among.iloc[10].drop("clear").tolist() == alone.drop("clear").tolist()
    assert (alone.clear, among.clear[10]) == (True, False)
    assert set(among.group[among.clear]) == {"4"}


def test_a_narrow_miss_is_bias_alone_and_not_among_many():
    model = np.arange(2_000) % 2
    human = np.where(np.arange(200) < 10, 0, model[:200])
    sample = Sample.of(["no", "yes"], model, np.arange(200), human)
    assert correct_sample(sample).biased == ("no", "yes")
    assert correct_sample(sample, family=20).biased == ()
    coded, gold = census((30,), 100)
    assert gold_correct(coded, gold[::2]).biased == ()
