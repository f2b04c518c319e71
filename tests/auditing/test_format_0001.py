"""Audits that format 0001 stored. The archive was made by that release, and is never made anew."""

import json
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from goldcheck import audit
from goldcheck.db.database import MIGRATIONS
from goldcheck.exports.verify import differences_between
from tests.auditing.histories import Replay
from tests.studies import edit, query, run_plain

FAULTS = {
    "short_corpus": "Audit 2 was drawn while 120 units were missing",
    "forced_splits": "Audit 1 was cancelled, but left 50 units",
    "still_short": None,
    "edited": None,
    "from_file": None,
    "top_up_out": None,
}


def stored(folder, name):
    with zipfile.ZipFile(Path(__file__).with_name("format-0001.zip")) as archive:
        archive.extractall(folder)
    return folder / name / "study.toml"


def copy_to_server(study, url):
    """Row by row, into tables of the same old format."""
    source, tables = sa.create_engine(f"sqlite:///{study.with_name('goldcheck.db')}"), sa.MetaData()
    with source.connect() as old, sa.create_engine(url, poolclass=sa.NullPool).begin() as new:
        settings = config.Config(attributes={"connection": new})
        settings.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(settings, "0001")
        tables.reflect(old, only=lambda name, _: name != "goldcheck_version")
        for table in tables.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), [dict(row) for row in rows])
                if table.name not in ("units", "ledger", "calls") and "id" in table.c:
                    new.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', 1000)")
    edit(study, database=url)


@pytest.mark.parametrize("name", FAULTS)
def test_the_numbers_stay_and_a_faulty_design_is_named_above_them(tmp_path, name, database):
    study = stored(tmp_path, name)
    if "://" in database:
        copy_to_server(study, database)
    results = run_plain(study, yes=False)
    before = json.loads(study.with_name("numbers.json").read_text())
    assert differences_between(before, results.to_dict())[0] == ()
    warnings = [notice.text for notice in results.notices if "may be biased" in notice.text]
    assert [FAULTS[name] in text for text in warnings] == [True] * bool(FAULTS[name])


def test_units_that_a_top_up_missed_return_as_a_stratum_of_their_own(tmp_path):
    study = stored(tmp_path, "still_short")
    Replay(tmp_path / "whole", 1).study.with_name("corpus.csv").replace(
        study.with_name("corpus.csv")
    )
    correction = run_plain(study).correction["topic"]
    assert (correction.n_corpus, correction.n_strata) == (180, 2)


def test_a_stored_top_up_can_still_be_cancelled(tmp_path):
    study = stored(tmp_path, "top_up_out")
    before = run_plain(study)
    n_drawn = audit.cancel(study)["n_drawn"]
    after = run_plain(study)
    assert (before.gold["n_awaited"], after.gold["n_awaited"]) == (n_drawn, 0)
    assert after.table.equals(before.table)
    assert query(study, "SELECT count(split) FROM units") == [(after.gold["n_drawn"],)]
