"""The sampling design as it was drawn: each audit's frame, strata, chances and sheets."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.database import Row, now
from goldcheck.db.schema import audits, chances, frame_units, sheet_rows

CHANCE = {
    "cohort": "int32",
    "audit_id": "int32",
    "stratum": "int32",
    "variable": "str",
    "label": "str",
    "test_chance": "float64",
}
FRAME = {"cohort": "int32", "unit_id": "int64", "text_hash": "int64", "drawn_in": "Int32"}
SHEET_ROW = {"unit_id": "int64", "text_hash": "int64"}


def list_audits(connection: Connection) -> list[Row]:
    return [row._asdict() for row in connection.execute(audits.select().order_by(audits.c.id))]


def standing_audits(connection: Connection) -> list[Row]:
    return [audit for audit in list_audits(connection) if "cancelled" not in audit["details"]]


def add_audit(connection: Connection, kind: str, ingest_id: int, **details: Any) -> int:
    row = {"at": now(), "kind": kind, "ingest_id": ingest_id, "details": details}
    audit_id: int = connection.execute(audits.insert().returning(audits.c.id), row).scalar_one()
    return audit_id


def update_audit(connection: Connection, audit: Row, **details: Any) -> None:
    statement = audits.update().where(audits.c.id == audit["id"])
    connection.execute(statement.values(details=audit["details"] | details))


def cancel_audit(connection: Connection, audit: Row) -> None:
    """Leaves the design as it was before this audit."""
    first = load_chances(connection).drop_duplicates("cohort")
    its_cohorts = first["cohort"][first["audit_id"] == audit["id"]].tolist()
    connection.execute(frame_units.delete().where(frame_units.c.cohort.in_(its_cohorts)))
    its_rows = chances.c.cohort.in_(its_cohorts) | (chances.c.audit_id == audit["id"])
    connection.execute(chances.delete().where(its_rows))
    drawn = frame_units.update().where(frame_units.c.drawn_in == audit["id"])
    connection.execute(drawn.values(drawn_in=None))
    update_audit(connection, audit, cancelled=True)


def add_cohort(connection: Connection, units: pd.DataFrame) -> int:
    """`units` is indexed by unit, and has `text_hash` and `drawn_in`. Record its chance next."""
    cohort = _next(connection, chances.c.cohort)
    rows = units[["text_hash", "drawn_in"]].assign(cohort=cohort)
    write_frame(connection, frame_units.insert(), rows.reset_index(names="unit_id"))
    return cohort


def split_cohort(connection: Connection, cohort: int, units: pd.DataFrame) -> int:
    """Move these of its units to a new cohort that has the same history."""
    new = _next(connection, chances.c.cohort)
    history = load_chances(connection).query("cohort == @cohort")
    write_frame(connection, chances.insert(), history[list(CHANCE)].assign(cohort=new))
    _update_frame(connection, units, cohort=new)
    return new


def record_chance(
    connection: Connection, cohorts: Iterable[int], stratum: int | None = None, **columns: Any
) -> None:
    """Put these cohorts in one stratum, which is a new one unless it is named."""
    stratum = _next(connection, chances.c.stratum) if stratum is None else int(stratum)
    rows = [{"cohort": int(cohort), "stratum": stratum, **columns} for cohort in cohorts]
    connection.execute(chances.insert(), rows)


def mark_drawn(connection: Connection, units: pd.DataFrame, audit_id: int | None) -> None:
    _update_frame(connection, units, drawn_in=audit_id)


def load_chances(connection: Connection) -> pd.DataFrame:
    """In the order of recording, with each audit's `kind`."""
    query = sa.select(*(chances.c[name] for name in CHANCE), audits.c.kind).join(audits)
    return read_frame(connection, query.order_by(chances.c.id), {**CHANCE, "kind": "str"})


def load_frames(connection: Connection, *, drawn_only: bool = False) -> pd.DataFrame:
    """Indexed by unit. A unit that was taken into a second frame has two rows."""
    query = sa.select(*(frame_units.c[name] for name in FRAME))
    if drawn_only:
        query = query.where(frame_units.c.drawn_in.is_not(None))
    ordered = query.order_by(frame_units.c.cohort, frame_units.c.unit_id)
    return read_frame(connection, ordered, FRAME).set_index("unit_id")


def add_sheet(connection: Connection, units: pd.DataFrame) -> None:
    rows = units[["text_hash"]].assign(sheet=_next(connection, sheet_rows.c.sheet))
    write_frame(connection, sheet_rows.insert(), rows.reset_index(names="unit_id"))


def load_sheet_rows(connection: Connection) -> pd.DataFrame:
    """The wordings that coders have been given, oldest first."""
    query = sa.select(*(sheet_rows.c[name] for name in SHEET_ROW)).order_by(sheet_rows.c.sheet)
    return read_frame(connection, query, SHEET_ROW)


def _update_frame(connection: Connection, units: pd.DataFrame, **values: int | None) -> None:
    """`units` is indexed by unit, and has `cohort`."""
    statement = frame_units.update().where(
        frame_units.c.cohort == sa.bindparam("of"), frame_units.c.unit_id == sa.bindparam("unit")
    )
    keys = units["cohort"].rename("of").rename_axis("unit").reset_index()
    write_frame(connection, statement.values(values), keys)


def _next(connection: Connection, column: sa.Column[int]) -> int:
    return (connection.scalar(sa.select(sa.func.max(column))) or 0) + 1
