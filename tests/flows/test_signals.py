"""Which signals wait for the replies in flight."""

import signal
import threading

import pytest

from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.coding.workers import Shards, take_shard
from goldcheck.flows.coding import stop_on_signals
from goldcheck.study.loading import load_study
from tests.commands import wait_for
from tests.studies import make_study, query


@pytest.mark.parametrize(
    ("signals", "reason"),
    [
        ("SIGINT", "ok"),
        ("SIGHUP SIGHUP", "ok"),
        ("SIGINT SIGINT", "stopped"),
        ("SIGTERM", "stopped"),
        ("SIGINT SIGTERM", "stopped"),
    ],
)
def test_only_sigterm_and_a_second_ctrl_c_drop_a_slow_reply(
    tmp_path, stub, monkeypatch, signals, reason
):
    monkeypatch.setattr("goldcheck.flows.coding.GRACE_SECONDS", 0.05)
    monkeypatch.setattr("signal.getsignal", lambda _: signal.SIG_DFL)  # even under nohup
    stub.latency, study = 1, make_study(tmp_path, stub.url, n=10)
    with (
        start_job(load_study(study), bool) as job,
        deliver_live(job.work) as delivery,
        stop_on_signals(delivery.interrupt),
    ):
        coding = threading.Thread(target=delivery.code, args=job.work.chunks())
        coding.start()
        wait_for(lambda: stub.count)
        for name in signals.split():
            signal.raise_signal(signal.Signals[name])
        coding.join()
    assert query(study, "SELECT reason FROM calls") == [(reason,)]


def test_a_run_that_cannot_wait_leaves_its_workers_to_finish(tmp_path):
    with start_job(load_study(make_study(tmp_path)), bool) as job:
        shards = Shards(job.work, 2)
        with take_shard(job.db, job.run_id, 1):
            shards.interrupt("Stop.")
            assert not shards.are_over(lambda _: True)
            shards.interrupt("Stop.", within=0)
            assert shards.are_over(lambda _: True)
