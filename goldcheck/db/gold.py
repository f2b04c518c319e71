"""Versions of the gold labels. Test labels leave here only through the ledger."""

from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import ledger
from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.database import Database, now
from goldcheck.db.schema import gold_labels, gold_versions, units
from goldcheck.study.hashing import fingerprint

DTYPES = {"unit_id": "int64", "variable": "str", "label": "str", "text_hash": "int64"}


def list_versions(connection: Connection) -> list[dict[str, Any]]:
    rows = connection.execute(gold_versions.select().order_by(gold_versions.c.id))
    return [row._asdict() for row in rows]


def get_version(connection: Connection, version_id: int) -> dict[str, Any]:
    query = gold_versions.select().where(gold_versions.c.id == version_id)
    return connection.execute(query).one()._asdict()


def store_version(connection: Connection, labels: pd.DataFrame, details: dict[str, Any]) -> int:
    """Add a version unless the latest says the same. `labels` has the columns of `DTYPES`."""
    labels = labels[list(DTYPES)].sort_values(["unit_id", "variable"])
    labels_hash = fingerprint(labels.to_numpy().tolist())
    versions = list_versions(connection)
    if versions and (versions[-1]["hash"], versions[-1]["details"]) == (labels_hash, details):
        return int(versions[-1]["id"])
    version_id: int = connection.execute(
        gold_versions.insert().returning(gold_versions.c.id),
        {"at": now(), "hash": labels_hash, "details": details},
    ).scalar_one()
    write_frame(connection, gold_labels.insert(), labels.assign(version_id=version_id))
    n_units = labels["unit_id"].nunique()
    ledger.append(
        connection, "gold_stored", None, version=version_id, gold=labels_hash, units=n_units
    )
    return version_id


def wordings(connection: Connection) -> pd.DataFrame:
    """The wording that each label was last given for, to carry into the next version."""
    query = sa.select(*(gold_labels.c[name] for name in DTYPES)).order_by(gold_labels.c.version_id)
    history = read_frame(connection, query, DTYPES)
    return history.drop_duplicates(["unit_id", "variable", "label"], keep="last")


def which_are_labelled(connection: Connection, version_id: int | None) -> pd.DataFrame:
    """A column of booleans for each variable, indexed by unit. Shows no label."""
    return _labels(connection, version_id, "dev", "test").notna()


def dev_labels(connection: Connection, version_id: int | None) -> pd.DataFrame:
    return _labels(connection, version_id, "dev")


def look_at_test_labels(
    db: Database, version_id: int, run_id: int | None, purpose: str, **subject: Any
) -> pd.DataFrame:
    """The look is committed first, so that a crash cannot hide it."""
    with db.write() as connection:
        gold = get_version(connection, version_id)["hash"]
        ledger.record_look(connection, run_id, purpose, gold=gold, **subject)
    with db.read() as connection:
        return _labels(connection, version_id, "test")


def _labels(connection: Connection, version_id: int | None, *splits: str) -> pd.DataFrame:
    """A column for each variable, indexed by unit. Leaves out stale labels and withdrawn units."""
    query = (
        sa.select(*(gold_labels.c[name] for name in DTYPES))
        .join(units)
        .where(gold_labels.c.version_id == version_id, units.c.split.in_(splits))
        .where(gold_labels.c.text_hash == units.c.text_hash, ~units.c.withdrawn)
    )
    labels = read_frame(connection, query, DTYPES)
    return labels.pivot(index="unit_id", columns="variable", values="label")
