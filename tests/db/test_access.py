"""Who may read a study's files, and what works without permission to write."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import goldcheck
from goldcheck.coding.job import start_job
from goldcheck.db.database import Database
from goldcheck.db.journal import Journal
from goldcheck.study.loading import load_study
from tests.studies import make_study, read_csv, run_plain

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "0001"


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


def modes(*paths):
    return {path.stat().st_mode & 0o777 for path in paths}


@pytest.mark.parametrize(
    ("folder", "expected"), [(0o775, 0o600), (0o1777, 0o600), (0o2775, 0o660), (0o2750, 0o640)]
)
def test_a_database_is_private_unless_its_folder_is_shared(tmp_path, folder, expected):
    study = make_study(tmp_path)
    tmp_path.chmod(folder)
    with start_job(load_study(study), bool) as job:
        journal = Journal(job.db, tmp_path, job.run_id)
        files = [*tmp_path.glob("goldcheck.db*"), journal.secure()]
        journal.close()
        assert (len(files), modes(*files)) == (5, {expected})


def test_a_default_acl_shares_a_folder(tmp_path):
    entries = [(1, 7, -1), (2, 7, 1234), (4, 0, -1), (16, 7, -1), (32, 0, -1)]  # u:1234:rwx
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        for kind in ("access", "default"):
            os.setxattr(tmp_path, f"system.posix_acl_{kind}", acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no ACLs")
    with Database(path := tmp_path / "goldcheck.db"):
        assert modes(path) == {0o660}


def test_a_database_that_was_open_to_all_becomes_private(tmp_path):
    path = Path(shutil.copyfile(STORED / "goldcheck.db", tmp_path / "goldcheck.db"))
    with Database(path):
        for file in (files := list(tmp_path.iterdir())):
            file.chmod(0o644)
        with Database(path):
            assert (len(files), modes(*files)) == (3, {0o600})


def test_every_file_with_texts_is_private_and_no_other(tmp_path):
    study = make_study(tmp_path, corpus={"id": None}, gold={"path": None})
    run_plain(study)
    goldcheck.export(study, tmp_path / "results/export.parquet")
    goldcheck.bundle(study, tmp_path / "results/texts.zip", texts=True)
    goldcheck.bundle(study, tmp_path / "results/plain.zip")
    goldcheck.audit.draw(study, 10)
    files = [f for f in tmp_path.glob("*/**/*") if f.is_file()]
    assert {f.name for f in files if modes(f) != {0o600}} == {"report.html", "plain.zip"}


COMMANDS = """
import json, sys
from tests.commands import goldcheck
done = [goldcheck(*arguments) for arguments in json.loads(sys.argv[1])]
print(json.dumps([(each.returncode, each.stdout + each.stderr) for each in done]))
"""


def in_read_only(folder, *commands):
    """Each command's status and output. Root first gives up its right to ignore permissions."""
    as_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv for this")
    for file in folder.iterdir():
        file.chmod(file.stat().st_mode & 0o555)
    folder.chmod(0o555)
    arguments = json.dumps([[name, str(folder), *map(str, rest)] for name, *rest in commands])
    try:
        said = subprocess.check_output(
            [*as_user, sys.executable, "-c", COMMANDS, arguments], cwd=ROOT
        )
    finally:
        folder.chmod(0o755)
    return json.loads(said)


def test_a_read_only_study_of_an_older_format_is_read_and_never_written(tmp_path):
    folder, out = shutil.copytree(STORED, tmp_path / "study"), tmp_path / "labels.csv"
    reading = [["status"], ["ledger"], ["calls"], ["calls", "1-1"], ["export", "--out", out]]
    writing = [
        ["export", "--gold", "--out", tmp_path / "gold.csv"],
        ["export", "--bundle", "--out", tmp_path / "bundle.zip"],
        ["review", "1-1", "accept"],
    ]
    done = in_read_only(folder, *reading, *writing)
    assert [status for status, _ in done] == [0] * 5 + [1] * 3
    assert all("which is read-only" in said for _, said in done[5:])
    assert sorted(tmp_path.iterdir()) == [out, folder]
    exported, stored = (
        {row["id"]: row["topic"] for row in read_csv(f)} for f in (out, STORED / "labels.csv")
    )
    assert exported == stored


def test_a_reader_sees_a_run_that_is_going(tmp_path):
    folder = tmp_path / "study"
    with start_job(load_study(make_study(folder)), bool):
        status, export = in_read_only(folder, ["status"], ["export", "--out", tmp_path / "a.csv"])
    assert ("running" in status[1], "Another run" in export[1]) == (True, True)


def test_a_reader_sees_what_only_the_write_ahead_log_holds(tmp_path):
    with start_job(load_study(make_study(tmp_path / "study")), bool):
        shutil.copytree(
            tmp_path / "study", tmp_path / "copy", ignore=lambda *_: ["goldcheck.db-shm"]
        )
    [(_, said)] = in_read_only(tmp_path / "copy", ["status"])
    assert "crashed" in said
