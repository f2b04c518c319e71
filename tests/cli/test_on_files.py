import subprocess
import sys

import pandas as pd
import pytest

from goldcheck.errors import InputError
from goldcheck.stats import compare_labellers, gold_correct
from tests.commands import goldcheck, json_of
from tests.shared_data import shared

IDS = [f"{i:03}" for i in range(120)]
MODEL, GOLD = list("aab" * 40), list("abbaab" * 10)
CODED = {"id": IDS, "label": MODEL}
AUDIT = {"id": IDS[:60], "label": GOLD}


@pytest.fixture
def write(tmp_path):
    def write(name, columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write


def shares(result):
    return {row["category"]: row["share_corrected"] for row in result["table"]}


def test_correct_gives_the_librarys_numbers_without_loading_prefect(write):
    files = write("coded.csv", CODED), write("gold.csv", AUDIT)
    options = {"estimator": "tuned", "interval": "wald", "conf": 0.9}
    expected = gold_correct(pd.DataFrame(CODED), pd.DataFrame(AUDIT), **options).to_dict()
    found = json_of("correct", *files, *(f"--{name}={value}" for name, value in options.items()))
    assert found["table"] == expected["table"]
    command = [sys.executable, "-X", "importtime", "-m", "goldcheck", "correct", *files]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Corrected shares of 120 units" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("prefect", "scipy.stats", "sqlalchemy"))


@pytest.mark.parametrize(
    ("model", "gold", "names"),
    [
        (["Café ", "b"], [" café", "B"], ["café", "B"]),
        (["1.0", "2.0"], ["1", "2"], ["1", "2"]),
        (["1", "0"], ["1.0", "0.0"], ["1", "0"]),
        (["TRUE", "0"], ["Y", "no"], ["yes", "no"]),
    ],
)
def test_spellings_of_one_label_are_one_category(write, model, gold, names):
    coded = {"ID": IDS, "Label ": [model[label == "b"] for label in MODEL]}
    audit = {"id": IDS[:60], "gold": [gold[label == "b"] for label in GOLD]}
    files = write("c.csv", coded, sep=";", encoding="cp1252"), write("g.csv", audit)
    assert shares(json_of("correct", *files)) == pytest.approx(dict.fromkeys(names, 0.5))


def test_strays_gaps_and_the_dev_split_are_counted(write):
    coded = write("c.csv", CODED | {"label": [*MODEL[:-2], "NA", "oops"]})
    audit = write("g.csv", AUDIT | {"label": ["", *GOLD[1:]], "split": ["Test", "DEV"] * 30})
    result = json_of("correct", coded, audit, "--categories", "b, a")
    assert list(shares(result)) == ["b", "a"]
    assert (result["n_parse_failures"], result["n_audit"]) == (2, 29)
    assert "1 row with no label" in " ".join(result["notes"])
    assert "Gold never uses 'oops'" in " ".join(json_of("correct", coded, audit)["notes"])


def test_shares_by_period(write):
    coded = write("c.csv", CODED | {"day": ["31/01/2027", "01/02/2027"] * 60})
    result = json_of("correct", coded, write("g.csv", AUDIT), "--by", "day", "--period", "month")
    first = result["groups"]["differences"][0]
    assert (first["group"], first["versus"]) == ("2027-02", "2027-01")
    assert first["difference"] == pytest.approx(-1 / 3)


def test_both_commands_weight_by_stratum(write):
    strata = ["x"] * 12 + ["y"] * 98 + [""] * 10
    coded, audit = write("c.csv", CODED | {"stratum": strata}), write("g.csv", AUDIT)
    result = json_of("correct", coded, audit)
    assert (result["n_strata"], result["n_unaudited"]) == (2, 10)
    expected = compare_labellers(GOLD, MODEL[:60], strata=strata[:60], sizes={"x": 12, "y": 98})
    assert json_of("compare", audit, coded)["model"] == expected.to_dict()["model"]


def test_compare_reads_one_file_or_three_in_any_row_order(write):
    baseline = list("ab" * 30)
    expected = compare_labellers(GOLD, MODEL[:60], baseline, seed=3).to_dict()["table"]
    one = write("all.csv", {"gold": GOLD, "model": MODEL[:60], "rules": baseline})
    assert json_of("compare", one, "--baseline-column", "rules", "--seed", 3)["table"] == expected
    third = write("b.csv", {"id": IDS[59::-1], "label": baseline[::-1]})
    files = write("g.csv", AUDIT), write("m.csv", CODED), third
    assert json_of("compare", *files, "--seed", 3)["table"] == expected


def test_a_unit_that_a_file_lacks_makes_the_comparison_partial(write):
    model = write("m.csv", {"id": IDS[1:], "label": MODEL[1:], "baseline": "a"})
    result = json_of("compare", write("g.csv", AUDIT), model)
    assert (result["excluded_ids"], result["verdict"]) == (["000"], None)
    assert result["excerpts_scored"] == 59


def test_keyword_rules_score_as_published(write):
    excerpts = pd.read_csv(shared("campaign/excerpts.csv"))
    path = write("all.csv", excerpts.assign(model="none"))
    rules = shared("campaign/keywords.csv")
    scores = json_of("compare", path, "--keywords", rules, "--residual", "None")["baseline"]
    assert (scores["agreement"]["correct"], scores["agreement_substantive"]["correct"]) == (91, 27)


@pytest.mark.parametrize(
    ("audit", "options", "message"),
    [
        ({"id": range(900, 960)}, [], "No gold unit matches"),
        ({"label": ["NA", *GOLD[1:]]}, [], "g.csv, row 2: 'NA' could be a category"),
        ({"label": list("12" * 30)}, [], "Use the same names"),
        ({"label": ["c", *GOLD[1:]]}, ["--categories", "a,b"], "g.csv, row 2: 'c'"),
        ({"label": ""}, [], "has no labels"),
        ({"stratum": "x"}, [], "Give every coded unit its stratum"),
        ({}, ["--gold-column", "human"], "Set --gold-column"),
        ({}, ["--categories", "a,A"], "all different"),
        ({}, ["--by", "label", "--period", "year"], "--by: the column 'label' holds"),
        ({}, ["--period", "year"], "--period needs --by"),
    ],
)
def test_refusals(write, audit, options, message):
    done = goldcheck("correct", write("c.csv", CODED), write("g.csv", AUDIT | audit), *options)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_column_is_never_scored_against_itself(write):
    path = write("c.csv", CODED)
    assert "same column" in goldcheck("compare", path, path).stderr


def visitors(write, gold_ids):
    """The audit holds the last eight of twenty units, and agrees with the model on each."""
    texts, labels = [f"Visitor {n}" for n in range(20)], list("abb" * 7)[:20]
    ids = [
        n + 1 if gold_ids[0] == "1" else 1_300_098_765_432_109_871 + n * 10**13 for n in range(20)
    ]
    audit = {"id": gold_ids, "text": texts[12:], "label": labels[12:]}
    return write("c.csv", {"id": ids, "text": texts, "label": labels}), write("g.csv", audit)


@pytest.mark.parametrize(
    ("gold_ids", "cause"),
    [
        ([str(n) for n in range(1, 9)], "g.csv, row 2: the texts differ"),
        (["1.30022E+18"] * 8, "g.csv, row 2: a spreadsheet has rounded"),
        ([f"{130_021_876_543_210 + n * 10**9}0000" for n in range(8)], "has rounded"),
    ],
)
def test_ids_that_the_texts_contradict_are_refused_and_text_links_instead(write, gold_ids, cause):
    coded, gold = visitors(write, gold_ids)
    for command in (("correct", coded, gold), ("compare", gold, coded)):
        done = goldcheck(*command)
        assert (done.returncode, cause in done.stderr, "--text" in done.stderr) == (2, True, True)
    result = json_of("correct", coded, gold, "--text", "text")
    assert (result["link_by"], result["n_audit"], result["accuracy_audit"]) == ("text", 8, 1)
    assert json_of("compare", gold, coded, "--text", "text")["model"]["agreement"]["correct"] == 8


def test_frames_whose_texts_contradict_their_ids_are_refused(write):
    coded, gold = map(pd.read_csv, visitors(write, [str(n) for n in range(1, 9)]))
    with pytest.raises(InputError, match="gold, index 0: the texts differ"):
        gold_correct(coded, gold)


def test_naming_the_text_column_keeps_ids_that_agree_with_it(write):
    files = write("c.csv", CODED | {"body": "same"}), write("g.csv", AUDIT | {"body": "same"})
    assert json_of("correct", *files, "--text", "body")["link_by"] == "id"


def test_ids_that_lost_their_zeros_link_as_in_a_study(write):
    files = write("c.csv", CODED), write("g.csv", AUDIT | {"id": range(60, 120)})
    assert json_of("correct", *files)["n_audit"] == 60


def test_the_guard_of_a_csv_file_makes_no_other_text(write):
    coded = write("c.csv", CODED | {"text": [f"@{n}" for n in IDS]})
    for keys in ({"id": IDS[:60]}, {}):
        gold = write("g.csv", keys | {"label": GOLD, "text": [f"'@{n}" for n in IDS[:60]]})
        assert json_of("correct", coded, gold)["n_audit"] == 60


def test_a_text_column_of_another_name_is_still_checked_and_a_missing_one_is_refused(write):
    coded, gold = visitors(write, [str(n) for n in range(1, 9)])
    assert "no column 'txet'" in goldcheck("compare", gold, coded, "--text", "txet").stderr
    gold = write("g.csv", pd.read_csv(gold).rename(columns={"text": "body"}))
    assert json_of("compare", gold, coded, "--text", "body")["model"]["agreement"]["correct"] == 8


def test_texts_replace_ids_only_where_they_link_more(write):
    coded = write("c.csv", CODED | {"text": ["twice", "twice", *IDS[2:]]})
    texts = ["twice", "twice", *IDS[2:59], "absent"]
    gold = write("g.csv", AUDIT | {"id": [*IDS[:59], "x"], "text": texts})
    assert json_of("correct", coded, gold, "--text", "text")["n_audit"] == 59
    gold = write("g.csv", AUDIT | {"text": [*texts[:59], "garbled"]})
    assert "texts differ" in goldcheck("correct", coded, gold, "--text", "text").stderr


def test_one_file_needs_no_usable_ids(write):
    one = write("all.csv", {"id": "1", "gold": GOLD, "model": GOLD})
    assert json_of("compare", one)["excerpts_scored"] == 60


@pytest.mark.parametrize("titles", [["a title"] * 60, [""] * 50 + ["a title"] * 10])
def test_keywords_read_the_named_texts_and_no_other_column_called_text(write, titles):
    bodies = [f"word{label} {n}" for n, label in enumerate(GOLD * 2)]
    files = write("g.csv", AUDIT | {"text": titles}), write("m.csv", CODED | {"body": bodies})
    rules = write("k.csv", {"category": ["a", "b"], "keyword": ["worda", "wordb"]})
    result = json_of("compare", *files, "--keywords", rules, "--text", "body", "--id", "id")
    assert result["baseline"]["agreement"]["correct"] == 60
