"""Model labels, and the calls that they came from."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from goldcheck.db.bulk import read_frame
from goldcheck.db.database import Row
from goldcheck.db.runs import ENDED_ITS_UNITS
from goldcheck.db.schema import calls, labels, units
from goldcheck.labellers.outcomes import Outcome, Reason

DTYPES = {
    "unit_id": "int64",
    "input_hash": "int64",
    "label": "str",
    "reason": "str",
    "run_id": "Int32",
    "batch": "Int32",
    "altered": "Int8",
}


def store(connection: Connection, call_rows: Sequence[Row], label_rows: Sequence[Row]) -> None:
    """Add calls with their labels. A scorable label is final, and storing twice is harmless."""
    insert: Any = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    if call_rows:
        connection.execute(insert(calls).on_conflict_do_nothing(), call_rows)
    if label_rows:
        statement = insert(labels)
        newer = {c.name: statement.excluded[c.name] for c in labels.c if not c.primary_key}
        # A journal must not bring back a no-answer that has been set aside since.
        is_news = (newer["run_id"] > labels.c.run_id) | (newer["outcome"] == "answered")
        upsert = statement.on_conflict_do_update(
            index_elements=list(labels.primary_key),
            set_=newer,
            where=(labels.c.outcome == "excluded") & is_news,
        )
        connection.execute(upsert, label_rows)


def set_aside(connection: Connection, run_id: int, batches: range) -> None:
    """Take back the no-answers of the units that these batches left without any label."""
    theirs = (labels.c.run_id == run_id, labels.c.batch.between(batches[0], batches[-1]))
    labelled = sa.select(labels.c.unit_id).where(*theirs, labels.c.label.is_not(None))
    blank = labels.update().where(
        *theirs, labels.c.outcome == "no_answer", labels.c.unit_id.not_in(labelled.correlate(None))
    )
    connection.execute(blank.values(outcome=Outcome.EXCLUDED.value, reason=Reason.SET_ASIDE.value))


def load_labels(
    connection: Connection, protocol_id: int, variable: str, input_hashes: "pd.Series[int]"
) -> pd.DataFrame:
    """The label of each unit's present input, in the same order. Missing if never sent."""
    query = sa.select(*(labels.c[name] for name in DTYPES)).where(
        labels.c.protocol_id == protocol_id, labels.c.variable == variable
    )
    stored = read_frame(connection, query, DTYPES)
    position = input_hashes.index.get_indexer(pd.Index(stored["unit_id"]))
    current = (position >= 0) & (input_hashes.to_numpy()[position] == stored["input_hash"])
    found: pd.DataFrame = stored[current].set_index("unit_id").drop(columns="input_hash")
    return found.reindex(input_hashes.index)


def key_finder(connection: Connection, ids: pd.Index) -> Callable[[int], str]:
    """For these units. Their keys stay in one compact array, and need the database no more."""
    query = sa.select(units.c.id, units.c.key).where(units.c.id.between(min(ids), max(ids)))
    found = read_frame(connection, query, {"id": "int64", "key": "str"})
    index, keys = pd.Index(found["id"]), pa.array(found["key"])
    return lambda unit: keys[index.get_loc(unit)].as_py()


def has_scorable(connection: Connection, protocol_id: int) -> bool:
    scorable = sa.exists().where(
        labels.c.protocol_id == protocol_id, labels.c.outcome != "excluded"
    )
    return bool(connection.scalar(sa.select(scorable)))


def scorable_units(connection: Connection, protocol_id: int) -> "pd.Series[int]":
    """Those with a label for any input, present or past."""
    where = (labels.c.protocol_id == protocol_id, labels.c.outcome != "excluded")
    query = sa.select(labels.c.unit_id).where(*where).distinct()
    return read_frame(connection, query, {"unit_id": "int64"})["unit_id"]


def failure_example(connection: Connection, batch: str, reason: str) -> str | None:
    """What the provider said when it failed a batch, named as "run-batch"."""
    run_id, number = map(int, batch.split("-"))
    query = sa.select(calls.c.detail).where(
        calls.c.run_id == run_id, calls.c.batch == number, calls.c.reason == reason
    )
    detail: str | None = connection.scalar(query.limit(1))
    return detail


def count_labelled(connection: Connection, run_id: int) -> tuple[int, int]:
    """A run's finished units, and those in failed calls."""
    sent = sa.func.sum(calls.c.n_units)
    query = sa.select(sent, sent.filter(calls.c.outcome != "answered"))
    done, failed = connection.execute(query.where(calls.c.run_id == run_id, ENDED_ITS_UNITS)).one()
    return done or 0, failed or 0
