"""Users' response tables and item parameters, checked and turned into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, as_text, value_as_text
from goldcheck.stats.irt.abilities import Items
from goldcheck.stats.irt.patterns import Answers, unvarying
from goldcheck.stats.result import counted, named

Table = pd.DataFrame | ArrayLike

_ID = "id"
_BLANKS = frozenset({"", "na", "nan"})
_ZERO_OR_ONE = "Code each response 0 or 1, and leave it blank for no answer."
_NO_PROBABILITIES = "Probabilities break the correction. Give sampled responses, 0 or 1."


@dataclass(frozen=True)
class Responses:
    """One checked table. `name` is what messages call it."""

    name: str
    items: tuple[str, ...]
    answers: Answers
    index: pd.Index
    has_item_names: bool
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.index)

    def like(self, other: "Responses | NamedItems") -> "Responses":
        """The same table with `other`'s items, matched by name where both sides have names."""
        items, owner = other.items, other.name
        if not (other.has_item_names and self.has_item_names):
            if len(items) != len(self.items):
                raise InputError(
                    f"{self.name} has {counted(len(self.items), 'item')} and {owner} has "
                    f"{len(items):,}. Give the same items, in the same order."
                )
            return replace(self, items=items)
        if items == self.items:
            return self
        if differences := _differences(self.items, items):
            raise InputError(
                f"The items of {self.name} do not match those of {owner}: {self.name} "
                f"{differences}. Give the same column names in both."
            )
        order = [self.items.index(item) for item in items]
        return replace(self, items=items, answers=self.answers[order])

    def paired_with(self, other: "Responses") -> "Responses":
        """The same table in the order of `other`'s rows: by id where both have one."""
        if self.index.name is None or other.index.name is None:
            if len(self) != len(other):
                raise InputError(
                    f"{other.name} has {counted(len(other), 'row')} and {self.name} has "
                    f"{len(self):,}, so row {min(len(self), len(other)) + 1:,} has no partner. "
                    f"Give one {self.name} row for each {other.name} row, in the same order."
                )
            return self
        ids, wanted = self._ids(), other._ids()
        if differences := _differences(tuple(ids), tuple(wanted)):
            raise InputError(
                f"The ids of {self.name} do not match those of {other.name}: {self.name} "
                f"{differences}. Give one {self.name} row for each {other.name} row."
            )
        return replace(self, answers=self.answers[:, ids.get_indexer(wanted)], index=other.index)

    def _ids(self) -> pd.Index:
        ids: pd.Index = pd.Index(as_text(pd.Series(self.index)))
        if ids.hasnans:
            raise InputError(
                f"{self.name} has no id in row {ids.isna().argmax() + 1:,}. Give every row one."
            )
        if ids.has_duplicates:
            repeated = ids[ids.duplicated()].unique().tolist()
            raise InputError(
                f"{self.name} repeats the id {named(repeated)}. Give each row its own."
            )
        return ids


class NamedItems(NamedTuple):
    parameters: Items
    items: tuple[str, ...]
    has_item_names: bool
    name: str = "the fit"


def read_responses(name: str, table: Table, items: Sequence[str] | None = None) -> Responses:
    """Check a frame or array of 0/1 responses. An `id` column or a named index names the rows.

    That column is an item if it is among the known `items`, or else if it can only be responses.
    """
    frame = table if isinstance(table, pd.DataFrame) else _as_frame(name, table)
    labels = [value_as_text(label) for label in frame.columns]
    _refuse_repeats(name, labels)
    columns, index = {label: place for place, label in enumerate(labels)}, frame.index
    if _ID in columns and not (_holds_responses(frame[_ID]) if items is None else _ID in items):
        index = pd.Index(frame.iloc[:, columns.pop(_ID)])
    answers = np.empty((len(columns), len(frame)), np.int8)
    for row, (item, place) in zip(answers, columns.items(), strict=True):
        values = _numbers(frame.iloc[:, place])
        ones, gaps = values == 1, values != values
        valid = ones | gaps | (values == 0)
        if not valid.all():
            first = int(valid.argmin())
            cell, where = value_as_text(frame.iloc[first, place]), _place(index, first)
            remedy = _NO_PROBABILITIES if 0 < values[first] < 1 else _ZERO_OR_ONE
            raise InputError(f"{name} has {cell!r} for item {item!r} {where}. {remedy}")
        np.subtract(ones, gaps, out=row, dtype=np.int8)
    return Responses(name, tuple(columns), answers, index, isinstance(table, pd.DataFrame))


