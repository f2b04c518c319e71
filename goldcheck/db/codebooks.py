"""The categories that coders have had to choose from, and for which units."""

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.schema import codebooks, offers

Categories = dict[str, list[str]]  # by variable


def load_codebooks(connection: Connection) -> dict[int, Categories]:
    """Oldest first."""
    rows = connection.execute(codebooks.select().order_by(codebooks.c.id))
    return {row.id: row.categories for row in rows}


def record_codebook(connection: Connection, categories: Categories) -> int:
    known = load_codebooks(connection)
    number = next((n for n in known if known[n] == categories), max(known, default=0) + 1)
    if number not in known:
        connection.execute(codebooks.insert(), {"id": number, "categories": categories})
    return number


def record_offers(connection: Connection, units: pd.Index, codebook_id: int) -> "pd.Series[int]":
    """Returns, by unit, the codebook with which it first went to a coder."""
    dtypes = {"unit_id": "int64", "codebook_id": "int64"}
    first = read_frame(connection, sa.select(offers), dtypes).set_index("unit_id")["codebook_id"]
    new = pd.DataFrame({"unit_id": units.difference(first.index), "codebook_id": codebook_id})
    write_frame(connection, offers.insert(), new)
    return first.reindex(units, fill_value=codebook_id)
