"""A database file that is deleted or replaced during a run, as a sync client does."""

import json
import os
import shutil
from contextlib import suppress

import pytest

import goldcheck
from goldcheck.coding.job import start_job
from goldcheck.coding.live import deliver_live
from goldcheck.coding.selection import Pilot
from goldcheck.coding.writer import Writer
from goldcheck.db import schema
from goldcheck.db.journal import settle
from goldcheck.errors import StorageError
from goldcheck.study.loading import load_study
from tests.stub import answer, completion
from tests.studies import (
    TOPICS,
    WithoutPrefect,
    corpus_rows,
    latest,
    make_study,
    query,
    read_csv,
    run_plain,
    write_csv,
)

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


def assert_paid_once(study, stub, n=2000):
    assert run_plain(study).run.answered == len(stub.texts) == n
    rows = read_csv(latest(study, "labels.csv"))
    assert all(row["topic"] == TOPICS[int(row["id"]) % 3] for row in rows)
    assert query(study, "PRAGMA integrity_check") == [("ok",)]
    assert not list(study.parents[1].rglob("unsaved*"))


def die_after_coding(study, part=None):
    """As a kill does, this leaves the journal."""
    with suppress(KeyboardInterrupt), start_job(load_study(study), bool, part) as job:
        WithoutPrefect().code(job)
        raise KeyboardInterrupt


@pytest.mark.parametrize("file", ["goldcheck.db", "goldcheck.db-wal"])
def test_a_file_that_is_written_over_by_its_older_self_loses_no_reply(study, stub, file):
    db = study.with_name("goldcheck.db")

    def code_twice():
        with start_job(load_study(study), bool) as job, deliver_live(job.work) as delivery:
            first, second = job.work.split(100)
            delivery.code(first)
            if file == db.name:
                with job.db.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            with job.db.read():  # which sees the file at its largest
                pass
            if file == db.name:
                shutil.copyfile(study.parents[1] / "older.db", db)
            else:
                os.truncate(db.with_name(file), 5000)
            delivery.code(second)

    with pytest.raises(StorageError, match="deleted or replaced"):
        code_twice()
    assert len(stub.texts) == 1010
    assert_paid_once(study, stub)


def test_replies_find_their_units_in_a_copy_that_lacks_their_run_and_has_other_ids(study, stub):
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(2100)))
    die_after_coding(study)
    (study.parents[1] / "older.db").replace(study.with_name("goldcheck.db"))
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(2200)))
    assert goldcheck.dry_run(study).units == 100
    assert_paid_once(study, stub, 2200)
    assert query(study, "SELECT kind FROM runs") == [("pilot",), ("recovery",), ("run",)]
    assert goldcheck.verify(goldcheck.bundle(study)["path"]).verified


def test_a_reply_waits_for_a_unit_that_the_corpus_lacks_for_now(study, stub):
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(2100)))
    die_after_coding(study)
    (study.parents[1] / "older.db").replace(study.with_name("goldcheck.db"))
    for n in (2000, 2050):
        write_csv(study.with_name("corpus.csv"), corpus_rows(range(n)))
        assert run_plain(study).run.answered == n
    write_csv(study.with_name("corpus.csv"), corpus_rows(range(2100)))
    assert_paid_once(study, stub, 2100)


@pytest.mark.parametrize("offset", [0, 200_000])
def test_a_damaged_database_is_explained_and_a_new_one_gets_the_replies(tmp_path, stub, offset):
    model = {"mask": {"names": ["Acme"]}}  # whose salt was in the database
    study = make_study(tmp_path / "study", stub.url, n=2000, audited=40, model=model)
    die_after_coding(study)
    with study.with_name("goldcheck.db").open("r+b") as file:
        file.seek(offset)
        file.write(b"?" * 20_000)
    with pytest.raises(StorageError, match=r"Move it away.*Keep any unsaved-replies"):
        run_plain(study)
    study.with_name("goldcheck.db").unlink()
    assert_paid_once(study, stub)


def test_a_reply_is_kept_before_any_commit_and_a_torn_line_is_skipped(
    tmp_path, stub, monkeypatch, database
):
    study = make_study(tmp_path / "study", stub.url, database=database)
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "commit", lambda _: None)
        die_after_coding(study)
    [journal] = study.parent.glob("unsaved*")
    journal.write_bytes(journal.read_bytes() + b'{"calls": [{"id')
    assert run_plain(study).run.answered == len(stub.texts) == 40
    assert not journal.exists()


def test_an_emptied_postgresql_database_gets_the_replies(tmp_path, stub, postgresql):
    die_after_coding(study := make_study(tmp_path, stub.url, database=postgresql))
    query(study, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert run_plain(study).run.answered == len(stub.texts) == 40


def test_a_journal_does_not_bring_back_what_was_set_aside(tmp_path, stub):
    stub.respond = lambda request: completion(request, "no JSON")
    die_after_coding(study := make_study(tmp_path, stub.url))
    assert goldcheck.dry_run(study).units == 40


def test_the_journal_of_a_shard_that_is_sending_is_left(study):
    with start_job(load_study(study), bool) as job, deliver_live(job.work) as delivery:
        delivery.code(job.work.chunks()[0])
        settle(job.db, study.parent)
        assert list(study.parent.glob("unsaved*"))


def test_the_replies_that_an_earlier_version_set_aside_are_stored(study):
    [(origin,)] = query(study, "SELECT hash FROM ledger WHERE id = 1")
    names = [column.name for column in schema.labels.c]
    rows = [dict(zip(names, row, strict=True)) for row in query(study, "SELECT * FROM labels")]
    query(study, "DELETE FROM labels")
    file = study.with_name(f"unsaved-replies-{origin[:12]}-0.json")
    file.write_text(json.dumps({"calls": [], "labels": rows}))
    assert (goldcheck.dry_run(study).units, file.exists()) == (1990, False)
