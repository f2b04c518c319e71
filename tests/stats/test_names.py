"""A user's names never collide with ours."""

import numpy as np
import pandas as pd
import pytest

from goldcheck.stats import (
    NO_ANSWER,
    Design,
    calibrate,
    compare_labellers,
    gold_correct,
    gold_correct_by,
    label_stability,
    scale_lambda_grid,
    score_theta,
    tune_lambda_ability_risk,
)
from goldcheck.stats.shares.groups import BLANK
from tests.stats.test_correction import frame, notes


def test_a_category_called_no_answer_is_not_the_lack_of_one():
    gold, model = [NO_ANSWER] * 3 + ["a"], [NO_ANSWER, NO_ANSWER, None, "a"]
    scores = compare_labellers(gold, model, resamples=5).model
    assert scores.confusion.loc[NO_ANSWER].to_dict() == {NO_ANSWER: 2, "a": 0, "((no answer))": 1}
    assert scores.n_no_answer == 1
    shifts = label_stability(gold, model).table.set_index("category")["shift"]
    assert shifts.to_dict() == {NO_ANSWER: -0.25, "a": 0, "((no answer))": 0.25}
    unparsed_only = gold_correct(frame([None] * 30 + [NO_ANSWER] * 970), frame("a" * 30))
    assert "'(no answer)', '((no answer))'" in notes(unparsed_only)


def test_a_group_called_blank_is_not_the_lack_of_one():
    coded = frame("abbb" * 30, g=[BLANK, None, "x", "x"] * 30)
    result = gold_correct_by(coded, coded[:80], "g", ordered=True)
    shares = result.table.query("category == 'a'").set_index("group").share_corrected
    assert shares.to_dict() == {"x": 0, BLANK: 1, "((blank))": 0}
    assert {*result.differences.group, *result.differences.versus} == {"x", BLANK}


@pytest.mark.parametrize("by", ["label", "group", "stratum", "id", "category"])
def test_groups_can_come_from_a_column_of_any_name(by):
    coded = frame("aab" * 20, stratum=[0, 1] * 30, group=[*"xyzz"] * 15, category=[*"uv"] * 30)
    gold = frame("abb" * 15)
    result = gold_correct_by(coded, gold, by)
    expected = gold_correct_by(coded.assign(other=coded[by]), gold, "other")
    assert result.to_dict() == expected.to_dict() | {"by": by}
    assert result.table.group.nunique() == coded[by].nunique()


@pytest.mark.parametrize("index", [None, "id"])
def test_items_can_have_the_names_of_our_columns(index):
    names = ["id", "item", "a", "d", "theta", "se"]
    arrays = Design.from_options(items=6, n_generated=1_000).draw(np.random.default_rng(1))
    tables = [pd.DataFrame(array, columns=names).rename_axis(index) for array in arrays]
    tables[2].index += 1_000
    for function in (calibrate, tune_lambda_ability_risk):
        result, expected = function(*tables), function(*arrays)
        assert result.table.equals(expected.table.assign(item=names))
    for rows in (1, 50):
        scores = score_theta(tables[0][:rows], result).theta
        assert scores.tolist() == score_theta(arrays[0][:rows], expected).theta.tolist()
    assert scale_lambda_grid(*tables[:2], 100, replications=2).n_items == 6
