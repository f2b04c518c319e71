"""The human labels. Only `auditing.gate` may import this module, which import-linter checks."""

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.database import Row, now
from goldcheck.db.schema import codings, gold_labels, gold_versions, units

LABEL = {"unit_id": "int64", "variable": "str", "label": "str", "text_hash": "int64"}
CODING = {"coder": "str", "settles": "bool", "codebook_id": "int64", **LABEL}


def get_version(connection: Connection, version_id: int | None = None) -> Row:
    """The latest, unless one is named. Empty if there is none."""
    query = gold_versions.select().order_by(gold_versions.c.id.desc())
    if version_id is not None:
        query = query.where(gold_versions.c.id == version_id)
    row = connection.execute(query).first()
    return row._asdict() if row else {}


def add_version(connection: Connection, labels: pd.DataFrame, **columns: object) -> int:
    statement = gold_versions.insert().returning(gold_versions.c.id)
    version_id: int = connection.execute(statement, {"at": now(), **columns}).scalar_one()
    write_frame(connection, gold_labels.insert(), labels.assign(version_id=version_id))
    return version_id


def label_history(connection: Connection) -> pd.DataFrame:
    """Each label that any version has held, with the wording that it was last given for."""
    query = sa.select(*(gold_labels.c[name] for name in LABEL)).order_by(gold_labels.c.version_id)
    history = read_frame(connection, query, LABEL)
    return history.drop_duplicates(["unit_id", "variable", "label"], keep="last")


def load_labels(
    connection: Connection, version_id: int | None, *splits: str, outdated: bool = False
) -> pd.DataFrame:
    """A column for each variable, indexed by unit. Leaves out stale labels and withdrawn units."""
    query = (
        sa.select(*(gold_labels.c[name] for name in LABEL))
        .join(units)
        .where(gold_labels.c.version_id == version_id, units.c.split.in_(splits))
        .where(gold_labels.c.text_hash == units.c.text_hash, ~units.c.withdrawn)
        .where(gold_labels.c.outdated == outdated)
    )
    labels = read_frame(connection, query, LABEL)
    return labels.pivot(index="unit_id", columns="variable", values="label")


def add_codings(connection: Connection, rows: pd.DataFrame) -> None:
    write_frame(connection, codings.insert(), rows[list(CODING)].assign(at=now()))


def load_codings(connection: Connection) -> pd.DataFrame:
    """Each coder's latest label for each wording and codebook, oldest first."""
    query = sa.select(*(codings.c[name] for name in CODING)).order_by(codings.c.id)
    history = read_frame(connection, query, CODING)
    return history.drop_duplicates([name for name in CODING if name != "label"], keep="last")