def read_items(items: pd.DataFrame) -> NamedItems:
    """Check a frame of `a` and `d`, named by an `item` column or an index of text."""
    if not (isinstance(items, pd.DataFrame) and {"a", "d"} <= set(items.columns) and len(items)):
        raise InputError("items must be a frame with the columns a and d, and a row for each item.")
    has_names = "item" in items.columns or not pd.api.types.is_integer_dtype(items.index)
    names = default_names(len(items))
    if has_names:
        names = tuple(map(value_as_text, items.get("item", items.index)))
        _refuse_repeats("items", list(names))
    a, d = (pd.to_numeric(items[key], errors="coerce").to_numpy(float) for key in "ad")
    if unusable := [names[j] for j in np.flatnonzero(~np.isfinite(a + d))]:
        raise InputError(f"items lacks a finite a or d for {named(unusable)}. Give both numbers.")
    return NamedItems(Items(a, d), names, has_names)


def default_names(n_items: int) -> tuple[str, ...]:
    return tuple(f"item{number}" for number in range(1, n_items + 1))


def check_identified(responses: Responses, model: str) -> None:
    """Refuse responses from which no model of this kind can be estimated."""
    name, items, answers = responses.name, responses.items, responses.answers
    check_enough_items(name, len(items), model)
    if not len(responses):
        raise InputError(f"{name} has no rows. Give one row for each respondent.")
    answered = answers != MISSING
    if empty := [items[j] for j in np.flatnonzero(~answered.any(axis=1))]:
        raise InputError(f"{name} has no answer to {named(empty)}. Leave such an item out.")
    if alike := [items[j] for j in np.flatnonzero(unvarying(answers))]:
        raise InputError(
            f"Everyone in {name} gives the same answer to {named(alike)}, so its parameters have "
            "no estimate. Leave such an item out, or add respondents."
        )
    linked = (answered & (answered.sum(axis=0) > 1)).any(axis=1)
    if model == "2pl" and (alone := [items[j] for j in np.flatnonzero(~linked)]):
        raise InputError(
            f"Nobody in {name} answers both {named(alone)} and another item, so its slope has no "
            "estimate. Leave such an item out."
        )


def check_enough_items(name: str, n_items: int, model: str) -> None:
    fewest = 3 if model == "2pl" else 2
    if n_items < fewest:
        raise InputError(
            f"{name} has {counted(n_items, 'item')}, and the {model.upper()} model needs {fewest} "
            f"to be identified. Add items{', or use the 1PL model' if n_items == 2 else ''}."
        )


def _as_frame(name: str, table: ArrayLike) -> pd.DataFrame:
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Use NaN for no answer.") from None
    if array.ndim != 2:
        raise InputError(
            f"{name} is not a table. Give a frame or a two-dimensional array, with a row for "
            "each respondent and a column for each item."
        )
    if np.ma.isMaskedArray(table):
        array = np.where(np.ma.getmaskarray(table), np.nan, array)
    return pd.DataFrame(array, columns=default_names(array.shape[1]), copy=False)


def _holds_responses(column: pd.Series) -> bool:
    """Three ids cannot all be 0 or 1."""
    values = _numbers(column)
    given = values[values == values]
    return len(given) > 2 and bool(np.isin(given, (0, 1)).all())


def _numbers(column: pd.Series) -> NDArray[Any]:
    """A column as numbers: NaN for no answer, and infinity for what is not a number."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.ascontiguousarray(column.to_numpy())
    codes, distinct = pd.factorize(column)
    # factorize codes a missing value as -1, which picks the appended entry.
    return np.array([*map(_number, distinct), np.nan])[codes]


def _number(value: Any) -> float:
    if isinstance(value, str) and value.strip().lower() in _BLANKS:
        return np.nan
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.inf


def _place(index: pd.Index, row: int) -> str:
    if index.name is None:
        return f"in row {row + 1:,} (counting from 1)"
    return f"at {index.name} {value_as_text(index[row])!r}"


def _refuse_repeats(name: str, labels: list[str]) -> None:
    if repeated := sorted({label for label in labels if labels.count(label) > 1}):
        raise InputError(f"{name} repeats the item {named(repeated)}. Name each item once.")


def _differences(found: tuple[str, ...], wanted: tuple[str, ...]) -> str:
    lacking, extra = sorted(set(wanted) - set(found)), sorted(set(found) - set(wanted))
    parts = [("lacks", lacking), ("also has", extra)]
    return " and ".join(f"{verb} {named(names)}" for verb, names in parts if names)
