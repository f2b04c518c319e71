"""Bringing the stored units in line with the corpus as it is today."""

from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import index_in
from sqlalchemy import Connection

from goldcheck.corpus.reading import Corpus, text_keys
from goldcheck.db import ledger
from goldcheck.db import units as unit_store
from goldcheck.errors import InputError
from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study


def batch_order(study: Study, keys: "pd.Series[str]") -> np.ndarray:
    """The seeded random order in which units are sent, as positions in `keys`."""
    return np.argsort(draw(study.seed, "order", keys.tolist()), kind="stable")


def ingest_corpus(connection: Connection, study: Study, corpus: Corpus) -> tuple[int, pd.DataFrame]:
    """Returns the latest ingest, and every stored unit as it now stands."""
    ingests = unit_store.list_ingests(connection)
    if ingests and ingests[-1]["study"] != study.name:
        raise InputError(
            f"{study.path}: its database holds the study {ingests[-1]['study']!r}, not "
            f'{study.name!r}. Restore that name, or give this study its own `database = "…"`.'
        )
    stored = unit_store.load_units(connection)
    columns = {"text_column": study.corpus.text, "id_column": study.corpus.id}
    if ingests and ingests[-1]["id_column"] is None and study.corpus.id:
        stored = _adopt_ids(connection, stored, corpus.units)
    changes = _Changes(stored, corpus.units, in_corpus=True)
    _refuse_changed_ids(study, changes)
    counts = {
        "n_units": len(corpus.units),
        "n_new": len(changes.new),
        "n_edited": int(changes.edited.sum()),
        "n_withdrawn": len(changes.withdrawn),
        "n_blank": corpus.n_blank,
    }
    reading = {**columns, "n_blank": corpus.n_blank}
    if ingests and not changes.any and reading.items() <= ingests[-1].items():
        return ingests[-1]["id"], stored
    if not ingests:
        ledger.append(connection, "study_created", None, study=study.name, nonce=uuid4().hex)
    ingest_id = unit_store.add_ingest(connection, study=study.name, **columns, **counts)
    ledger.append(connection, "ingest", None, ingest=ingest_id, **counts)
    return ingest_id, changes.apply(connection, study, ingest_id)


def ingest_outside_texts(
    connection: Connection,
    study: Study,
    stored: pd.DataFrame,
    texts: pd.DataFrame | None,
    ingest_id: int,
) -> pd.DataFrame:
    """Keep the gold texts that are not in the corpus as units, to be coded but not counted."""
    if texts is None:
        texts = stored[["key", "text_hash", "fields"]].iloc[:0].assign(text="")
    changes = _Changes(stored, texts, in_corpus=False)
    return changes.apply(connection, study, ingest_id) if changes.any else stored


class _Changes:
    def __init__(self, stored: pd.DataFrame, current: pd.DataFrame, *, in_corpus: bool) -> None:
        self.stored, self.in_corpus = stored, in_corpus
        mine = stored[stored["in_corpus"] == in_corpus]
        keys = (pa.array(frame["key"], pa.large_string()) for frame in (current, mine))
        row = index_in(*keys).fill_null(-1).to_numpy()  # pandas would make a million Python strings
        self.new = current[row < 0]
        self.before = mine.iloc[row[row >= 0]]
        self.after = current[row >= 0].set_axis(self.before.index)
        self.edited = self.before["text_hash"] != self.after["text_hash"]
        self.altered = (
            self.edited | self.before["withdrawn"] | (self.before["fields"] != self.after["fields"])
        )
        self.withdrawn = mine[~mine["withdrawn"] & ~mine.index.isin(self.before.index)]
        self.any = bool(len(self.new) or len(self.withdrawn) or self.altered.any())

    def apply(self, connection: Connection, study: Study, ingest_id: int) -> pd.DataFrame:
        first = len(self.stored) + 1
        numbers = np.arange(first, first + len(self.new))
        new = _sized(self.new).assign(
            position=numbers,
            ingest_id=ingest_id,
            in_corpus=self.in_corpus,
            withdrawn=False,
            split_by_hand=False,
        )
        # Numbered in sending order, so that labels arrive in index order however large the table.
        new = new.iloc[batch_order(study, new["key"])].set_axis(numbers)
        altered = _sized(self.after[self.altered]).drop(columns="key").assign(withdrawn=False)
        unit_store.insert_units(connection, new)
        unit_store.update_units(connection, altered)
        unit_store.update_units(connection, self.withdrawn[[]].assign(withdrawn=True))
        units = pd.concat([self.stored, new.reindex(columns=self.stored.columns)])
        units = units.astype(self.stored.dtypes).rename_axis("id")
        units.loc[self.withdrawn.index, "withdrawn"] = True
        for column in altered.columns.drop("text"):
            units.loc[altered.index, column] = altered[column]
        return units


def _adopt_ids(connection: Connection, stored: pd.DataFrame, current: pd.DataFrame) -> pd.DataFrame:
    """A corpus that gains an id column keeps its labels and splits."""
    ids = current["key"].set_axis(text_keys(current["text_hash"]))
    keys = stored["key"].map(ids).dropna().astype("str")
    unit_store.update_units(connection, keys.to_frame("key"))
    return stored.assign(key=keys.reindex(stored.index).fillna(stored["key"]))


def _sized(units: pd.DataFrame) -> pd.DataFrame:
    sizes = np.fromiter((len(text.encode()) for text in units["text"]), np.int64, len(units))
    return units.assign(n_bytes=sizes)


def _refuse_changed_ids(study: Study, changes: _Changes) -> None:
    """Renumbered ids would recode the corpus and pin gold labels on the wrong texts."""
    left = pd.concat([changes.withdrawn["text_hash"], changes.before["text_hash"][changes.edited]])
    came = pd.concat([changes.new["text_hash"], changes.after["text_hash"][changes.edited]])
    moved = int(came.isin(left).sum())
    present = int((changes.stored["in_corpus"] & ~changes.stored["withdrawn"]).sum())
    if moved > max(present / 10, 2) and len(changes.before) + moved > 0.9 * present:
        raise InputError(
            f"{study.corpus.path}: {moved:,} of the {present:,} stored texts now have another id. "
            "Restore the ids and [corpus] id, or start afresh with another `database`."
        )
