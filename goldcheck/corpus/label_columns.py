"""Columns of labels in users' tables, as the codebook spells them. A blank cell is missing."""

from collections.abc import Callable, Mapping

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table

Match = Callable[[str], str | None]


def coder_labels(
    table: Table, variables: Mapping[str, Variable], columns: Mapping[str, str], setting: str = ""
) -> dict[str, pd.Series]:
    """By variable. A coder may also mark a cell as uncodable."""
    return {
        name: human_labels(table, columns.get(name, name), variable, setting, variable.match_coder)
        for name, variable in variables.items()
    }


def human_labels(
    table: Table, column: str, variable: Variable, setting: str = "", match: Match | None = None
) -> pd.Series:
    """A label outside the codebook is a slip, and is refused."""
    labels, strays = _read(table, column, match or variable.match, setting)
    if len(strays):
        place, first = table.place(strays.index[0]), strays.iloc[0]
        raise InputError(f"{place}: {quoted(first)} in {column!r} {variable.why_not(first)}")
    return labels


def model_labels(
    table: Table, column: str, variable: Variable, setting: str
) -> tuple[pd.Series, pd.Series]:
    """Also the cells outside the codebook, which are no answer unless they are the majority."""
    labels, strays = _read(table, column, variable.match, setting)
    if len(strays) > labels.count():
        raise InputError(
            f"{table.path.name}: most labels in {column!r}, such as {quoted(strays.mode()[0])}, "
            f"are not categories. Check {setting}, and the list of categories."
        )
    return labels, strays


def _read(table: Table, column: str, match: Match, setting: str) -> tuple[pd.Series, pd.Series]:
    cells = table.column(column, setting).str.strip()
    labels = cells.map({cell: match(cell) for cell in cells.unique()}).astype("str")
    return labels, cells[labels.isna() & (cells != "")]
