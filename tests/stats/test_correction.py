import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcheck.errors import InputError
from goldcheck.stats import gold_correct, normalise_text
from tests.shared_data import shared

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/correction.json").read_text())


def frame(labels, **columns):
    keys = {} if "text" in columns else {"id": range(len(labels))}
    return pd.DataFrame({"label": list(labels)} | keys | columns)


def notes(result):
    return " ".join(result.notes)


@pytest.mark.parametrize("case", REFERENCE["gold_correct_wald"])
def test_reference_values(case):
    pairs = [cell for cell in case["audit_counts"] for _ in range(cell["n"])]
    model = [pair["model"] for pair in pairs]
    for cell in case["corpus_counts"]:
        model += [cell["model"]] * (cell["n"] - model.count(cell["model"]))
    gold = frame([pair["gold"] for pair in pairs])
    result = gold_correct(frame(model), gold, interval="wald", categories=case["categories"])
    expected = dict(case["expected"])
    pd.testing.assert_frame_equal(
        result.table, pd.DataFrame(expected.pop("table")), atol=1e-9, rtol=0, check_dtype=False
    )
    assert {key: getattr(result, key) for key in expected} == pytest.approx(expected)
    assert ("outside 0 to 1" in notes(result)) == (result.table.share_corrected < 0).any()


@pytest.mark.parametrize(("name", "at_least"), [("politeness", 2), ("banking77", 70)])
def test_intervals_cover_the_human_shares_of_real_corpora(name, at_least):
    corpus = pd.read_csv(shared(f"{name}/corpus.csv"))
    audit = corpus.sample(500, random_state=1)
    result = gold_correct(corpus.assign(label=corpus.llm), audit.assign(label=audit.human))
    table = result.table.set_index("category")
    truth = corpus.human.value_counts(normalize=True)[table.index]
    assert truth.between(table.ci_lo, table.ci_hi).sum() >= at_least


def test_whole_corpus_shares_recover_a_category_that_the_model_refuses():
    result = gold_correct(frame(["a", None, "b", " "] * 50), frame("abbb" * 5))
    assert (result.n_corpus, result.n_parse_failures) == (100, 100)
    assert (result.n_audit, result.n_audit_parse_failures) == (10, 10)
    assert result.table.share_corrected.tolist() == [0.5, 0.5]
    assert result.whole_corpus.share_corrected.tolist() == [0.25, 0.75]
    assert result.whole_corpus.se[1] == pytest.approx(np.sqrt(0.9 * np.var([0, 1] * 10) / 19))


def test_only_matched_test_units_count():
    gold = frame("abbb", id=[0, 1, 2, 99], split=["test", "test", "dev", "test"])
    result = gold_correct(frame("aaaab"), gold)
    assert (result.n_audit, result.n_gold_unmatched, result.accuracy_audit) == (2, 1, 0.5)
    assert "1 gold unit matched nothing" in notes(result)
    assert result.whole_corpus is None


@pytest.mark.parametrize(
    "ids",
    [
        ["2", "0"],
        [2.0, 0.0],
        pd.array([2, 0], "Int32"),
        pd.Categorical([2, 0]),
        pd.Series(["2", 0], dtype=object),
    ],
)
def test_ids_link_whatever_their_type(ids):
    assert gold_correct(frame("abc"), frame("ca", id=ids)).accuracy_audit == 1


def test_leading_zeros_and_large_ids_stay_distinct():
    coded = frame("abcd", id=["7", "007", str(2**60), str(2**60 + 1)])
    assert gold_correct(coded, frame("ad", id=[7, 2**60 + 1])).accuracy_audit == 1


def test_texts_link_across_white_space_and_unicode_forms():
    coded = frame("abbb", text=["caf\u00e9 noir", "twice", "twice", None])
    result = gold_correct(coded, frame("a", text=[" cafe\u0301\u00a0\n noir"], id=[5]))
    assert (result.link_by, result.n_audit, result.n_corpus) == ("text", 1, 4)


@settings(derandomize=True)
@given(st.text())
def test_normalising_is_idempotent(text):
    assert normalise_text(f"\t{normalise_text(text)} ") == normalise_text(text)


