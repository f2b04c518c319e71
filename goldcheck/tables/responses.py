"""Users' files of item responses, and of item parameters."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.tables.grid import listed, quoted
from goldcheck.tables.reading import Table, read_table
from goldcheck.tables.spelling import GAPS, fold, header_key, yes_no

# What the reader calls a column without a header, and what pandas calls it on saving it again.
UNNAMED = {"column 1", "Unnamed: 0"}
PARAMETERS = ("a", "d", "llm_a", "llm_d")


def read_responses(
    paths: Sequence[Path], *, id_column: str | None = None, items: Sequence[str] = ()
) -> list[pd.DataFrame]:
    """Observed, then any predicted and generated: 0, 1 or NaN under observed's item names.

    Without `items`, every column but the id is an item. The first two frames are indexed by id
    if both files have one, and are otherwise paired by position. The third then keeps its ids too,
    which show whether it repeats predicted rows.
    """
    id_name = id_column or "id"
    observed = read_table(paths[0], expect=[id_name, *items])
    names = [str(observed.column(item, "--items").name) for item in items]
    names = names or _items(observed, id_name)
    if sum(bool(yes_no(name)) for name in names) > len(names) / 2:
        raise InputError(f"{paths[0].name} has no item names. Add a first row that names them.")
    tables = [observed, *(read_table(path, expect=[id_name, *names]) for path in paths[1:])]
    if not items:
        for table in tables[1:]:
            _refuse_other_items(table, names, id_name, observed)
    frames = [pd.DataFrame({name: _answers(table, name) for name in names}) for table in tables]
    if len(tables) > 1:
        if id_column or all(table.find(id_name) for table in tables[:2]):
            for frame, table in zip(frames[:2], tables, strict=False):
                frame.index = pd.Index(table.ids(id_name, "--id"), name="id")
            for frame, table in zip(frames[2:], tables[2:], strict=True):
                if table.find(id_name):  # these pair nothing, so they may be blank or repeat
                    frame.index = pd.Index(table.column(id_name).str.strip(), name="id")
        else:
            frames[:2] = _pair_by_position(*frames[:2])
    return frames


def read_parameters(path: Path) -> dict[str, tuple[float, ...]]:
    """A row for each item, with the humans' parameters and the LLM's."""
    table, parameters = read_table(path, expect=PARAMETERS), {}
    for name in PARAMETERS:
        numbers = pd.to_numeric(table.column(name).str.strip(), errors="coerce")
        if numbers.isna().any():
            raise InputError(
                f"{table.first_place(numbers.isna())}: {name} is not a number. Write it like -1.25."
            )
        parameters[name] = tuple(numbers)
    return parameters


def _items(table: Table, id_name: str) -> list[str]:
    """R and pandas save their row numbers in a first column without a name."""
    others = {table.find(id_name), *(UNNAMED & set(table.frame.columns[:1]))}
    return [header for header in table.frame.columns if header not in others]


def _refuse_other_items(table: Table, names: list[str], id_name: str, observed: Table) -> None:
    known = set(map(header_key, names))
    if extra := [name for name in _items(table, id_name) if header_key(name) not in known]:
        raise InputError(
            f"{table.path.name} has {listed(extra)}, and {observed.path.name} has not: its items "
            f"are {listed(names)}. Name the columns alike, or choose the items with --items."
        )


def _answers(table: Table, name: str) -> "pd.Series[float]":
    cells = table.column(name)
    codes, spellings = pd.factorize(cells)
    values = []
    for spelling in spellings:
        if answer := yes_no(spelling.replace(",", ".")):
            values.append(float(answer == "yes"))
        elif fold(spelling) in GAPS:
            values.append(np.nan)
        else:
            raise InputError(
                f"{table.first_place(cells == spelling)}: item {quoted(name)} has "
                f"{quoted(spelling)}. {_remedy(spelling)}"
            )
    return pd.Series(np.array(values, np.float32)[codes], cells.index)


def _remedy(spelling: str) -> str:
    if 0 < pd.to_numeric(spelling.strip().replace(",", "."), errors="coerce") < 1:
        return "Probabilities break the correction. Give sampled responses, 0 or 1."
    return (
        "Write 1 or 0, yes or no, or a blank for no answer. If this column is not an item, "
        "name the id column with --id, or choose the items with --items."
    )


def _pair_by_position(first: pd.DataFrame, second: pd.DataFrame) -> list[pd.DataFrame]:
    """The reader drops empty rows, but one that faces a filled row is a respondent's."""
    pair = [frame.set_axis(frame.index - frame.index.min()) for frame in (first, second)]
    if len(first) and len(second) and pair[0].index[-1] == pair[1].index[-1]:
        pair = list(pair[0].align(pair[1], axis="index"))
    return [frame.reset_index(drop=True) for frame in pair]
