"""`goldcheck run` against a server that we did not write. docs/providers.md shows how to start one.

These tests ask nothing of the labels' quality, so a tiny model will do.
"""

import json
import os

import pytest

from tests.commands import json_of
from tests.shared_data import DATA
from tests.studies import corpus_rows, edit, latest, make_study, query, read_csv, write_csv

URL = os.environ.get("GOLDCHECK_TEST_MODEL_URL")
KEY = "GOLDCHECK_TEST_MODEL_KEY"
UNITS = 10  # too few for cut-offs to stop the run
pytestmark = [
    pytest.mark.skipif(not URL, reason="GOLDCHECK_TEST_MODEL_URL names no model server"),
    pytest.mark.usefixtures("prefect_api"),
]


@pytest.fixture
def study(tmp_path):
    """Of campaign excerpts where they are at hand, and else of our own texts."""
    model = {
        "name": os.environ.get("GOLDCHECK_TEST_MODEL", "smol"),
        "api_key_env": KEY if KEY in os.environ else None,
        "batch_size": 1,
        "max_output_tokens": 48,  # a tiny model often invents entries until it reaches the cap
    }
    path = make_study(tmp_path, URL, n=UNITS, model=model)
    if (excerpts := DATA / "campaign" / "excerpts.csv").exists():
        rows = read_csv(excerpts)[:UNITS]
        topics = sorted({row["gold"] for row in rows} | {"health", "none"})
        write_csv(tmp_path / "corpus.csv", rows)
        write_csv(tmp_path / "gold.csv", [{"id": row["id"], "topic": row["gold"]} for row in rows])
        edit(path, codebook={"variables": {"topic": {"categories": topics}}})
    return path


def test_each_unit_is_coded_once_and_gets_what_the_server_replied(study):
    results = json_of("run", study)
    assert results["run"]["answered"] > 0
    assert results["comparison"]["topic"]["excerpts_scored"] == UNITS
    json_of("run", study)
    calls = query(study, "SELECT prompt, raw_output, input_tokens, served_model FROM calls")
    assert len(calls) == UNITS
    ids = {row["text"]: row["id"] for row in read_csv(study.parent / "corpus.csv")}
    labels = {row["id"]: row for row in read_csv(latest(study, "labels.csv"))}
    for prompt, raw, tokens, model in calls:
        reply, row = json.loads(raw), labels[ids[json.loads(prompt)[0]["text"]]]
        assert (tokens, model) == (reply["usage"]["prompt_tokens"], reply["model"])
        [choice] = reply["choices"]
        if choice["finish_reason"] == "length":
            assert (row["topic"], row["reason"]) == ("", "cut_off")
        else:
            entries = json.loads(choice["message"]["content"])["labels"]
            given = [entry["topic"] for entry in entries if entry["id"] == "1"]
            assert row["topic"] == (given[0] if len(given) == len(entries) == 1 else "")


def test_replies_that_are_cut_off_stop_the_run_and_name_the_setting(study):
    write_csv(study.parent / "corpus.csv", corpus_rows(range(14)))
    edit(study, gold=None, baseline=None, model={"max_output_tokens": 4, "concurrency": 1})
    run = json_of("run", study, status=1)["run"]
    assert (run["stopped"], run["failures"]) == ("cut_off", {"set_aside": 11, "stopped": 3})
    assert "max_output_tokens" in run["stop_message"]


def test_a_text_beyond_the_context_is_excluded_alone_until_max_words_cuts_it(study):
    rows = corpus_rows(range(4))
    rows[2]["text"] = "tax and spend " * 100_000
    write_csv(study.parent / "corpus.csv", rows)
    edit(study, gold=None, baseline=None, model={"batch_size": 4})
    assert json_of("run", study)["run"]["excluded"] == 1
    labels = read_csv(latest(study, "labels.csv"))
    assert [row["id"] for row in labels if row["reason"] == "too_large"] == [rows[2]["id"]]
    edit(study, model={"max_words": 20})
    run = json_of("run", study, "--yes")["run"]
    assert (run["excluded"], run["cut"]) == (0, 1)


@pytest.mark.skipif(KEY not in os.environ, reason="the server takes no key")
def test_a_wrong_key_stops_the_run_at_its_first_request(study, monkeypatch):
    monkeypatch.setenv(KEY, "not-the-right-key")
    assert json_of("run", study, status=1)["run"]["failures"] == {"bad_key": UNITS}
    assert query(study, "SELECT attempts FROM calls") == [(1,)]