def test_the_codebook_fixes_the_rows():
    coded = frame("aab").astype({"label": pd.CategoricalDtype(["unused", "b", "a"])})
    table = gold_correct(coded, frame("ab"), categories=["z", "b", "a"]).table
    assert table.category.tolist() == ["z", "b", "a"]
    assert table.share_naive.tolist() == pytest.approx([0, 1 / 3, 2 / 3])
    assert gold_correct(coded, frame("ab")).table.category.tolist() == ["a", "b"]


def test_integer_labels_with_a_gap_match_text_labels():
    assert gold_correct(frame([0, 1, None]), frame("01")).accuracy_audit == 1


@pytest.mark.parametrize(
    ("coded", "gold"),
    [
        (frame([None, "a"]), frame("a")),
        (frame([None, None]), frame("a")),
        (frame("ab"), frame("a", split=["dev"])),
    ],
)
def test_no_usable_pair_gives_no_corrected_share(coded, gold):
    result = gold_correct(coded, gold)
    assert result.table[["share_corrected", "se", "ci_lo", "ci_hi"]].isna().all(axis=None)
    assert result.accuracy_audit is None
    assert "corrects nothing" in notes(result)


def test_one_pair_has_no_standard_error_and_a_wide_interval():
    result = gold_correct(frame("ab" * 50), frame("a"))
    assert result.table.se.isna().all()
    assert (result.table.ci_hi - result.table.ci_lo > 1).all()
    assert gold_correct(frame("ab"), frame("a"), interval="wald").table.ci_lo.isna().all()


def test_a_census_is_exact():
    table = gold_correct(frame("aaab"), frame("abbb")).table
    assert table.ci_lo.tolist() == table.ci_hi.tolist() == [0.25, 0.75]


def test_a_wald_interval_without_width_is_flagged():
    assert "no width" in notes(gold_correct(frame("ab" * 9), frame("abab"), interval="wald"))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 2), min_size=3, max_size=30), st.randoms())
def test_shares_sum_to_one_in_any_row_order(pairs, random):
    coded, gold = (frame(labels) for labels in zip(*pairs, strict=True))
    gold = gold[: random.randint(2, len(pairs))]
    result = gold_correct(coded, gold)
    assert result.table.share_corrected.sum() == pytest.approx(1)
    shuffled = gold_correct(coded.sample(frac=1, random_state=0), gold[::-1])
    assert shuffled.to_dict() == result.to_dict()


@pytest.mark.parametrize(
    ("coded", "gold", "options", "message"),
    [
        (frame("ab", text=["x", "x "]), frame("a", text=["x"]), {}, "more than once.*id column"),
        (frame("ab", text=["x", "y"]), frame("aa", text=["x", " x"]), {}, "gold repeats the text"),
        (frame("abb", id=[0, 7, "7"]), frame("a"), {}, "coded repeats the id '7'"),
        (frame("ab"), frame("aa", id=[0, 0], split=["dev", "test"]), {}, "gold repeats the id"),
        (frame("ab", id=[0, None]), frame("a"), {}, "coded has no id at index 1"),
        (frame("ab"), frame("z"), {"categories": ["a", "b"]}, "gold has labels outside.*'z'"),
        (frame("az"), frame("a"), {"categories": ["a", "b"]}, "coded has labels outside.*'z'"),
        (frame("ab"), frame(["a", None]), {}, "gold has no label at index 1"),
        (frame("ab"), frame("a", id=[9]), {}, "No gold unit matches"),
        (frame("ab"), frame(""), {}, "gold has no rows"),
        (frame(""), frame("a"), {}, "No gold unit matches"),
        (frame("ab"), frame("a", text=["x"]), {}, "no column to link by"),
        (frame("ab"), frame("a", split=["train"]), {}, "split 'train'"),
        (frame("ab")[["id"]], frame("a"), {}, "coded has no 'label' column"),
        (frame("ab")[["id", "id", "label"]], frame("a"), {}, "more than one column"),
        (["a"], frame("a"), {}, "DataFrame"),
        (frame("ab"), frame("a"), {"conf": 95}, "conf is 95"),
        (frame("ab"), frame("a"), {"interval": "exact"}, "'score' or 'wald'"),
        (frame("ab"), frame("a"), {"estimator": "other"}, "estimator is"),
        (frame("ab"), frame("a"), {"categories": ["a", "b", "a"]}, "repeats 'a'"),
    ],
)
def test_refusals(coded, gold, options, message):
    with pytest.raises(InputError, match=message):
        gold_correct(coded, gold, **options)
