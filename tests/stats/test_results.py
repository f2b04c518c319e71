import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from goldcheck.stats import (
    compare_labellers,
    gold_correct,
    gold_correct_by,
    label_stability,
    plain,
    plan_audit,
    rank_labellers,
    share_lambda_grid,
)

MARKUP = "<script>\x1b[2J"
GOLD, MODEL = [MARKUP, "gold", "gold", "b"], [MARKUP, "gold", "b", "b"]


def correction():
    coded = pd.DataFrame({"id": range(6), "label": [*MODEL, None, "b"]})
    return gold_correct(coded, pd.DataFrame({"id": range(4), "label": GOLD}))


def groups():
    coded = pd.DataFrame({"id": range(4), "label": MODEL, "site": MARKUP})
    return gold_correct_by(coded, coded.assign(label=GOLD), "site")


def comparison():
    return compare_labellers(GOLD, MODEL, [None] * 4).partial(["x"], {MARKUP: 1}, None)


@pytest.mark.parametrize(
    "make",
    [
        correction,
        comparison,
        lambda: comparison().model,
        lambda: share_lambda_grid(GOLD, MODEL, 9),
        groups,
        lambda: label_stability(GOLD, MODEL),
        lambda: rank_labellers(GOLD, {MARKUP: MODEL}),
        lambda: plan_audit(0.1, n_corpus=99, gold=GOLD, model=MODEL),
    ],
)
def test_every_result_prints_safely_and_converts_to_json(make):
    result = make()
    assert "<script>" in str(result)
    assert "\x1b" not in str(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    values = result.to_dict()
    assert json.loads(json.dumps(values, allow_nan=False)) == values
    assert list(values["table"][0]) == list(result.table.columns)


def test_json_has_the_published_keys():
    assert correction().to_dict().keys() >= {
        *("table", "n_corpus", "n_parse_failures", "n_audit", "n_audit_parse_failures"),
        *("n_unaudited", "accuracy_audit", "protocol_hash", "protocol_label", "conf"),
        *("link_by", "sealed"),
    }
    values = comparison().to_dict()
    assert values.keys() >= {
        *("complete", "excerpts_scored", "excluded_ids", "failures", "stopped"),
        *("mcnemar_p", "verdict"),
    }
    scores = list(values["difference"].values()) + [
        values[who][measure]
        for who in ("model", "baseline")
        for measure in ("agreement", "kappa", "agreement_substantive")
    ]
    assert all(score.keys() >= {"estimate", "ci_lo", "ci_hi"} for score in scores)
    assert {"gold": "gold", "label": None, "n": 2} in values["baseline"]["confusion"]


def test_plain_converts_nested_values():
    value = {
        1: (np.int8(2), np.bool_(True), np.float32("nan"), float("inf"), pd.NA),
        "frame": pd.DataFrame({"x": [0.5, None]}, pd.Index(["a", "b"], name="key")),
        "other": [np.arange(2), {"b", "a"}, Path("p"), datetime.date(2027, 1, 2)],
    }
    assert plain(value) == {
        "1": [2, True, None, None, None],
        "frame": [{"key": "a", "x": 0.5}, {"key": "b", "x": None}],
        "other": [[0, 1], ["a", "b"], "p", "2027-01-02"],
    }
    with pytest.raises(TypeError, match="no JSON form"):
        plain(object())
