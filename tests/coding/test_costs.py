"""The cost that is shown, against what a provider bills."""

import socket
import threading

import pytest

from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.report.sections.run import closing_lines
from goldcheck.study.loading import load_study
from tests.commands import goldcheck, wait_for
from tests.stub import HANG, RESET, Response, answer, error, using
from tests.studies import latest, make_study, query, run_plain

PRICE = {"input": 2, "output": 10, "cached": 1}


@pytest.mark.parametrize(
    ("prompt", "cached", "total", "millionths"),
    [
        (100, 0, 1120, 100 * 2 + 1020 * 10),  # thinking, in the total alone
        (100, 60, 120, 40 * 2 + 60 + 20 * 10),
        (100, 60, 180, 100 * 2 + 60 + 20 * 10),  # cached tokens beside the prompt's
        (100, 5000, 120, 100 * 2 + 5000 + 20 * 10),
    ],
)
def test_every_billed_token_is_costed_once(tmp_path, stub, prompt, cached, total, millionths):
    counts = {"prompt_tokens": prompt, "completion_tokens": 20, "total_tokens": total}
    details = {"cached_tokens": cached}
    stub.respond = lambda request: using(answer(request), **counts, prompt_tokens_details=details)
    run = run_plain(make_study(tmp_path, stub.url, n=10, model={"price": PRICE})).run
    assert run.usage["cost"] == pytest.approx(millionths / 1e6)


def test_thinking_beyond_the_output_cap_stays_within_max_cost(tmp_path, stub, monkeypatch):
    monkeypatch.setattr("goldcheck.coding.live.PROBE_SECONDS", 0)  # thinking takes longer
    counts = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 1100}
    stub.respond, stub.latency = lambda request: using(answer(request), **counts), 0.05
    model = {"price": PRICE, "max_cost": 0.1, "max_output_tokens": 100}
    run = run_plain(make_study(tmp_path, stub.url, n=400, model=model)).run
    assert run.stopped == "max_cost"
    assert 0.07 < run.usage["cost"] == pytest.approx(stub.count * 0.0102)
    assert run.usage["cost"] <= 0.1


def test_thinking_that_grows_after_the_first_reply_stays_within_max_cost(tmp_path, stub):
    def think(request):
        total = 2400 if request.number == 1 else 20_400
        return using(answer(request), prompt_tokens=300, completion_tokens=100, total_tokens=total)

    stub.respond, stub.latency = think, 0.05
    model = {"price": {"input": 1, "output": 4}, "max_cost": 0.5}
    run = run_plain(make_study(tmp_path, stub.url, n=400, model=model)).run
    assert (run.stopped, 0.3 < run.usage["cost"] <= 0.5) == ("max_cost", True)


def test_attempts_that_may_have_been_billed_stand_beside_the_cost(tmp_path, stub):
    soon = {"retry-after-ms": "1"}
    faults = [RESET, Response("{"), error(504, headers=soon), error(503, headers=soon)]
    stub.respond = lambda r: faults[r.number - 2] if 2 <= r.number <= 5 else answer(r)
    study = make_study(tmp_path, stub.url, n=50, model={"price": PRICE})
    results = run_plain(study)
    usage = results.to_dict()["run"]["usage"]
    assert (usage["cost"], usage["uncosted_attempts"]) == (pytest.approx(0.002), 3)
    assert usage["uncosted_bound"] > 3 * stub.requests[0].body["max_tokens"] * 10e-6
    report = latest(study, "report.html").read_text(encoding="utf-8")
    for shown in (str(results), " ".join(closing_lines(results)), report):
        assert "$0.002, plus 3 attempts that may have been billed (up to $0.15)" in shown
    assert "billed" in goldcheck("status", study).stdout


def test_an_attempt_that_found_no_server_was_not_billed(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        run = run_plain(make_study(tmp_path, url, n=10, model={"max_attempts": 1})).run
    assert (run.failures, run.usage["uncosted_attempts"]) == ({"network": 10}, 0)


def test_an_attempt_that_was_not_waited_for_may_have_been_billed(tmp_path, stub):
    stub.respond, study = lambda _: HANG, make_study(tmp_path, stub.url, n=10)
    with start_job(load_study(study), bool) as job, deliver_live(job.work) as delivery:
        coding = threading.Thread(target=delivery.code, args=job.work.chunks())
        coding.start()
        wait_for(lambda: stub.count)
        delivery.interrupt("Stop.", within=0)
        coding.join()
    assert query(study, "SELECT reason, uncosted_attempts FROM calls") == [("stopped", 1)]
