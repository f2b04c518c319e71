"""Units and the ingests that bring them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.database import now
from goldcheck.db.schema import ingests, units

DTYPES = {
    "id": "int64",
    "key": "str",
    "position": "int64",
    "ingest_id": "int32",
    "in_corpus": "bool",
    "withdrawn": "bool",
    "split": "str",
    "split_by_hand": "bool",
    "text_hash": "int64",
    "n_bytes": "int64",
    "fields": "str",
}
IDS_AT_A_TIME = 20_000  # under both databases' limits on parameters


def load_units(connection: Connection) -> pd.DataFrame:
    """Every unit, withdrawn ones too, without its text. Indexed by id."""
    query = sa.select(*(units.c[name] for name in DTYPES)).order_by(units.c.id)
    return read_frame(connection, query, DTYPES).set_index("id")


def load_texts(connection: Connection, ids: Sequence[int]) -> dict[int, tuple[str, str]]:
    """Each unit's text and stored columns."""
    query = sa.select(units.c.id, units.c.text, units.c.fields)
    return {
        unit_id: (text, fields)
        for start in range(0, len(ids), IDS_AT_A_TIME)
        for unit_id, text, fields in connection.execute(
            query.where(units.c.id.in_(ids[start : start + IDS_AT_A_TIME]))
        )
    }


def insert_units(connection: Connection, new: pd.DataFrame) -> None:
    write_frame(connection, units.insert(), new.reset_index(names="id"))


def update_units(connection: Connection, changes: pd.DataFrame) -> None:
    """Set the frame's columns on the units in its index."""
    statement = units.update().where(units.c.id == sa.bindparam("unit_id"))
    write_frame(connection, statement, changes.reset_index(names="unit_id"))


def set_splits(
    connection: Connection,
    among: pd.DataFrame,
    splits: "pd.Series[str]",
    by_hand: "bool | pd.Series[bool]" = False,
) -> pd.DataFrame:
    """Only for the units that have none yet. Returns the units as they then stand."""
    new = pd.DataFrame({"split": splits, "split_by_hand": by_hand})[
        among["split"][splits.index].isna()
    ]
    update_units(connection, new)
    flagged = among["split_by_hand"] | among.index.isin(new.index[new["split_by_hand"]])
    return among.assign(split=among["split"].fillna(new["split"]), split_by_hand=flagged)


def add_ingest(connection: Connection, **columns: Any) -> int:
    statement = ingests.insert().returning(ingests.c.id)
    ingest_id: int = connection.execute(statement, {"at": now(), **columns}).scalar_one()
    return ingest_id


def list_ingests(connection: Connection) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(ingests.select().order_by(ingests.c.id))]
