"""Money, rate limits, and a database that fails."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

import goldcheck
from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.errors import AlreadyRunningError, StorageError
from goldcheck.study.loading import load_study
from tests.stub import RESET, Response, answer, error, rate_limited
from tests.studies import edit, make_study, query, run_plain

PRICED = {"price": {"input": 1000, "output": 1000}, "max_output_tokens": 640}


def test_max_cost_is_never_passed_and_the_next_run_goes_on(tmp_path, stub):
    def dear(request):  # uses the whole cap
        usage = {"prompt_tokens": 400, "completion_tokens": request.body["max_tokens"]}
        return Response(answer(request).body | {"usage": usage})

    stub.respond, stub.latency = dear, 0.05
    study = make_study(tmp_path, stub.url, n=400, model=PRICED | {"max_cost": 20})
    run = run_plain(study).run
    assert (run.status, run.stopped, list(run.failures)) == ("partial", "max_cost", ["stopped"])
    assert 17 < run.usage["cost"] <= 20
    assert run_plain(edit(study, model={"max_cost": None}), yes=False).run.status == "complete"
    assert len(stub.texts) == 400


@pytest.mark.parametrize("spoilt", [RESET, Response('{"choices": [{"mess'), None], ids=str)
def test_retries_of_replies_that_may_be_billed_stay_within_max_cost(tmp_path, stub, spoilt):
    billed = []

    def bill(request):
        usage = {"prompt_tokens": 400, "completion_tokens": request.body["max_tokens"]}
        billed.append(sum(usage.values()) / 1000)
        if request.number % 3 == 1:
            return Response(answer(request).body | {"usage": usage})
        return spoilt or Response({"choices": [], "usage": usage})

    stub.respond = bill
    model = PRICED | {"max_cost": 20, "max_attempts": 6}
    run = run_plain(make_study(tmp_path, stub.url, n=400, model=model)).run
    assert (run.stopped, 5 < sum(billed) <= 20) == ("max_cost", True)
    assert spoilt or run.usage["cost"] == pytest.approx(sum(billed))


def test_halving_a_batch_waits_for_the_budget_and_does_not_end_the_run(tmp_path, stub):
    stub.respond = lambda r: error(413) if "tax remark number 7" in r.texts else answer(r)
    study = make_study(tmp_path, stub.url, n=100, model=PRICED | {"max_cost": 5})
    assert run_plain(study).run.failures == {"too_large": 1}


def test_a_rate_limit_that_nobody_stated_excludes_nothing(tmp_path, stub):
    stub.respond = rate_limited(50)
    model = {"batch_size": 1, "max_attempts": 3}
    run = run_plain(make_study(tmp_path, stub.url, n=200, model=model)).run
    assert (run.answered, run.usage["attempts"]) == (200, stub.count)
    assert stub.count > 200


def test_a_stated_request_limit_spaces_the_requests(tmp_path, stub):
    stub.respond = rate_limited(25)
    run_plain(make_study(tmp_path, stub.url, n=300, model={"requests_per_minute": 1200}))
    assert stub.count == 30


@pytest.mark.parametrize("fault", ["locked", "full"])
def test_a_failing_database_stops_the_sending_and_loses_no_reply(
    tmp_path, stub, monkeypatch, fault
):
    monkeypatch.setattr("goldcheck.db.database.BUSY_SECONDS", 0)
    stub.latency = 0.1
    study = make_study(tmp_path, stub.url, n=4000, audited=40, model={"concurrency": 4})

    def run_into_fault():
        with (
            start_job(load_study(study), bool) as job,
            closing(sqlite3.connect(job.db.name)) as other,
        ):
            if fault == "locked":
                other.execute("BEGIN IMMEDIATE")
            else:
                no_more = "PRAGMA max_page_count=1"
                sa.event.listen(job.db.engine, "checkout", lambda raw, *_: raw.execute(no_more))
            with deliver_live(job.work) as delivery:
                delivery.code(job.work.chunks()[0])

    with pytest.raises(StorageError, match=f"{fault}.*replies wait in"):
        run_into_fault()
    assert 0 < stub.count < 100
    stub.latency = 0
    assert run_plain(study).run.answered == len(stub.texts) == 4000
    assert query(study, "SELECT count(*) FROM calls") == [(400,)]
    assert not list(tmp_path.glob("unsaved*"))


def test_a_second_run_or_a_dry_run_is_refused_while_one_is_running(tmp_path, stub, database):
    study = make_study(tmp_path, stub.url, database=database)
    with start_job(load_study(study), bool):
        for attempt in (run_plain, goldcheck.dry_run):
            with pytest.raises(AlreadyRunningError):
                attempt(study)
    assert stub.count == 0
