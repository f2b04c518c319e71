"""The timeout, with a server that queues requests and with one that loses them."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.commands import wait_for
from tests.stub import HANG, answer
from tests.studies import make_study, query, run_plain


def test_waiting_in_a_servers_queue_is_no_timeout(tmp_path, stub):
    def one_at_a_time(request):
        stub.latency = 0.2 * (request.number - 1)
        return answer(request)

    stub.respond = one_at_a_time
    study = make_study(tmp_path, stub.url, n=100, model={"timeout": 1, "max_attempts": 1})
    run_plain(study)
    assert query(study, "SELECT count(label) FROM labels") == [(100,)]


def test_answers_to_other_requests_do_not_keep_a_lost_one_waiting(tmp_path, stub):
    stub.respond, stub.latency = lambda r: HANG if r.number == 2 else answer(r), 0.1
    model = {"timeout": 0.6, "concurrency": 2, "batch_size": 1}
    run_plain(make_study(tmp_path, stub.url, n=25, model=model))
    assert stub.texts.count(stub.texts[1]) == 2
    assert stub.texts[-1] != stub.texts[1]  # it was sent again while the others still came


def test_a_sleep_past_the_timeout_discards_no_reply_that_had_arrived(tmp_path, stub):
    stub.latency = 0.3
    study = make_study(tmp_path, stub.url, n=10, gold=None, model={"timeout": 1})
    script = f"from tests.studies import run_plain; run_plain({str(study)!r})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as process:
        wait_for(lambda: stub.count)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        process.send_signal(signal.SIGCONT)
    assert query(study, "SELECT outcome, attempts FROM calls") == [("answered", 1)]
