"""Turning a model's text into labels, joined by id and checked against the codebook."""

from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from goldcheck.labellers.outcomes import Reason
from goldcheck.study.variables import Variable

Label = tuple[str | None, Reason]
Answer = dict[str, Label]  # one unit's label for each variable


def unanswered(variables: Iterable[str], reason: Reason) -> Answer:
    return dict.fromkeys(variables, (None, reason))


def read_label(value: Any, variable: Variable) -> Label:
    if value is None or value == "":
        return None, Reason.ITEM_SKIPPED
    category = variable.match(str(value))
    return category, Reason.INVALID_LABEL if category is None else Reason.OK


def read_answers(text: str, n_units: int, variables: Mapping[str, Variable]) -> list[Answer]:
    """An answer for each unit of a request whose ids were "1" to "n"."""
    entries = _entries(text)
    if entries is None:
        return [unanswered(variables, Reason.INVALID_JSON)] * n_units
    by_id: dict[str, Answer] = {}
    for entry in entries:
        unit = str(entry.get("id"))
        by_id[unit] = (
            unanswered(variables, Reason.REPEATED_ID)
            if unit in by_id
            else {name: read_label(entry.get(name), spec) for name, spec in variables.items()}
        )
    skipped = unanswered(variables, Reason.ITEM_SKIPPED)
    answers = [by_id.pop(str(number), skipped) for number in range(1, n_units + 1)]
    # With an id left over, the model has lost count, and any label may belong to a neighbour.
    return [unanswered(variables, Reason.UNKNOWN_ID)] * n_units if by_id else answers


def _entries(text: str) -> list[dict[str, Any]] | None:
    # A server that ignores the schema often fences otherwise valid JSON.
    bare = text.strip().removeprefix("```json").strip("`")
    try:
        entries = orjson.loads(bare)["labels"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return None
    if not isinstance(entries, list):
        return None
    return [entry for entry in entries if isinstance(entry, dict)]
