"""Corrected shares under strata, the tuned estimator, and groups."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.errors import InputError
from goldcheck.stats import gold_correct, gold_correct_by
from goldcheck.stats.survey.design import implausible_labels
from tests.stats.simulation import arrivals, rising_topic
from tests.stats.test_correction import REFERENCE, frame, notes


def audit_of(corpus, audited, seed=1):
    return corpus.frames(corpus.draw(audited, np.random.default_rng(seed)))


def test_the_stratified_reference():
    case, coded, gold = REFERENCE["stratified"], [], []
    for h, stratum in enumerate(case["strata"]):
        missed, false = stratum["gold_only"], stratum["model_only"]
        ids = [f"{h}-{i}" for i in range(stratum["units"])]
        coded.append(frame(("a" * false).ljust(len(ids), "b"), id=ids, stratum=[h] * len(ids)))
        labels = ("b" * false + "a" * missed).ljust(stratum["audited"], "b")
        gold.append(frame(labels, id=ids[: len(labels)]))
    row = gold_correct(pd.concat(coded), pd.concat(gold)).table.iloc[0]
    assert row.share_corrected - row.share_naive == pytest.approx(case["mean_difference"], abs=1e-9)
    assert row.se == pytest.approx(case["se"], abs=1e-9)


def test_one_stratum_is_a_simple_random_audit():
    coded, gold = audit_of(arrivals([900], [0.3]), [90])
    assert (
        gold_correct(coded, gold).to_dict() == gold_correct(coded[["id", "label"]], gold).to_dict()
    )


@pytest.mark.parametrize("stratum", [None, "", "late"])
def test_units_that_were_not_sampled_enter_no_corrected_share(stratum):
    coded, gold = audit_of(rising_topic(), [200, 0])
    late = coded.stratum == 1
    result = gold_correct(coded.assign(stratum=np.where(late, stratum, "early")), gold)
    assert result.table.equals(gold_correct(coded[~late], gold).table)
    assert (result.n_corpus, result.n_unaudited, result.n_strata) == (2_000, 18_000, 1)
    assert result.unaudited.share_naive[1] == pytest.approx(coded.label[late].mean())
    assert ("'late'" in notes(result)) == (stratum == "late")


def test_dev_units_do_not_make_a_stratum_audited():
    coded = frame("abab", stratum=[("x", 1), ("x", 1), 7, None])
    result = gold_correct(coded, frame("aaaa", split=["test", "test", "dev", "test"]))
    assert (result.n_corpus, result.n_audit, result.n_unaudited) == (2, 2, 2)
    assert "1 gold unit had no stratum" in notes(result)
    nothing = gold_correct(coded, frame("a", split=["dev"]))
    assert nothing.n_unaudited == 4
    assert nothing.table.share_corrected.isna().all()


def test_a_stratum_whose_audited_units_are_unparsed_widens_the_interval():
    coded = frame([*"ab" * 50, None, None, *"a" * 98], stratum=[0] * 100 + [1] * 100)
    result = gold_correct(coded, frame([*"ab" * 40, "b", "b"], id=[*range(80), 100, 101]))
    assert (result.n_corpus, result.n_audit, result.n_unaudited) == (198, 80, 0)
    assert result.table.ci_lo[0] < 50 / 198
    assert result.whole_corpus.share_corrected[1] == pytest.approx(0.75)


def test_a_single_audited_unit_allows_for_any_share_of_its_stratum():
    coded = frame("ab" * 50 + "a" * 100, stratum=[0] * 100 + [1] * 100)
    result = gold_correct(coded, frame("ab" * 50 + "a"))
    assert result.table.share_corrected[0] == pytest.approx(0.75)
    assert result.table.ci_lo[0] < 0.27
    assert "one audited unit" in notes(result)


def test_the_tuned_estimator_is_the_regression_estimator():
    coded, gold = audit_of(arrivals([2_000, 6_000], [0.2, 0.5], 0.6, 0.3), [150, 100])
    weights = np.where(coded.stratum[gold.id] == 0, 2_000 / 150, 6_000 / 100)
    y, f = gold.label.to_numpy(), coded.label[gold.id].to_numpy()
    intercept, slope = sm.WLS(y, sm.add_constant(f), weights).fit().params
    result = gold_correct(coded, gold, estimator="tuned")
    row = result.estimators.iloc[1]
    assert row.lambda_tuned == pytest.approx(slope)
    assert row.share_tuned == pytest.approx(intercept + slope * coded.label.mean())
    assert row.share_human == pytest.approx(np.average(y, weights=weights))
    assert row.share_tuned == result.table.share_corrected[1]
    assert row.share_corrected == gold_correct(coded, gold).table.share_corrected[1]


def test_a_thin_category_is_not_tuned():
    result = gold_correct(frame("aaab" * 90), frame("aabb" * 9), estimator="tuned")
    assert result.estimators.lambda_tuned.tolist() == [1, 1]


@pytest.mark.parametrize(("recall", "false_alarms"), [(0.5, 0.5), (0.9, 0.1)])
def test_labels_worth_follows_the_correlation(recall, false_alarms):
    result = gold_correct(*audit_of(arrivals([200_000], [0.5], recall, false_alarms), [2_000]))
    assert result.labels_worth == pytest.approx(2_000 / (1 - (recall - false_alarms) ** 2), rel=0.1)
    assert gold_correct(frame("ab" * 90), frame("ab" * 20)).labels_worth is None


@pytest.mark.parametrize("audited", [[7, 11], [13, 29], [30, 49], [3, 23]])
def test_an_audit_with_one_human_label_has_no_worth(audited):
    result = gold_correct(*audit_of(arrivals([700, 1_300], [0, 0], false_alarms=0.3), audited))
    assert result.labels_worth is None
    assert result.estimators.labels_worth.isna().all()


def test_an_audit_balanced_by_label_is_implausible_unless_declared():
    coded = frame("a" * 50 + "b" * 950)
    gold = frame("a" * 30 + "b" * 30, id=range(20, 80))
    assert gold_correct(coded, gold).implausible
    assert "does not look like a random draw" in notes(gold_correct(coded, gold))
    assert not gold_correct(coded.assign(stratum=coded.label), gold).implausible


def test_random_audits_are_seldom_implausible_however_rare_the_labels():
    rng, corpus = np.random.default_rng(1), np.array([[9_000, 500, *[3] * 70], [5, 90, *[1] * 70]])
    audits = np.stack([rng.multivariate_hypergeometric(row, 100, 2_000) for row in corpus], axis=1)
    assert sum(implausible_labels(corpus, audit).any() for audit in audits) <= 2


UNITS = st.tuples(
    st.sampled_from([*"abc", None]),
    st.sampled_from("abc"),
    st.sampled_from([0, 1, 2, None]),
    st.booleans(),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(UNITS, min_size=1, max_size=40), st.integers(1, 4))
@pytest.mark.filterwarnings("error")
def test_any_design_gives_intervals_around_shares_that_sum_to_one(units, copies):
    model, truth, strata, audited = map(list, zip(*units * copies, strict=True))
    coded, gold = frame(model, stratum=strata), frame(truth)[[True, *audited[1:]]]
    result = gold_correct(coded, gold)
    assert result.n_corpus + result.n_parse_failures + result.n_unaudited == len(coded)
    groups = gold_correct_by(coded.assign(g=coded.id % 2), gold, "g", estimator="tuned")
    for table in (result.table, result.whole_corpus, groups.table):
        if table is not None:
            known = table.dropna(subset="share_corrected")
            assert known.share_corrected.between(known.ci_lo, known.ci_hi).all()
    if result.n_audit:
        assert result.table.share_corrected.sum() == pytest.approx(1)
        shuffled = gold_correct(coded[::-1], gold[::-1]).estimators
        pd.testing.assert_frame_equal(shuffled, result.estimators, atol=1e-6)


def test_a_group_is_corrected_by_its_own_audit():
    coded, gold = audit_of(arrivals([3_000], [0.3]), [300])
    coded["site"] = np.select([coded.id < 40, coded.id % 2 == 0], ["tiny", "even"], None)
    result = gold_correct_by(coded, gold, "site", inference="corpus")
    table = result.table.set_index("group")
    own = gold_correct(coded[coded.site == "even"], gold).table
    assert table.loc["even", own.columns].to_numpy().tolist() == own.to_numpy().tolist()
    assert result.too_few == ("tiny",)
    assert table.share_corrected["tiny"].isna().all()
    assert table.share_naive["tiny"].sum() == pytest.approx(1)
    assert "'tiny'" in notes(result)
    gap = result.differences.iloc[0]
    assert (gap.group, gap.versus) == ("(blank)", "even")
    expected = table.share_corrected["(blank)"].iloc[0] - own.share_corrected[0]
    assert gap.difference == pytest.approx(expected)
    assert gap.ci_hi - gap.ci_lo == pytest.approx(
        3.92 * np.hypot(*table.se.dropna()[::2]), rel=0.15
    )


def test_a_period_that_arrived_late_has_naive_shares_only():
    coded, gold = audit_of(arrivals([500, 500], [0.1, 0.3]), [100, 0])
    late = gold_correct_by(coded.assign(month=coded.stratum), gold, "month").table.iloc[-1]
    assert (late.n_corpus, late.n_unaudited) == (0, 500)
    assert late.share_naive == pytest.approx(coded.label[500:].mean())
    assert np.isnan(late.share_corrected)


@pytest.mark.parametrize(
    ("groups", "ordered", "pairs"),
    [
        ("cab", True, ["ba", "cb", "ca"]),
        ("cab", False, ["ba", "ca", "cb"]),
        ("abcddefg", False, ["ad", "bd", "cd", "ed", "fd", "gd"]),
    ],
)
def test_which_groups_are_compared(groups, ordered, pairs):
    coded = frame("x" * 240, g=list(groups * (240 // len(groups))))
    found = gold_correct_by(coded, frame("x" * 120), "g", ordered=ordered).differences
    assert (found.group + found.versus).tolist() == pairs


def test_an_unknown_grouping_is_refused():
    with pytest.raises(InputError, match="one column 'site'"):
        gold_correct_by(frame("ab"), frame("a"), "site")
