"""Columns of labels in users' tables, as the codebook spells them. A blank cell is missing."""

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.study.variables import Variable
from goldcheck.tables.grid import quoted
from goldcheck.tables.reading import Table


def human_labels(table: Table, column: str, variable: Variable, setting: str = "") -> pd.Series:
    """A label outside the codebook is a slip, and is refused."""
    labels, strays = _read(table, column, variable, setting)
    if len(strays):
        place, first = table.place(strays.index[0]), strays.iloc[0]
        raise InputError(f"{place}: {quoted(first)} in {column!r} {variable.why_not(first)}")
    return labels


def model_labels(
    table: Table, column: str, variable: Variable, setting: str
) -> tuple[pd.Series, pd.Series]:
    """Also the cells outside the codebook, which are no answer unless they are the majority."""
    labels, strays = _read(table, column, variable, setting)
    if len(strays) > labels.count():
        raise InputError(
            f"{table.path.name}: most labels in {column!r}, such as {quoted(strays.mode()[0])}, "
            f"are not categories. Check {setting}, and the list of categories."
        )
    return labels, strays


def _read(
    table: Table, column: str, variable: Variable, setting: str
) -> tuple[pd.Series, pd.Series]:
    cells = table.column(column, setting).str.strip()
    labels = cells.map({cell: variable.match(cell) for cell in cells.unique()}).astype("str")
    return labels, cells[labels.isna() & (cells != "")]
