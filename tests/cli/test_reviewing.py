"""Looking at calls, judging them, and exporting labels."""

import json

import openpyxl
import pandas as pd
import pytest

import goldcheck
from tests.commands import goldcheck as command
from tests.commands import json_of
from tests.sheets import fill
from tests.stub import answer, completion, error
from tests.studies import corpus_rows, make_study, query, read_csv, run_plain, write_csv

UNUSABLE = "=cmd() \x1b[31m[bold]no JSON"


@pytest.fixture
def study(tmp_path, stub, database):
    """Call 1-2 was rejected, and 1-3 is cut off."""
    odd = {2: lambda _: error(400), 3: lambda request: completion(request, UNUSABLE, cut_off=True)}
    stub.respond = lambda request: odd.get(request.number, answer)(request)
    path = make_study(tmp_path, stub.url, audited=20, database=database, model={"concurrency": 1})
    run_plain(path)
    return path


def test_calls_are_filtered_and_whatever_the_model_wrote_is_marked_as_its_own(study):
    calls = json_of("calls", study)["calls"]
    assert [call["source"] for call in calls] == ["AI-generated", None, *["AI-generated"] * 2]
    [unusable] = json_of("calls", study, "--reason", "cut_off")["calls"]
    shown = command("calls", study, unusable["id"]).stdout
    assert ("Raw output (AI-generated)" in shown, "\x1b" in shown) == (True, False)
    [its_call] = json_of("calls", study, "--unit", "007")["calls"]
    assert "007" in json_of("calls", study, its_call["id"])["unit_ids"]
    assert "Use one of" in command("calls", study, "--outcome", "good").stderr
    for name in ("calls.jsonl", "calls.csv"):
        assert json_of("calls", study, "--out", study.with_name(name))["calls"] == 4
    first = json.loads(study.with_name("calls.jsonl").read_text().splitlines()[0])
    row = read_csv(study.with_name("calls.csv"))[0]
    assert (first["prompt"], first["unit_ids"]) == (row["prompt"], json.loads(row["unit_ids"]))


def test_only_usable_calls_are_reviewed_and_a_correction_changes_no_score(study):
    for call in ("1-2", "1-3"):
        done = command("review", study, call, "accept")
        assert (done.returncode, "stays pending" in done.stderr) == (2, True)
    before = run_plain(study).to_dict()
    unit = json_of("calls", study, "1-1")["labels"][0]
    right = "tax" if unit["label"] != "tax" else "none"
    json_of("review", study, "1-1", "correct", "--unit", unit["id"], "--label", right.upper())
    json_of("review", study, "1-4", "reject", "--note", "Misread.")
    assert [c["id"] for c in json_of("calls", study, "--review", "correct")["calls"]] == ["1-1"]
    after = run_plain(study).to_dict()
    assert all(before[part] == after[part] for part in ("shares", "correction", "comparison"))
    assert [entry["event"] for entry in after["ledger"]].count("reviewed") == 2
    table = goldcheck.export(study).set_index("id")
    assert table.loc[unit["id"], ["topic", "topic_edit"]].tolist() == [unit["label"], right]
    assert table["review"].value_counts().to_dict() == {"pending": 20, "correct": 10, "reject": 10}
    assert goldcheck.review(study, "1-1", "accept")["labels"][0]["edit"] is None
    assert "topic_edit" not in goldcheck.export(study)


@pytest.fixture
def exported(tmp_path):
    study = make_study(tmp_path, audited=10, model={"provider": "column"})
    extra = {"topic": "=1+1", "year": "2026", "zip": "01234"}
    write_csv(tmp_path / "corpus.csv", [row | extra for row in corpus_rows(range(40))])
    run_plain(study)
    return study


def test_an_export_joins_the_labels_to_every_column_of_the_corpus(exported):
    def export(name):
        return json_of("export", exported, "--out", exported.with_name(name))["path"]

    row = pd.read_parquet(export("out.parquet")).iloc[7]
    assert row[["id", "topic", "topic_corpus", "year", "zip", "source"]].tolist() == [
        *("007", "tax", "=1+1", 2026, "01234", "imported")
    ]
    assert "'=1+1" in exported.with_name(export("out.csv").rpartition("/")[2]).read_text()
    cells = openpyxl.load_workbook(export("out.xlsx")).active[2]
    assert [(c.value, c.data_type) for c in cells[3:5]] == [("=1+1", "s"), (2026, "n")]


def test_gold_labels_leave_only_on_request_and_through_the_ledger(exported):
    looks = "SELECT count(*) FROM ledger WHERE event IN ('new_look', 'recomputation')"
    assert ("topic_gold" in goldcheck.export(exported), query(exported, looks)) == (False, [(1,)])
    table = goldcheck.export(exported, gold=True)
    assert (table["topic_gold"].count(), set(table["topic_inclusion"])) == (10, {0.25})
    assert query(exported, looks) == [(2,)]


@pytest.mark.parametrize("name", ["corpus.csv", "gold.csv", "goldcheck.db", "study.toml"])
def test_an_export_never_replaces_an_input(exported, name):
    before = exported.with_name(name).read_bytes()
    assert command("export", exported, "--out", exported.with_name(name)).returncode == 2
    assert exported.with_name(name).read_bytes() == before


def test_labels_are_not_exported_beside_texts_that_have_since_changed(exported):
    rows = read_csv(exported.with_name("corpus.csv"))
    write_csv(exported.with_name("corpus.csv"), [rows[0] | {"text": "new"}, *rows[1:]])
    assert "has changed since the last run" in command("export", exported).stderr


def test_gold_that_is_newer_than_the_run_is_not_left_out_of_an_export(exported):
    goldcheck.audit.add(exported, fill(goldcheck.audit.draw(exported, 5).sheet))
    for option in ("--gold", "--bundle"):
        assert "gold labels have changed" in command("export", exported, option).stderr
    run_plain(exported)
    assert goldcheck.export(exported, gold=True)["topic_gold"].count() == 15


@pytest.mark.parametrize("out", ["labels.json", "results", "corpus.csv/x.csv", "long.xlsx"])
def test_a_refused_export_is_no_look(exported, out):
    rows = read_csv(exported.with_name("corpus.csv"))
    write_csv(exported.with_name("corpus.csv"), [row | {"zip": "x" * 33_000} for row in rows])
    before = query(exported, "SELECT count(*) FROM ledger")
    assert command("export", exported, "--gold", "--out", exported.parent / out).returncode == 2
    assert query(exported, "SELECT count(*) FROM ledger") == before
