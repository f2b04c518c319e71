from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from goldcheck.db import ledger, locks
from goldcheck.db.database import Database
from goldcheck.db.schema import VERSION_TABLE, metadata
from goldcheck.errors import AlreadyRunningError, InputError, StorageError


@pytest.fixture
def db(database):
    with Database(database if "://" in database else Path(database)) as opened:
        yield opened


@pytest.fixture
def chain(db):
    with db.write() as connection:
        for number in range(4):
            ledger.append(connection, "event", None, number=number, words="naïve")
        return ledger.entries(connection)


def test_the_migrations_build_the_declared_tables(db):
    with db.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_sqlite_runs_in_wal_mode(tmp_path):
    with Database(tmp_path / "a?b%20.db") as db, db.read() as connection:
        assert connection.scalar(sa.text("PRAGMA journal_mode")) == "wal"


@pytest.mark.parametrize("change", ["UPDATE ledger SET event = 'x'", "DELETE FROM ledger"])
def test_the_ledger_is_append_only(db, chain, change):
    with pytest.raises(StorageError, match="append-only"), db.write() as connection:
        connection.execute(sa.text(change))


def test_the_chain_shows_a_changed_or_removed_entry(chain):
    assert ledger.first_broken(chain) is None
    assert ledger.first_broken([chain[0], *chain[2:]]) == 3
    chain[1]["details"]["number"] = 9
    assert ledger.first_broken(chain) == 2


def test_the_run_lock_admits_one_holder(db):
    with locks.hold(db):
        assert locks.is_held(db)
        with pytest.raises(AlreadyRunningError), locks.hold(db, patience=0):
            pass
    assert not locks.is_held(db)


def test_a_database_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "goldcheck.db"
    with Database(path) as db, db.write() as connection:
        connection.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    before = path.read_bytes()
    with pytest.raises(InputError, match="newer goldcheck"):
        Database(path)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    path = tmp_path / "goldcheck.db"
    path.write_text("id,text\n" * 200)
    with pytest.raises(StorageError, match="not a database"):
        Database(path)
    assert path.read_text() == "id,text\n" * 200
