"""Writing tables that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

FORMULA = r"^\s*[=+\-@]|^[\t\r]"
NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"


def write_table(table: pd.DataFrame, path: Path) -> None:
    safe = table.apply(_as_text_cells).set_axis(_as_text_cells(table.columns.to_series()), axis=1)
    safe.to_csv(path, index=False, lineterminator="\r\n")


def _as_text_cells(column: pd.Series) -> pd.Series:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    cells = column.astype("str")
    risky = cells.str.contains(FORMULA, na=False)
    if not risky.any():
        return cells
    return cells.mask(risky & ~cells.str.fullmatch(NUMBER, na=False), "'" + cells)
