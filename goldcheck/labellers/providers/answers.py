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
    by_id = {str(entry.get("id")): entry for entry in entries}
    ids = [str(number) for number in range(1, n_units + 1)]
    # A model that invents or repeats an id has lost count, and any label may be a neighbour's.
    if by_id.keys() - ids:
        return [unanswered(variables, Reason.UNKNOWN_ID)] * n_units
    is_echo = len(by_id) == n_units and entries == [*by_id.values()] * (len(entries) // n_units)
    if len(entries) > len(by_id) and not is_echo:
        return [unanswered(variables, Reason.REPEATED_ID)] * n_units
    return [
        {name: read_label(entry.get(name), spec) for name, spec in variables.items()}
        for entry in (by_id.get(unit, {}) for unit in ids)
    ]


def ends_early(text: str, n_units: int) -> bool:
    """Whether only the last ids are missing, as when a model drops a text and numbers on."""
    ids = {str(entry.get("id")) for entry in _entries(text) or ()}
    return len(ids) < n_units and ids == {str(number + 1) for number in range(len(ids))}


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
