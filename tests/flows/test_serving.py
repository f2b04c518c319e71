"""A served study, on a real Prefect server."""

import json
import subprocess

import pytest

from goldcheck.flows import deployed
from tests.commands import goldcheck, running, start, wait_for
from tests.flows.prefect_api import Prefect
from tests.stub import answer, error
from tests.studies import TOPICS, corpus_rows, edit, make_study, query, run_plain, write_csv

pytestmark = pytest.mark.usefixtures("prefect_api")


def texts(numbers):
    return sorted(row["text"] for row in corpus_rows(numbers))


def serving(study, *options):
    return running(start("serve", study, "--json", *options, stderr=subprocess.DEVNULL))


def test_a_schedule_fires_and_the_next_run_sends_only_the_new_documents(
    tmp_path, stub, prefect_api
):
    prefect, study = Prefect(prefect_api), make_study(tmp_path, stub.url, audited=20, name="weekly")
    stub.respond = lambda request: answer(request, lambda text: {"topic": TOPICS[len(text) % 3]})
    # The sixth field is seconds. A run lasts longer than that, so the next ones collide with it.
    with serving(study, "--cron", "* * * * * */4", "--timezone", "Asia/Tokyo") as process:
        wait_for(lambda: stub.count)
        write_csv(tmp_path / "corpus.csv", corpus_rows(range(55)))
        run = prefect.wait_for("weekly: run 2", "Completed")
        [schedule] = prefect.deployment("goldcheck-run", "weekly")["schedules"]
    assert json.loads(process.stdout.read())["ui"] == prefect_api.removesuffix("/api")
    assert schedule["schedule"]["timezone"] == "Asia/Tokyo"
    assert (sorted(stub.texts[:40]), sorted(stub.texts[40:])) == (
        texts(range(40)),
        texts(range(40, 55)),
    )
    assert prefect.runs("weekly: run 1")[0]["end_time"] < run["start_time"]
    artifacts = {artifact["key"]: artifact["data"] for artifact in prefect.artifacts(run)}
    assert artifacts[None] == 100
    assert "| health |" in artifacts["weekly-shares"]
    assert "| baseline |" in artifacts["weekly-comparison"]
    assert "data:image/svg+xml" in artifacts["weekly-lambda"]


def test_cancel_and_the_end_of_serve_keep_the_replies_and_retry_sends_the_rest(
    tmp_path, stub, prefect_api
):
    prefect, stub.latency = Prefect(prefect_api), 1
    study = make_study(tmp_path, stub.url, n=1000, name="halted", model={"concurrency": 2})
    with serving(study) as process:
        run = prefect.start("goldcheck-run", "halted")
        wait_for(lambda: stub.count > 1)
        prefect.set_state(run, "CANCELLING", "Cancelling")
        prefect.wait_for("halted: run 1", "Cancelled")
        assert query(study, "SELECT status, stopped FROM runs") == [("partial", "stopped")]
        assert query(study, "SELECT count(label) FROM labels") == [(len(stub.texts),)]
        assert len(stub.texts) < 1000
        stub.latency = 0

        def has_retried():  # Prefect cancels the run once more when its process has ended
            if prefect.runs("halted: run 1", "Cancelled"):
                prefect.set_state(run, "SCHEDULED", "AwaitingRetry")
            return prefect.runs("halted: run 2", "Completed")

        wait_for(has_retried, pause=0.3)
        assert sorted(stub.texts) == texts(range(1000))
        stub.latency = 2
        write_csv(tmp_path / "corpus.csv", corpus_rows(range(2000)))
        prefect.start("goldcheck-run", "halted")
        wait_for(lambda: stub.count > 100)
    assert process.returncode == 0  # told to end while a reply was in flight
    assert query(study, "SELECT count(label) FROM labels") == [(len(stub.texts),)]
    assert prefect.deployment("goldcheck-run", "halted")["paused"]


def test_a_partial_run_is_a_failure_and_the_rerun_flow_mends_it(tmp_path, stub, prefect_api):
    stub.respond = lambda r: error(400, r.texts[0]) if r.number == 2 else answer(r)
    prefect, study = Prefect(prefect_api), make_study(tmp_path, stub.url, name="mended")
    state = deployed.run(str(study), return_state=True)
    assert (state.is_failed(), state.name) == (True, "Partial")
    artifacts = prefect.artifacts(prefect.wait_for("mended: run 1"))
    [failures] = [a["data"] for a in artifacts if a["key"] == "mended-failures"]
    assert "| rejected\\_request | excluded | 10 | 1 | 1\\-2 |" in failures
    assert "remark" not in str(artifacts)
    assert deployed.rerun(str(study), reason="rejected_request", return_state=True).is_completed()
    assert sorted(stub.texts[40:]) == sorted(stub.texts[10:20])


def test_an_unattended_run_says_why_it_will_not_go_on_and_quotes_no_text(tmp_path, stub):
    study = make_study(tmp_path, stub.url)
    run_plain(study)
    edit(study, model={"batch_size": 5})
    for flow in (deployed.run, deployed.rerun):
        state = flow(str(study), return_state=True)
        assert (state.is_failed(), stub.count) == (True, 4)
        assert "protocol has changed" in state.message
    assert "protocol has changed" in goldcheck("serve", study).stderr
    write_csv(tmp_path / "corpus.csv", [{"id": "1", "a private remark": "b"}])
    message = deployed.run(str(study), return_state=True).message
    assert message.startswith("corpus.csv has no column …")


@pytest.mark.parametrize(
    ("options", "wrong"),
    [
        (["--cron", "weekly"], "--cron"),
        (["--cron", "0 6 * * 1", "--timezone", "Mars"], "--timezone"),
    ],
)
def test_a_schedule_that_cannot_be_read_is_named(tmp_path, options, wrong):
    done = goldcheck("serve", make_study(tmp_path), *options)
    assert (done.returncode, f"Error: {wrong} " in done.stderr) == (2, True)
