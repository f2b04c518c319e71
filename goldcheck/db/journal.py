"""A run's replies in a file of their own, until the database is seen to hold them.

The first line describes the run. Each other line has calls, their labels and their units' keys.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import orjson
import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import labels, ledger, runs, schema
from goldcheck.db.database import Database, Row, name_of
from goldcheck.db.units import IDS_AT_A_TIME
from goldcheck.errors import StorageError
from goldcheck.study.hashing import fingerprint
from goldcheck.study.settings import Study
from goldcheck.tables.privacy import private_mode

PREFIX = "unsaved-replies"
LINES_AT_A_TIME = 200
Transaction = Callable[[], AbstractContextManager[Connection]]


def spare_folder() -> Path:
    return Path.home() / ".goldcheck"  # often on another disk than the study


def _marks(name: str, connection: Connection) -> tuple[str, str]:
    """They tie a journal to its database wherever it is moved, and to any that takes its place."""
    return ledger.origin(connection)[:12], fingerprint(name)[:12]


class Journal:
    """Lies beside the study, or else in the spare folder. If neither works, the run goes on."""

    def __init__(self, db: Database, folder: Path, run_id: int) -> None:
        with db.read() as connection:
            run = runs.get_run(connection, run_id)
            protocol = schema.protocols.select().where(schema.protocols.c.id == run["protocol_id"])
            head = {"run": run, "protocol": connection.execute(protocol).one()._asdict()}
            marks = _marks(db.name, connection)
        self._name = "-".join([PREFIX, *marks, f"{uuid4().hex[:8]}.journal"])
        self._head = orjson.dumps(head, option=orjson.OPT_NON_STR_KEYS) + b"\n"
        self._folders = [folder, spare_folder()]
        self._file: IO[bytes] | None = None
        self._in_hand: list[bytes] = []

    def append(self, calls: Sequence[Row], labels: Sequence[Row], keys: dict[int, str]) -> None:
        """Once this returns, the line survives the death of the process."""
        entry = {"calls": calls, "labels": labels, "keys": list(keys.items())}
        self._in_hand.append(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
        if self._file:
            with suppress(OSError):
                self._file.write(self._in_hand[-1])
                self._file.flush()
                return
        self._begin_file()

    def committed(self) -> None:
        self._in_hand.clear()

    def secure(self) -> Path | None:
        """Where the replies that are not committed can be found, even after a power cut."""
        if not (self._file and Path(self._file.name).exists()):
            self._begin_file()
        if not self._file:
            return None
        with suppress(OSError):
            os.fsync(self._file.fileno())
        return Path(self._file.name)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()

    def _begin_file(self) -> None:
        self.close()
        while self._folders:
            path = self._folders.pop(0) / self._name
            with suppress(OSError):
                if path.parent == spare_folder():  # a study's folder that is gone may have moved
                    path.parent.mkdir(mode=0o700, exist_ok=True)
                path.touch(private_mode(path), exist_ok=False)
                self._file = path.open("ab")
                _lock(self._file, wait=True)
                self._file.writelines([self._head, *self._in_hand])
                self._file.flush()
                return
            self.close()


def _lock(file: IO[bytes], *, wait: bool = False) -> bool:
    """False while another holds the file, such as a shard that is still sending."""
    if sys.platform != "win32":  # where an open file cannot be deleted
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True


def settle(db: Database, folder: Path) -> None:
    """Store what the database lacks, and delete each journal that it then holds in full."""
    with db.read() as connection:
        paths = _find(db.name, connection, folder)
    if paths:
        db.check_afresh()
    for path in paths:
        if _replay(path, db.write):
            with suppress(OSError):
                path.unlink()


def recover(connection: Connection, study: Study, ingest_id: int) -> None:
    """After an ingest, which brings back the units that an older or a new database lacked."""
    for path in _find(name_of(study.database_location), connection, study.path.parent):
        _replay(path, lambda: nullcontext(connection), ingest_id)


def _find(name: str, connection: Connection, folder: Path) -> list[Path]:
    marks = set(_marks(name, connection))
    found = (path for place in (folder, spare_folder()) for path in place.glob(f"{PREFIX}-*"))
    return sorted(path for path in found if marks & set(path.stem.split("-")))


def _replay(path: Path, transaction: Transaction, ingest_id: int | None = None) -> bool:
    """True if the database now holds all of it. A lost run is added only with an `ingest_id`."""
    try:
        with path.open("rb") as file:
            if not _lock(file):
                return False
            entries = _entries(file)
            head = next(entries, {})
            with transaction() as connection:
                if "calls" in head:  # the one line that goldcheck 0.1.0 wrote
                    labels.store(connection, head["calls"], head["labels"])
                    return True
                run = _run_of(connection, head, ingest_id) if "protocol" in head else None
            if run is None:
                return False
            whole = True
            while piece := list(islice(entries, LINES_AT_A_TIME)):
                with transaction() as connection:
                    whole &= _store_lacking(connection, run, piece)
            return whole
    except FileNotFoundError:  # another shard has settled it
        return False
    except OSError as error:
        raise StorageError(f"Cannot read the paid replies in {path}: {error.strerror}.") from error


def _entries(file: IO[bytes]) -> Iterator[Row]:
    for line in file:
        with suppress(orjson.JSONDecodeError):  # cut short by a full disk or a power cut
            yield orjson.loads(line)


def _run_of(connection: Connection, head: Row, ingest_id: int | None) -> Row | None:
    """The journal's run in this database, where its id may be another's."""
    run, protocol, table = head["run"], head["protocol"], schema.runs
    note = f"It holds the replies of run {run['id']} of a database that was lost."
    known = sa.select(schema.protocols.c.id).where(schema.protocols.c.hash == protocol["hash"])
    protocol_id = connection.scalar(known)
    same = table.select().where(
        table.c.protocol_id == protocol_id,
        table.c.started_at == run["started_at"],
        ((table.c.id == run["id"]) & (table.c.kind == run["kind"]))
        | (table.c.stop_message == note),
    )
    if found := connection.execute(same).first():
        return found._asdict()
    if ingest_id is None:
        return None
    if protocol_id is None:
        del protocol["id"]
        connection.execute(schema.protocols.insert(), protocol)
        protocol_id, model = connection.scalar(known), orjson.loads(protocol["content"])["model"]
        ledger.append(connection, "protocol_locked", None, protocol=protocol["hash"], model=model)
    kind = "tune" if run["kind"] == "tune" else "recovery"  # a trial's units are no random part
    run_id = runs.start_run(
        connection,
        **{name: run[name] for name in ("declared_hash", "version", "started_at")},
        kind=kind,
        status="crashed",
        stop_message=note,
        protocol_id=protocol_id,
        ingest_id=min(ingest_id, run["ingest_id"]),  # so that later growth is still seen
    )
    started = {"kind": kind, "protocol": protocol["hash"], "to_send": 0}
    ledger.append(connection, "run_started", run_id, **started)
    return runs.get_run(connection, run_id)


def _store_lacking(connection: Connection, run: Row, piece: list[Row]) -> bool:
    """Under this database's ids. False if it lacks a unit, whose reply must then wait."""
    keys = {unit: key for entry in piece for unit, key in entry["keys"]}
    units, calls = schema.units.c, schema.calls.c
    by_key = dict(_among(connection, sa.select(units.key, units.id), list(keys.values())))
    ids = {unit: by_key[key] for unit, key in keys.items() if key in by_key}
    call_rows = {}
    for call in (call for entry in piece for call in entry["calls"]):
        sent = [ids.get(unit) for unit in orjson.loads(call["unit_ids"])]
        if None not in sent:
            call_rows[call["id"]] = call
            name = f"{run['id']}-{call['id'].partition('-')[2]}"
            call.update(id=name, run_id=run["id"], unit_ids=str(sent))
    names = {old: call["id"] for old, call in call_rows.items()}
    stored = {name for (name,) in _among(connection, sa.select(calls.id), list(names.values()))}
    label_rows = [row for entry in piece for row in entry["labels"] if row["unit_id"] in ids]
    columns = schema.labels.c
    theirs = sa.select(columns.unit_id, columns.variable, columns.input_hash).where(
        columns.protocol_id == run["protocol_id"],
        columns.variable.in_({row["variable"] for row in label_rows}),  # for the key's prefix
        columns.run_id == run["id"],
    )
    held = set(_among(connection, theirs, list(ids.values())))
    here = {"protocol_id": run["protocol_id"], "run_id": run["id"]}
    labels.store(
        connection,
        [call for call in call_rows.values() if call["id"] not in stored],
        [
            row | here | {"unit_id": ids[row["unit_id"]], "call_id": names.get(row["call_id"])}
            for row in label_rows
            if (ids[row["unit_id"]], row["variable"], row["input_hash"]) not in held
        ],
    )
    return len(ids) == len(keys)


def _among(connection: Connection, query: Any, values: list[Any]) -> Iterator[tuple[Any, ...]]:
    """The rows whose first column is one of `values`."""
    for start in range(0, len(values), IDS_AT_A_TIME):
        some = query.selected_columns[0].in_(values[start : start + IDS_AT_A_TIME])
        yield from map(tuple, connection.execute(query.where(some)).all())
