"""Shards as the database sees them."""

import pytest

from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.coding.workers import Shards, take_shard
from goldcheck.errors import AlreadyRunningError, GoldcheckError
from goldcheck.study.loading import load_study
from tests.commands import wait_for
from tests.studies import edit, make_study, query, run_plain


@pytest.fixture
def study(tmp_path, stub, database):
    return make_study(
        tmp_path, stub.url, n=100, database=database, model={"tokens_per_minute": 1e9}
    )


def test_a_worker_that_outlives_its_run_keeps_the_next_one_out(study, stub):
    with start_job(load_study(study), bool) as job:
        Shards(job.work, 2)
    with take_shard(job.db, job.run_id, 1) as work:
        assert work.settings.tokens_per_minute == 5e8
        with pytest.raises(AlreadyRunningError):
            run_plain(study)
        with deliver_live(work) as delivery:
            delivery.code(work.chunks()[0])
    assert run_plain(study).run.answered == len(stub.texts) == 100
    for number in (1, 2):
        with pytest.raises(GoldcheckError, match="no longer"), take_shard(job.db, 1, number):
            pass
    job.db.engine.dispose()


def test_a_stop_reaches_the_workers_and_withdraws_the_other_shards(study):
    with start_job(load_study(study), bool) as job:
        shards = Shards(job.work, 3)
        with take_shard(job.db, job.run_id, 2) as work, deliver_live(work) as delivery:
            assert not shards.are_over(lambda _: True)
            shards.interrupt("Stop.")
            assert not shards.are_over(lambda _: True)
            wait_for(lambda: delivery.stopped)
        assert shards.are_over(lambda _: True)
        assert sorted(shards.never_taken) == [1, 3]


def test_a_run_whose_shards_nobody_takes_stops(study, monkeypatch):
    with start_job(load_study(study), bool) as job:
        shards = Shards(job.work, 2)
        assert not shards.are_over(lambda _: True)
        monkeypatch.setattr("goldcheck.coding.workers.IDLE_SECONDS", 0)
        assert shards.are_over(lambda _: True)
    assert query(study, "SELECT stopped FROM runs") == [("no_worker",)]


def test_a_small_budget_is_not_split_until_no_shard_can_send(study):
    edit(study, model={"price": {"input": 1, "output": 10}, "max_cost": 0.05})
    with start_job(load_study(study), bool) as job:
        assert Shards(job.work, 8).numbers == [1]
