"""Runs, and the protocols that they lock."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from secrets import token_hex
from typing import Any, TypedDict

import sqlalchemy as sa
from sqlalchemy import Connection

from goldcheck.db import ledger
from goldcheck.db.database import Row, not_run_yet, now
from goldcheck.db.schema import calls, protocols, runs
from goldcheck.labellers.outcomes import HALVED
from goldcheck.study.protocol import Protocol, declared_hash, resolve_protocol
from goldcheck.study.settings import Study

# A call that was halved left its units to the calls of its halves.
ENDED_ITS_UNITS = calls.c.reason.not_in(sorted(map(str, HALVED))) | (calls.c.n_units == 1)
WHOLE_CORPUS = ("run", "rerun")
SUMMED = ("attempts", "input_tokens", "cached_tokens", "output_tokens", "cost", "uncosted_attempts")


@dataclass(frozen=True)
class LockedProtocol:
    id: int
    hash: str
    locked_at: str
    protocol: Protocol

    @property
    def label(self) -> str:
        return f"{self.protocol.model} ({self.hash[:8]})"


class ServedModel(TypedDict):
    model: str
    units: int
    first_run: int
    last_run: int


def get_protocol(connection: Connection, protocol_id: int) -> LockedProtocol:
    row = connection.execute(protocols.select().where(protocols.c.id == protocol_id)).one()
    return LockedProtocol(
        row.id, row.hash, row.locked_at, Protocol.model_validate_json(row.content)
    )


def lock_protocol(connection: Connection, study: Study, repeat: int = 0) -> LockedProtocol:
    """The protocol that these settings first locked, however goldcheck has changed since."""
    same_settings = sa.select(runs.c.protocol_id).where(
        runs.c.declared_hash == declared_hash(study)
    )
    known = connection.scalar(same_settings.order_by(runs.c.id).limit(1))
    if known is not None and not repeat:
        return get_protocol(connection, known)
    protocol = (
        resolve_protocol(study) if known is None else get_protocol(connection, known).protocol
    )
    protocol = _salted(connection, protocol.model_copy(update={"repeat": repeat}))
    known = connection.scalar(sa.select(protocols.c.id).where(protocols.c.hash == protocol.hash))
    if known is None:
        row = {"hash": protocol.hash, "locked_at": now(), "content": protocol.model_dump_json()}
        known = connection.execute(protocols.insert().returning(protocols.c.id), row).scalar_one()
        ledger.append(
            connection, "protocol_locked", None, protocol=row["hash"], model=protocol.model
        )
    return get_protocol(connection, known)


def _salted(connection: Connection, protocol: Protocol) -> Protocol:
    """One that is already stored keeps its salt, or its lack of one, and so its labels."""
    if not (protocol.mask and protocol.mask.names):
        return protocol
    for content in connection.scalars(sa.select(protocols.c.content)).all():
        stored = Protocol.model_validate_json(content)
        if protocol.model_copy(update={"salt": stored.salt}).hash == stored.hash:
            return stored
    return protocol.model_copy(update={"salt": token_hex(16)})


def start_run(connection: Connection, **columns: Any) -> int:
    """Call while holding the run lock, which proves that any run still open has crashed."""
    connection.execute(runs.update().where(runs.c.status == "running").values(status="crashed"))
    row = {"started_at": now(), "status": "running", "version": version("goldcheck"), **columns}
    run_id: int = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
    return run_id


def record_stop(connection: Connection, run_id: int, reason: str, message: str) -> None:
    """Keeps the first reason, unless that was only one shard reaching its `max_cost`."""
    first = runs.c.stopped.is_(None) | (runs.c.stopped == "max_cost")
    stop = runs.update().where(runs.c.id == run_id, first)
    connection.execute(stop.values(stopped=reason, stop_message=message))


def stopped_by(connection: Connection, reasons: Iterable[str]) -> list[int]:
    return list(connection.scalars(sa.select(runs.c.id).where(runs.c.stopped.in_(list(reasons)))))


def finish_run(connection: Connection, run_id: int, status: str, summary: Row) -> None:
    finished = {"finished_at": now(), "status": status, "summary": summary}
    connection.execute(runs.update().where(runs.c.id == run_id).values(finished))
    counts = {name: summary[name] for name in ("answered", "no_answer", "excluded")}
    ledger.append(connection, "run_finished", run_id, status=status, **counts)


def set_status(connection: Connection, run_id: int, status: str) -> None:
    connection.execute(runs.update().where(runs.c.id == run_id).values(status=status))


def get_run(connection: Connection, run_id: int) -> Row:
    return connection.execute(runs.select().where(runs.c.id == run_id)).one()._asdict()


def record_results(connection: Connection, run_id: int, digest: str) -> None:
    """The fingerprint of a finished run's results, which shows any later edit of their file."""
    summary = get_run(connection, run_id)["summary"] | {"results": digest}
    connection.execute(runs.update().where(runs.c.id == run_id).values(summary=summary))


