"""A database file that is deleted or replaced during a run, as a sync client does."""

import shutil

import pytest

from goldcheck.coding.job import start_job
from goldcheck.coding.selection import Pilot
from goldcheck.errors import StorageError
from goldcheck.study.loading import load_study
from tests.stub import answer
from tests.studies import WithoutPrefect, make_study, query, run_plain

FAULTS = {
    "deleted": lambda db, _: db.unlink(),
    "deleted with its log": lambda db, _: [f.unlink() for f in db.parent.glob(f"{db.name}*")],
    "its log deleted": lambda db, _: db.with_name(f"{db.name}-wal").unlink(),
    "renamed": lambda db, _: db.rename(db.with_name("conflicted copy.db")),
    "replaced": lambda db, older: older.replace(db),
}


@pytest.fixture
def study(tmp_path, stub, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = make_study(tmp_path / "study", stub.url, n=2000, audited=40, model={"concurrency": 4})
    run_plain(path, Pilot(10))
    shutil.copy(path.with_name("goldcheck.db"), tmp_path / "older.db")
    return path


def run_into(fault, study, stub, message):
    def respond(request):
        if request.number == 30:
            fault(study.with_name("goldcheck.db"), study.parents[1] / "older.db")
        return answer(request)

    stub.respond, stub.latency = respond, 0.05
    with pytest.raises(StorageError, match=f"deleted or replaced.*{message}"):
        run_plain(study)
    assert stub.count < 70
    stub.latency = 0


@pytest.mark.parametrize("fault", FAULTS)
def test_sending_stops_and_no_text_is_paid_for_twice(study, stub, fault):
    older = (study.parents[1] / "older.db").read_bytes()
    run_into(FAULTS[fault], study, stub, "put back")
    assert run_plain(study).run.answered == len(stub.texts) == 2000
    assert query(study, "PRAGMA integrity_check") == [("ok",)]
    if fault == "replaced":
        assert [f.read_bytes() for f in study.parent.glob("*.replaced-*")] == [older]


def test_a_folder_that_is_moved_loses_no_reply(study, stub):
    moved = study.parent.with_name("moved")
    run_into(lambda db, _: db.parent.rename(moved), study, stub, "saved as")
    assert run_plain(moved / study.name).run.answered == len(stub.texts) == 2000


def test_a_file_that_is_written_over_stops_the_run_and_is_not_corrupted(study, stub):
    small = make_study(study.parents[1] / "small", n=10)
    run_plain(small)
    shutil.copy(small.with_name("goldcheck.db"), study.parents[1] / "older.db")
    run_into(lambda db, older: shutil.copyfile(older, db), study, stub, "could not be saved")
    assert query(study, "PRAGMA integrity_check") == [("ok",)]
    assert query(study, "SELECT count(*) FROM units") == [(10,)]


def test_a_file_that_is_deleted_after_the_last_reply_is_put_back(study, stub):
    def code_then_delete():
        with start_job(load_study(study), bool) as job:
            WithoutPrefect().code(job)
            study.with_name("goldcheck.db").unlink()

    with pytest.raises(StorageError, match="put back"):
        code_then_delete()
    assert run_plain(study).run.answered == len(stub.texts) == 2000


def test_kept_replies_enter_no_copy_of_the_database_that_lacks_their_run(study, stub):
    run_into(FAULTS["deleted"], study, stub, "put back")
    (study.parents[1] / "older.db").replace(study.with_name("goldcheck.db"))
    assert run_plain(study).run.answered == 2000
    assert len(list(study.parent.glob("unsaved*"))) == 1
