import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, f1_score

from goldcheck.errors import InputError
from goldcheck.stats import NO_ANSWER, label_stability, rank_labellers

GOLD = list("aabbc" * 8)


def test_labellers_rank_by_agreement_with_paired_differences():
    labels = {"weak": [None, *"abac"] * 8, "strong": list("aabbb" * 8)}
    result = rank_labellers(GOLD, labels, categories=list("abcd"), resamples=500)
    best, weak = result.table.itertuples()
    assert (result.best, best.name, weak.no_answer) == ("strong", "strong", 8)
    assert best.kappa == pytest.approx(cohen_kappa_score(GOLD, labels["strong"]))
    answers = [label or "-" for label in labels["weak"]]
    assert weak.macro_f1 == pytest.approx(f1_score(GOLD, answers, labels=[*"abc"], average="macro"))
    assert weak.ci_lo < weak.difference == pytest.approx(-0.2)
    assert weak.p == pytest.approx(binomtest(8, 24).pvalue)
    assert result.to_dict()["table"][0]["p"] is None


def test_a_fault_names_its_labeller():
    with pytest.raises(InputError, match="For 'short'"):
        rank_labellers(GOLD, {"whole": GOLD, "short": GOLD[1:]})


def test_stability_counts_no_answer_as_a_label():
    result = label_stability([*"aaab", None, None], ["b", "b", None, "b", None, "b"])
    assert (result.n, result.n_moved) == (6, 4)
    assert (result.ci_lo, result.ci_hi) == pytest.approx(
        binomtest(4, 6).proportion_ci(0.95, "wilson")
    )
    assert (result.largest_shift, result.largest_shift_category) == (-0.5, "a")
    assert result.table.category.tolist() == ["a", "b", NO_ANSWER]


def test_labels_can_move_while_the_shares_do_not():
    result = label_stability(list("ab"), list("ba"))
    assert (result.share_moved, result.largest_shift, result.largest_shift_category) == (1, 0, None)
