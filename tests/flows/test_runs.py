"""Whole runs of 40 test units in batches of ten, through Prefect, HTTP and SQLite."""

import asyncio
import json
import signal
import threading
from dataclasses import replace

import pytest

import goldcheck
from goldcheck.analysis.results import ANALYSES
from tests.commands import start, wait_for
from tests.stub import RESET, answer, completion, error
from tests.studies import latest, make_study, read_csv

pytestmark = pytest.mark.usefixtures("prefect_api")


@pytest.fixture
def study(tmp_path, stub):
    return make_study(tmp_path, stub.url, model={"concurrency": 1})


def test_a_lost_network_excludes_the_rest_and_a_rerun_sends_exactly_those(study, stub):
    stub.respond = lambda request: answer(request) if request.number <= 2 else RESET
    results = goldcheck.run(study)
    comparison = results.comparison["topic"]
    assert (results.exit_status, results.run.failures) == (3, {"network": 20})
    assert (comparison.model.agreement.correct, comparison.model.agreement.n) == (20, 20)
    assert (comparison.baseline.agreement.n, len(comparison.excluded_ids)) == (20, 20)
    assert (comparison.complete, comparison.verdict) == (False, None)
    assert "Partial run: results on 20 of 40" in latest(study, "report.html").read_text()

    lost = set(stub.texts[20:])
    stub.respond = answer
    stub.forget()
    results = goldcheck.rerun(study)
    assert sorted(stub.texts) == sorted(lost)
    assert (results.exit_status, results.run.answered) == (0, 40)
    assert results.comparison["topic"].better == "model"
    assert len(list(study.parent.glob("results/*-run-*/results.json"))) == 2


def test_a_rejected_key_gives_no_results_and_marks_nothing_ai_generated(study, stub):
    stub.respond = lambda _: error(401)
    results = goldcheck.run(study)
    assert (stub.count, results.exit_status, results.run.stopped) == (1, 1, "bad_key")
    assert results.correction == results.comparison == results.lambda_grid == {}
    assert "new_look" not in [entry["event"] for entry in results.ledger]
    for name in ("report.html", "results.json", "labels.csv"):
        assert "AI-generated" not in latest(study, name).read_text()


def test_one_rejected_batch_is_excluded_and_the_rest_is_scored(study, stub):
    stub.respond = lambda request: error(400) if request.number == 2 else answer(request)
    results = goldcheck.run(study)
    assert (results.run.failures, results.run.stopped) == ({"rejected_request": 10}, None)
    assert (results.comparison["topic"].excerpts_scored, results.exit_status) == (30, 3)
    unscored = [row for row in read_csv(latest(study, "labels.csv")) if row["scored"] == "False"]
    assert {int(row["id"]) for row in unscored} == {
        int(text.split()[-1]) for text in stub.requests[1].texts
    }


def test_ctrl_c_keeps_the_reply_in_flight_and_excludes_the_rest(study, stub):
    stub.latency = 1.5
    with start("run", study, "--json") as process:
        wait_for(lambda: stub.count == 2)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    results = json.loads(output)
    assert (process.returncode, stub.count, "Traceback" in errors) == (3, 2, False)
    assert (results["run"]["answered"], results["run"]["failures"]) == (20, {"stopped": 20})
    assert results["comparison"]["topic"]["verdict"] is None


def test_invalid_json_is_scored_as_no_answer_and_is_final(study, stub):
    def respond(request):
        fails = request.texts[0] in stub.texts[10:20]  # the second batch, and every part of it
        return completion(request, "I think…") if fails else answer(request)

    stub.respond = respond
    results = goldcheck.run(study)
    comparison = results.comparison["topic"]
    assert (results.exit_status, results.run.no_answer, comparison.complete) == (0, 10, True)
    assert (comparison.model.agreement.correct, comparison.model.agreement.n) == (30, 40)
    again = goldcheck.run(study)
    assert stub.count == 3 + 19
    assert again.comparison["topic"].to_dict() == comparison.to_dict()


def test_the_analyses_run_side_by_side_and_one_failing_loses_no_other(study, monkeypatch):
    all_started = threading.Barrier(3, timeout=30)

    def together(name, function):
        def analyse(evidence):
            all_started.wait()
            return 1 / 0 if name == "comparison" else function(evidence)

        return analyse

    for name, analysis in ANALYSES.items():
        monkeypatch.setitem(ANALYSES, name, replace(analysis, run=together(name, analysis.run)))
    results = goldcheck.run(study)
    assert (results.exit_status, list(results.errors)) == (3, ["comparison"])
    assert list(results.correction) == list(results.lambda_grid) == ["topic"]
    assert "ZeroDivisionError" in latest(study, "report.html").read_text()


def test_it_runs_inside_an_event_loop_as_in_a_notebook(study):
    async def cell():
        return goldcheck.run(study)

    results = asyncio.run(cell())
    assert results.table["share_corrected"].tolist() == pytest.approx([14 / 40, 13 / 40, 13 / 40])
    assert "<table" in results._repr_html_()
    assert "40 answered" in str(results)
