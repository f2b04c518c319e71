"""Read the formats whose cells have types (Excel, Parquet, JSON Lines, Stata) as text."""

import datetime
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from goldcheck.errors import InputError
from goldcheck.tables.delimited import read_text
from goldcheck.tables.grid import (
    HEADER_SEARCH_ROWS,
    Row,
    check_width,
    find_header,
    frame_from_rows,
    listed,
    quoted,
)
from goldcheck.tables.limits import EXPANSION, TooLargeError
from goldcheck.tables.spelling import header_key
from goldcheck.tables.workbooks import Workbook

CHUNK_LINES = 5_000
PARQUET_ROWS = 1_000


def cell_text(value: object) -> str:
    """A typed value as it would stand in a clean CSV file."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NaT:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        if math.isnan(value):
            return ""
        # Past 2**53 the last digits are lost, and writing them out would invent an id.
        return str(int(value)) if value.is_integer() and math.fabs(value) <= 2**53 else str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _text_column(values: Iterable[object]) -> "pd.Series[str]":
    return pd.Series([cell_text(value) for value in values], dtype="str")


def _numbered(columns: Sequence["pd.Series[str]"], names: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(list(names), axis=1)
    return frame.set_axis(range(1, len(frame) + 1))


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """Report a damaged file. The libraries raise errors of many classes for one."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"{path.name} cannot be read as {kind}: it is damaged, password-protected or in "
            "another format. Save it again, or give it the extension of its real format."
        ) from error


def read_excel(path: Path, expect: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with _reading(path, "a spreadsheet"), Workbook(path, EXPANSION.room(path)) as book:

        def rows(name: str, limit: int | None = None) -> Iterator[Row]:
            return ([cell_text(cell) for cell in row] for row in book.rows(name, limit))

        sheets = book.sheets()
        if sheet is None:
            names = [name for name, is_visible in sheets.items() if is_visible]
        else:
            names = [name for name in sheets if name == sheet] or [
                name for name in sheets if header_key(name) == header_key(sheet)
            ]
            if not names:
                raise InputError(
                    f"{path.name} has no sheet {quoted(sheet)}. "
                    f"Set `sheet` to one of {listed(sheets)}."
                )
        headers = {
            name: header
            for name in names
            if (header := find_header(list(rows(name, HEADER_SEARCH_ROWS)), expect))
        }
        if not headers:
            raise InputError(f"{path.name} is empty. It needs a header row and the rows below it.")
        most = max(header.matches for header in headers.values())
        best = [name for name, header in headers.items() if header.matches == most]
        if len(best) > 1:
            raise InputError(
                f"{path.name} has several sheets that could be the table: {listed(best)}. "
                "Set `sheet` to one of them, or save that sheet in a file of its own."
            )
        return frame_from_rows(path.name, rows(best[0]), headers[best[0]])


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    def as_text(column: Any) -> Any:
        kind = column.type
        if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_integer(kind):
            return column.cast(pa.large_string()).fill_null("")
        # Floats go through NumPy, so that a float32 0.1 stays "0.1".
        is_float = pa.types.is_floating(kind)
        values = column.to_numpy(zero_copy_only=False) if is_float else column.to_pylist()
        return pa.array([cell_text(value) for value in values], pa.large_string())

    with _reading(path, "Parquet"), pq.ParquetFile(path) as file:
        room, names = EXPANSION.room(path), file.schema_arrow.names
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        parts = [group.column(n) for group in groups for n in range(group.num_columns)]
        if sum(part.total_uncompressed_size + 8 * part.num_values for part in parts) > room:
            raise TooLargeError
        # The metadata counts a repeated text once, so the cells are measured as they come.
        batches = []
        for batch in file.iter_batches(PARQUET_ROWS, use_threads=False):
            batches.append([as_text(column) for column in batch.columns])
            if (room := room - sum(column.nbytes for column in batches[-1])) < 0:
                raise TooLargeError
    columns = (
        pa.chunked_array([b[n] for b in batches], pa.large_string()) for n in range(len(names))
    )
    return _numbered([pd.Series(column, dtype="str") for column in columns], names)


def read_stata(path: Path) -> pd.DataFrame:
    # pandas refuses a file in which two codes share a value label, so labels are applied here.
    with (
        _reading(path, "Stata data"),
        pd.read_stata(path, iterator=True, convert_categoricals=False) as reader,
    ):
        data = reader.read()  # type: ignore[attr-defined]
        label_sets = reader.value_labels()
        set_names: list[str] = reader._lbllist  # type: ignore[attr-defined]
    columns = []
    for name, set_name in zip(data.columns, set_names, strict=True):
        labels = label_sets.get(set_name, {})
        values = data[name].to_numpy() if data[name].dtype.kind == "f" else data[name]
        columns.append(_text_column(labels.get(value, value) for value in values))
    return _numbered(columns, list(data.columns))


def read_json_lines(path: Path, encoding: str | None) -> pd.DataFrame:
    def parse(file: TextIO) -> pd.DataFrame:
        lines = ((number, line) for number, line in enumerate(file, start=1) if line.strip())
        chunks = []
        names: set[str] = set()
        while chunk := dict(islice(lines, CHUNK_LINES)):
            records = [_record(line, path, number) for number, line in chunk.items()]
            names.update(*records)
            check_width(path.name, len(names))
            chunks.append(pd.DataFrame(records, index=list(chunk), dtype="str"))
        if not names:
            raise InputError(f"{path.name} is empty. It needs one JSON object on each line.")
        return pd.concat(chunks).astype("str").fillna("")

    return read_text(path, encoding, parse)


def _record(line: str, path: Path, number: int) -> dict[str, str]:
    try:
        record = json.loads(line)  # orjson would turn integers past 64 bits into floats
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(
            f"{path.name}, line {number} is not a complete JSON object. JSON Lines has one object "
            'on each line, such as {"id": "1", "text": "..."}, with no brackets or commas between.'
        )
    if "\\ud" in line or "\\uD" in line:
        return {_whole(key): _whole(cell_text(value)) for key, value in record.items()}
    return {key: cell_text(value) for key, value in record.items()}


def _whole(text: str) -> str:
    """Replace the half of an emoji that a cut-off text can end in: it cannot be stored."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
