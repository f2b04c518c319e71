"""Columns of labels in plain files, and the variable that they imply where there is no codebook."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.result import counted, named
from goldcheck.study.codebook import MAX_CATEGORIES
from goldcheck.study.variables import UNCODABLE, YES_NO, Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table
from goldcheck.tables.spelling import GAPS, fold, yes_no


@dataclass(frozen=True)
class LabelColumn:
    """The labels of one `role`: gold, model or baseline."""

    table: Table
    header: str
    role: str

    @classmethod
    def of(cls, table: Table, role: str, name: str | None, usual: str = "label") -> "LabelColumn":
        cells = table.column(name or table.find(role) or usual, f"--{role}-column")
        column = cls(table, str(cells.name), role)
        if not column.spellings:
            raise InputError(f"{table.path.name} has no labels in {quoted(column.header)}.")
        return column

    def __str__(self) -> str:
        return f"{quoted(self.header)} of {self.table.path.name}"

    @property
    def cells(self) -> "pd.Series[str]":
        return self.table.frame[self.header].str.strip()

    @cached_property
    def spellings(self) -> Counter[str]:
        return Counter({str(k): int(n) for k, n in self.cells.value_counts().items() if k})


def find_variable(
    gold: LabelColumn, others: Sequence[LabelColumn], categories: str | None, notes: list[str]
) -> Variable:
    """The categories as listed, with commas between, or else the labels that the files use."""
    if categories is not None:
        names = [name.strip() for name in categories.split(",") if name.strip()]
        if len(set(map(fold, names))) < max(len(names), 2):
            raise InputError("--categories needs two or more names, all different, between commas.")
        return _with_uncodable(Variable(question="?", categories=dict.fromkeys(names, "")), gold)
    if gap := next((label for label in gold.spellings if fold(label) in GAPS), None):
        raise InputError(
            f"{gold.table.first_place(gold.cells == gap)}: {quoted(gap)} could be a category or a "
            "missing label. Blank it, or list the categories with --categories."
        )
    spellings = [_by_fold(column) for column in (gold, *others)]
    if _is_yes_no(spellings):
        return Variable(question="?", categories=dict(YES_NO))
    used: dict[str, str] = {}
    for column, own in zip((gold, *others), spellings, strict=True):
        if own.keys().isdisjoint(spellings[0]):
            raise InputError(
                f"No label in {column} is among those in {gold}: {named(list(own.values()))} "
                f"against {named(list(spellings[0].values()))}. Use the same names in both."
            )
        used = own | used
    if not 2 <= len(used) <= MAX_CATEGORIES:
        raise InputError(
            f"The files use {counted(len(used), 'label')}, and a variable has 2 to "
            f"{MAX_CATEGORIES:,}. Check the label columns, or list them with --categories."
        )
    notes.extend(_one_sided(spellings))
    return Variable(question="?", categories={used[key]: "" for key in sorted(used)})


def _with_uncodable(variable: Variable, gold: LabelColumn) -> Variable:
    if UNCODABLE not in map(fold, gold.spellings):
        return variable
    return Variable(question="?", categories=variable.coder_choices)


def _by_fold(column: LabelColumn) -> dict[str, str]:
    """Each label's most common spelling. A code saved as 1.0 is 1."""
    found: dict[str, str] = {}
    for label, _ in sorted(column.spellings.items(), key=lambda item: (-item[1], item[0])):
        if (key := fold(label)) and key not in GAPS:
            found.setdefault(key, key if key.lstrip("+-").isdigit() else " ".join(label.split()))
    return found


def _is_yes_no(spellings: Sequence[dict[str, str]]) -> bool:
    """Codes that are all numbers stay codes."""
    everything = {key for own in spellings for key in own}
    return (
        all(map(yes_no, spellings[0]))
        and any(yes_no(key) and not key.isdigit() for key in everything)
        and not any(key.isdigit() and not yes_no(key) for key in everything)
    )


def _one_sided(spellings: Sequence[dict[str, str]]) -> Iterator[str]:
    gold, *others = spellings
    theirs = {key: name for own in others for key, name in own.items()}
    for who, own, rest in (("Only gold uses", gold, theirs), ("Gold never uses", theirs, gold)):
        if alone := sorted(own[key] for key in own.keys() - rest.keys()):
            yield f"{who} {named(alone)}. If that is a slip, correct it or give --categories."