def list_runs(connection: Connection) -> list[Row]:
    query = sa.select(runs, protocols.c.hash.label("protocol")).join(protocols).order_by(runs.c.id)
    return [row._asdict() for row in connection.execute(query)]


def corpus_runs(connection: Connection) -> list[Row]:
    """Those that coded the whole corpus: no pilot, and no trial of `tune`."""
    return [run for run in list_runs(connection) if run["kind"] in WHOLE_CORPUS]


def last_corpus_run(connection: Connection, study: Study) -> Row:
    if not (history := corpus_runs(connection)):
        raise not_run_yet(study)
    return history[-1]


def spending(connection: Connection, run_id: int) -> Row:
    """What a run's calls used. The cost is None if that of any paid call is unknown."""
    counts = {
        "calls": sa.func.count(),
        **{name: sa.func.sum(calls.c[name]) for name in SUMMED},
        "priced": sa.func.count(calls.c.cost),
        "bound": sa.func.sum(calls.c.uncosted_bound),
        "bounded": sa.func.count(calls.c.uncosted_bound),
        "units": sa.func.sum(calls.c.n_units).filter(ENDED_ITS_UNITS),
    }
    query = sa.select(calls.c.served_model, *(count.label(n) for n, count in counts.items()))
    rows = connection.execute(query.where(calls.c.run_id == run_id).group_by(calls.c.served_model))
    by_model = {row.served_model: row._asdict() for row in rows}
    totals = {name: sum(row[name] or 0 for row in by_model.values()) for name in counts}
    return {
        **{name: totals[name] for name in ("calls", *SUMMED)},
        "cost": float(totals["cost"]) if totals["priced"] == totals["calls"] else None,
        "uncosted_bound": float(totals["bound"]) if totals["bounded"] == totals["calls"] else None,
        "served": {
            model: by_model[model]["units"] or 0 for model in sorted(filter(None, by_model))
        },
    }


def usage_of(connection: Connection, run: Row) -> Row:
    """From the run's summary, which a run that crashed or is still going lacks."""
    return run["summary"]["usage"] if run["summary"] else spending(connection, run["id"])


def served_models(connection: Connection, protocol_id: int) -> list[ServedModel]:
    """Each version in order of appearance, with the units that it labelled and in which runs."""
    versions: dict[str, ServedModel] = {}
    for run in list_runs(connection):
        if run["protocol_id"] == protocol_id:
            for model, units in usage_of(connection, run)["served"].items():
                first = ServedModel(model=model, units=0, first_run=run["id"], last_run=run["id"])
                version = versions.setdefault(model, first)
                version.update({"units": version["units"] + units, "last_run": run["id"]})
    return list(versions.values())


def drift_warning(served: list[ServedModel]) -> str | None:
    if len(served) < 2:
        return None
    versions = "; ".join(
        f"{version['model']} labelled {version['units']:,} units, from run {version['first_run']}"
        for version in served
    )
    return f"The model behind this name has changed: {versions}."
