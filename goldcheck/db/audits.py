"""Audits: who could have been drawn, who was, and what each coder said."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame, write_frame
from goldcheck.db.database import now
from goldcheck.db.schema import audits, codings, frames, strata

STRATUM = {"id": "int32", "audit_id": "int32", "label": "str", "test_rate": "float64"}
FRAME = {"stratum_id": "int32", "unit_id": "int64", "text_hash": "int64", "drawn_in": "Int32"}
CODING = {
    "coder": "str",
    "settles": "bool",
    "unit_id": "int64",
    "variable": "str",
    "label": "str",
    "text_hash": "int64",
}


def list_audits(connection: Connection) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(audits.select().order_by(audits.c.id))]


def add_audit(connection: Connection, kind: str, ingest_id: int, **details: Any) -> int:
    row = {"at": now(), "kind": kind, "ingest_id": ingest_id, "details": details}
    audit_id: int = connection.execute(audits.insert().returning(audits.c.id), row).scalar_one()
    return audit_id


def set_details(connection: Connection, audit_id: int, **details: Any) -> None:
    connection.execute(audits.update().where(audits.c.id == audit_id).values(details=details))


def add_stratum(
    connection: Connection, audit_id: int, label: str, test_rate: float, units: pd.DataFrame
) -> None:
    """`units` is indexed by unit, and has `text_hash` and `drawn`."""
    row = {"audit_id": audit_id, "label": label, "test_rate": test_rate}
    stratum_id = connection.execute(strata.insert().returning(strata.c.id), row).scalar_one()
    drawn_in = pd.Series(audit_id, units.index, "Int32").where(units["drawn"])
    rows = units[["text_hash"]].assign(stratum_id=stratum_id, drawn_in=drawn_in)
    write_frame(connection, frames.insert(), rows.reset_index(names="unit_id"))


def remove_frame(connection: Connection, audit_id: int) -> None:
    its_strata = sa.select(strata.c.id).where(strata.c.audit_id == audit_id)
    connection.execute(frames.delete().where(frames.c.stratum_id.in_(its_strata)))
    connection.execute(strata.delete().where(strata.c.audit_id == audit_id))


def raise_rate(connection: Connection, stratum_ids: Iterable[int], by: float) -> None:
    chosen = strata.update().where(strata.c.id.in_([int(i) for i in stratum_ids]))
    connection.execute(chosen.values(test_rate=strata.c.test_rate + by))


def set_rate(connection: Connection, stratum_id: int, rate: float) -> None:
    connection.execute(strata.update().where(strata.c.id == stratum_id).values(test_rate=rate))


def mark_drawn(connection: Connection, rows: pd.DataFrame, audit_id: int | None) -> None:
    """`rows` is indexed by unit, and has `stratum_id`."""
    statement = frames.update().where(
        frames.c.stratum_id == sa.bindparam("stratum"), frames.c.unit_id == sa.bindparam("unit")
    )
    keys = rows["stratum_id"].rename("stratum").rename_axis("unit").reset_index()
    write_frame(connection, statement.values(drawn_in=audit_id), keys)


def load_strata(connection: Connection) -> pd.DataFrame:
    """Indexed by stratum, with its audit's `kind`."""
    query = sa.select(*(strata.c[name] for name in STRATUM), audits.c.kind).join(audits)
    dtypes: Mapping[str, str] = {**STRATUM, "kind": "str"}
    return read_frame(connection, query.order_by(strata.c.id), dtypes).set_index("id")


def load_frames(connection: Connection, *, drawn_only: bool = False) -> pd.DataFrame:
    """Indexed by unit, oldest first. An edited unit can be in more than one frame."""
    query = sa.select(*(frames.c[name] for name in FRAME))
    if drawn_only:
        query = query.where(frames.c.drawn_in.is_not(None))
    ordered = query.order_by(frames.c.stratum_id, frames.c.unit_id)
    return read_frame(connection, ordered, FRAME).set_index("unit_id")


def add_codings(connection: Connection, rows: pd.DataFrame) -> None:
    write_frame(connection, codings.insert(), rows[list(CODING)].assign(at=now()))


def load_codings(connection: Connection) -> pd.DataFrame:
    """Each coder's latest label for each wording, oldest first."""
    query = sa.select(*(codings.c[name] for name in CODING)).order_by(codings.c.id)
    history = read_frame(connection, query, CODING)
    return history.drop_duplicates([name for name in CODING if name != "label"], keep="last")
