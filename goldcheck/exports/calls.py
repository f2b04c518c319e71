"""What was sent and what came back, and people's judgements of it."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from sqlalchemy import Connection

from goldcheck.corpus.reading import refuse_as_output
from goldcheck.db import calls as call_store
from goldcheck.db import ledger, runs
from goldcheck.db.database import Row, open_database
from goldcheck.errors import InputError
from goldcheck.labellers.outcomes import Outcome, Reason
from goldcheck.study.settings import Study
from goldcheck.tables.writing import guarded_csv, json_lines, writing

CALLS_AT_A_TIME = 1000
DECISIONS = ("accept", "correct", "reject")
CHOICES: dict[str, list[str]] = {
    "outcome": list(Outcome),
    "reason": list(Reason),
    "review": ["pending", *DECISIONS],
}


def list_calls(
    connection: Connection, equal: Mapping[str, Any], *, whole: bool, limit: int | None = None
) -> Iterator[Row]:
    """`whole` adds the units' ids, the prompt and the raw output."""
    for name, known in CHOICES.items():
        if equal.get(name) not in (None, *known):
            raise InputError(f"There is no {name} {equal[name]!r}. Use one of {', '.join(known)}.")
    protocol_of = cache(partial(runs.get_protocol, connection))
    for call in call_store.find_calls(connection, equal, whole=whole, limit=limit):
        locked = protocol_of(call.pop("protocol_id"))
        # Whatever the model wrote is its own, usable or not. A provider's error is not.
        source = None if call["outcome"] == Outcome.EXCLUDED else locked.protocol.source
        if whole:
            call["unit_ids"] = call_store.unit_keys(connection, orjson.loads(call["unit_ids"]))
        yield call | {"protocol": locked.hash, "source": source}


def export_calls(study: Study, equal: Mapping[str, Any], out: Path) -> int:
    """In pieces, since the calls hold the whole corpus and every reply. Returns their number."""
    if (ending := out.suffix.lower()) not in (".jsonl", ".csv"):
        raise InputError(f"{out}: calls are written as .jsonl or .csv. Change the ending.")
    refuse_as_output(study, out)
    with open_database(study) as db, db.read() as connection, writing(out) as draft:
        calls, count = list_calls(connection, equal, whole=True), 0
        with draft.open("wb") as file:
            while piece := list(islice(calls, CALLS_AT_A_TIME)):
                if ending == ".jsonl":
                    file.write(json_lines(piece))
                else:
                    rows = [c | {"unit_ids": orjson.dumps(c["unit_ids"]).decode()} for c in piece]
                    file.write(guarded_csv(pd.DataFrame(rows).convert_dtypes(), header=not count))
                count += len(piece)
    return count


def show_call(study: Study, call_id: str) -> Row:
    with open_database(study) as db, db.read() as connection:
        return _describe(connection, call_id)


def review_call(
    study: Study,
    call_id: str,
    decision: str,
    labels: Mapping[str, str],
    variable: str | None,
    reviewer: str | None,
    note: str | None,
) -> Row:
    if decision not in DECISIONS:
        raise InputError(f"There is no decision {decision!r}. Use one of {', '.join(DECISIONS)}.")
    if (decision == "correct") != bool(labels):
        raise InputError(
            "`correct`, and only that, takes the right labels: --unit ID --label LABEL."
        )
    with open_database(study) as db, db.write() as connection:
        call, locked, units = _find(connection, call_id)
        if call["outcome"] != Outcome.ANSWERED:
            raise InputError(
                f"Call {call_id} gave no usable answer ({call['reason']}), so it stays pending."
            )
        changes = list(_edits(call_id, locked, units, labels, variable))
        call_store.add_review(
            connection, changes, call_id=call_id, decision=decision, reviewer=reviewer, note=note
        )
        ledger.append(
            connection, "reviewed", None, call=call_id, decision=decision, edits=len(changes)
        )
        return _describe(connection, call_id)


def _find(connection: Connection, call_id: str) -> tuple[Row, runs.LockedProtocol, dict[str, int]]:
    """The call, its protocol, and its units by their ids."""
    for call in call_store.find_calls(connection, {"id": call_id}, whole=True, limit=1):
        ids = orjson.loads(call["unit_ids"])
        units = dict(zip(call_store.unit_keys(connection, ids), ids, strict=True))
        return call, runs.get_protocol(connection, call["protocol_id"]), units
    raise InputError(f"There is no call {call_id!r}. `goldcheck calls` lists them.")


def _describe(connection: Connection, call_id: str) -> Row:
    call, locked, units = _find(connection, call_id)
    variables = list(locked.protocol.codebook.variables)
    given = call_store.labels_of(connection, call, variables, list(units.values()))
    labels = {(row.pop("unit_id"), row["variable"]): row for row in given}
    edits = call_store.standing_edits(connection).query("call_id == @call_id")
    edited = edits.set_index(["unit_id", "variable"])["label"].to_dict()
    [shown] = list_calls(connection, {"id": call_id}, whole=True)
    return shown | {
        "instructions": locked.protocol.instructions,
        "labels": [
            {"id": key, **labels[unit, name], "edit": edited.get((unit, name))}
            for key, unit in units.items()
            for name in variables
            if (unit, name) in labels
        ],
        "reviews": call_store.reviews_of(connection, call_id),
    }


def _edits(
    call_id: str,
    locked: runs.LockedProtocol,
    units: Mapping[str, int],
    labels: Mapping[str, str],
    name: str | None,
) -> Iterator[Row]:
    variables = locked.protocol.codebook.variables
    if name is None and len(variables) == 1:
        [name] = variables
    for key, label in labels.items():
        if name is None or name not in variables:
            raise InputError(f"Name one of these with --variable: {', '.join(variables)}.")
        if key not in units:
            raise InputError(f"Call {call_id} has no unit {key!r}. It has {', '.join(units)}.")
        if (category := variables[name].match(label)) is None:
            raise InputError(f"{label!r} is not a category of {name}. See the codebook.")
        yield {"unit_id": units[key], "variable": name, "label": category}
