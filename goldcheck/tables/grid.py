"""Turn the rows of a sheet or a delimited file into named columns of text."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from goldcheck.errors import InputError
from goldcheck.tables.spelling import header_key

HEADER_SEARCH_ROWS = 50
CHUNK_CELLS = 50_000
MAX_COLUMNS = 20_000

Row = list[str]


class Header(NamedTuple):
    """The row of a grid that is most likely its header."""

    position: int
    matches: int  # how many of the expected names it holds
    spans_columns: bool  # it and most rows below it have several cells


def quoted(cell: str) -> str:
    """A cell for an error message. Messages end up in logs, so long text is withheld."""
    return repr(cell) if len(cell) <= 40 else f"<{len(cell)} characters>"


def listed(cells: Iterable[str], limit: int = 25) -> str:
    """Several cells for an error message."""
    shown = [quoted(cell) for cell in cells]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def count_filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def find_header(rows: Sequence[Row], expect: Sequence[str]) -> Header | None:
    """The header among the first rows of a grid, or None if they are all empty."""
    wanted = {header_key(name) for name in expect} - {""}
    filled = [count_filled(row) for row in rows]
    candidates = []
    open_header_width = 0  # of a row with an expected name, until an empty row ends its table
    for position, row in enumerate(rows):
        if not filled[position]:
            open_header_width = 0
            continue
        matches = len(wanted & {header_key(cell) for cell in row if len(cell) < 500})
        if 1 < filled[position] <= open_header_width or (
            matches == 1 and _continues_table(filled[: position + 1])
        ):
            matches = 0  # values that happen to equal column names
        if matches:
            open_header_width = max(open_header_width, filled[position])
        below = [len(later) > 1 for later in rows[position + 1 :] if later]
        spans = any(cell.strip() for cell in row[1:]) and 2 * sum(below) >= len(below)
        candidates.append(Header(position, matches, spans))
    return max(candidates, key=lambda header: (header.matches, header.spans_columns), default=None)


def _continues_table(filled: Sequence[int]) -> bool:
    """Whether the last row follows rows as full as itself, too many of them to be a title."""
    title_rows = 2 if filled[-1] == 1 else 1
    above = filled[-2 - title_rows : -1]
    return len(above) > title_rows and min(above) >= filled[-1]


def frame_from_rows(source: str, rows: Iterable[Row], header: Header) -> pd.DataFrame:
    """The rows below the header, indexed by their number in the grid. Empty rows are dropped."""
    numbered = islice(enumerate(rows, start=1), header.position, None)
    _, names = next(numbered)
    width = len(names)
    check_width(source, width)
    numbers = array("q")
    chunks = []
    # Each chunk has an array for each column, so those of a wide table must be long.
    chunk_cells = CHUNK_CELLS * (1 + width // 200)
    cells: list[str] = []  # row after row; moved to Arrow often, as Python strings are large
    for number, row in numbered:
        if row and (row[0].strip() or count_filled(row)):
            numbers.append(number)
            cells += row if len(row) == width else _fit(row, width, f"{source}, row {number}")
            if len(cells) >= chunk_cells:
                chunks.append(_split_columns(cells, width))
                cells = []
    chunks.append(_split_columns(cells, width))
    index = pd.Index(np.asarray(numbers))
    headers, columns = [], []
    for position, name in enumerate(names):
        arrow = pa.chunked_array([chunk[position] for chunk in chunks])
        column = pd.Series(pd.array(arrow, dtype="str"), index=index)
        if name.strip() or column.str.strip().ne("").any():
            headers.append(name.strip() or f"column {position + 1}")
            columns.append(column)
    return pd.concat(columns, axis=1, keys=headers)


def _split_columns(cells: list[str], width: int) -> list[Any]:
    return [pa.array(cells[position::width], pa.large_string()) for position in range(width)]


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has more than {MAX_COLUMNS:,} columns. Save only those that the study uses."
        )


def _fit(row: Row, width: int, place: str) -> Row:
    if count_filled(row[width:]):
        raise InputError(
            f"{place} has {len(row)} cells, but the header has {width}. Put double quotes around "
            "any cell that holds the delimiter, or give every column a name in the header."
        )
    return row[:width] + [""] * (width - len(row))
