"""Looking into the stored calls, and the reviews of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db.bulk import read_frame
from goldcheck.db.database import Row, now
from goldcheck.db.runs import ENDED_ITS_UNITS
from goldcheck.db.schema import calls, edits, labels, reviews, runs, units

BULKY = ("unit_ids", "prompt", "raw_output")
_LAST_REVIEW = (
    sa.select(reviews.c.decision)
    .where(reviews.c.call_id == calls.c.id)
    .order_by(reviews.c.id.desc())
)
REVIEW = sa.func.coalesce(_LAST_REVIEW.limit(1).scalar_subquery(), "pending")


def find_calls(
    connection: Connection, equal: Mapping[str, Any], *, whole: bool, limit: int | None
) -> Iterator[Row]:
    """The latest run first. `equal` names columns, or `review`, or `unit` for a unit's id."""
    columns = (column for column in calls.c if whole or column.name not in BULKY)
    query = sa.select(*columns, runs.c.protocol_id, REVIEW.label("review")).join(runs)
    query = query.where(*_conditions(equal)).order_by(
        calls.c.run_id.desc(), calls.c.batch, calls.c.id
    )
    for row in connection.execute(query.limit(limit).execution_options(yield_per=1000)):
        yield {str(name): value for name, value in row._mapping.items()}


def count_calls(connection: Connection, equal: Mapping[str, Any]) -> int:
    query = sa.select(sa.func.count()).select_from(calls).where(*_conditions(equal))
    return connection.scalar(query) or 0


def _conditions(equal: Mapping[str, Any]) -> Iterator[sa.ColumnElement[bool]]:
    for name, value in equal.items():
        if value is not None and name == "unit":
            its_calls = sa.select(labels.c.call_id).join(units).where(units.c.key == value)
            yield calls.c.id.in_(its_calls)
        elif value is not None:
            yield (REVIEW if name == "review" else calls.c[name]) == value


def unit_keys(connection: Connection, ids: Sequence[int]) -> list[str]:
    found = dict(
        connection.execute(sa.select(units.c.id, units.c.key).where(units.c.id.in_(ids))).all()
    )
    return [found[unit] for unit in ids]


def labels_of(
    connection: Connection, call: Row, variables: Sequence[str], ids: Sequence[int]
) -> list[Row]:
    """Those that still come from this call. A rerun replaces the excluded ones."""
    query = sa.select(labels.c.unit_id, labels.c.variable, labels.c.label, labels.c.reason).where(
        labels.c.protocol_id == call["protocol_id"],
        labels.c.variable.in_(variables),  # completes the key's prefix
        labels.c.unit_id.in_(ids),
        labels.c.call_id == call["id"],
    )
    return [row._asdict() for row in connection.execute(query)]


def cost_per_unit(connection: Connection, protocol_id: int) -> float | None:
    """Over the calls that the model answered. None if any of their prices is unknown."""
    sums = (sa.func.sum(calls.c.cost), sa.func.sum(calls.c.n_units).filter(ENDED_ITS_UNITS))
    query = sa.select(*sums, sa.func.count() - sa.func.count(calls.c.cost)).join(runs)
    answered = query.where(runs.c.protocol_id == protocol_id, calls.c.outcome != "excluded")
    cost, n_units, unpriced = connection.execute(answered).one()
    return cost / n_units if n_units and not unpriced else None


def add_review(connection: Connection, changes: Sequence[Row], **columns: Any) -> None:
    statement = reviews.insert().returning(reviews.c.id)
    review_id = connection.execute(statement, {"at": now(), **columns}).scalar_one()
    if changes:
        connection.execute(edits.insert(), [{"review_id": review_id, **row} for row in changes])


def reviews_of(connection: Connection, call_id: str) -> list[Row]:
    columns = (reviews.c[name] for name in ("at", "decision", "reviewer", "note"))
    query = sa.select(*columns).where(reviews.c.call_id == call_id).order_by(reviews.c.id)
    return [row._asdict() for row in connection.execute(query)]


def standing_edits(connection: Connection) -> pd.DataFrame:
    """The latest for each label. Accepting or rejecting a call withdraws its earlier edits."""
    later = reviews.alias()
    withdrawn = sa.exists().where(
        later.c.call_id == reviews.c.call_id,
        later.c.id > reviews.c.id,
        later.c.decision != "correct",
    )
    query = sa.select(reviews.c.call_id, edits.c.unit_id, edits.c.variable, edits.c.label)
    query = query.join(edits).where(~withdrawn).order_by(reviews.c.id)
    dtypes = {"call_id": "str", "unit_id": "int64", "variable": "str", "label": "str"}
    return read_frame(connection, query, dtypes).drop_duplicates(list(dtypes)[:3], keep="last")


def reviewed_units(connection: Connection, protocol_id: int) -> pd.DataFrame:
    """The units of reviewed calls: unit_id, input_hash, call_id and the latest `review`."""
    query = sa.select(labels.c.unit_id, labels.c.input_hash, labels.c.call_id, reviews.c.decision)
    query = query.join(reviews, reviews.c.call_id == labels.c.call_id)
    dtypes = {"unit_id": "int64", "input_hash": "int64", "call_id": "str", "review": "str"}
    found = read_frame(
        connection, query.where(labels.c.protocol_id == protocol_id).order_by(reviews.c.id), dtypes
    )
    return found.drop_duplicates(["unit_id", "input_hash"], keep="last")
