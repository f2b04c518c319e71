"""Writing tables that are safe to open in a spreadsheet."""

import codecs
import errno
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from pyarrow import csv

from goldcheck.errors import InputError
from goldcheck.tables.privacy import private_mode

FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"  # with any apostrophes, so that the guard can be undone
NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"
EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_575, 32_767


@contextmanager
def replacing(path: Path, *, private: bool = True) -> Iterator[Path]:
    """Yields a draft that then takes the file's place, so that nobody sees half a file.

    Only a file that holds no texts may be other than `private`.
    """
    draft = path.with_name(f".draft-{path.name}")
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    try:
        draft.unlink(missing_ok=True)  # one that a crash left would keep its permissions
        draft.touch(private_mode(draft) if private else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, *, private: bool = True) -> Iterator[Path]:
    """`replacing`, for a path that the user chose."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, private=private) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_table(table: pd.DataFrame, path: Path, *, for_excel: bool = False) -> None:
    """In the format that the extension names. `for_excel` marks a CSV file as UTF-8."""
    check_fits(table, path)
    match path.suffix.lower():
        case ".csv":
            path.write_bytes(codecs.BOM_UTF8 * for_excel + guarded_csv(table))
        case ".xlsx":
            with workbook(path) as book:
                add_worksheet(book, "data", table)
        case _:
            table.to_parquet(path, index=False)


def check_fits(table: pd.DataFrame, path: Path) -> None:
    """Refuses a format that we do not write, and what Excel would cut short."""
    if (ending := path.suffix.lower()) not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f"Cannot write {ending!r} files. Use .csv, .xlsx or .parquet.")
    if ending != ".xlsx":
        return
    if len(table) > EXCEL_ROWS:
        raise InputError(f"Excel holds {EXCEL_ROWS:,} rows, and there are more. Use a .csv file.")
    texts = (column for _, column in table.items() if column.dtype == "str")
    if any(column.str.len().max() > EXCEL_CHARACTERS for column in texts):
        raise InputError(
            f"A text is longer than the {EXCEL_CHARACTERS:,} characters that a cell of Excel "
            "holds. Use a .csv file."
        )


def json_lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def guarded_csv(table: pd.DataFrame, *, header: bool = True) -> bytes:
    headers = _as_text_cells(table.columns.to_series()).tolist()
    safe = pa.table([pa.array(_as_text_cells(cells)) for _, cells in table.items()], names=headers)

    def written(quoting: str) -> bytes:
        options = csv.WriteOptions(
            include_header=header, quoting_style=quoting, quoting_header=quoting
        )
        csv.write_csv(safe, file := io.BytesIO(), options)
        return file.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:  # some cell needs quotes, and Arrow then quotes all text
        return written("needed")


def workbook(path: Path) -> Any:
    from xlsxwriter import Workbook

    return Workbook(path)


def add_worksheet(book: Any, name: str, table: pd.DataFrame) -> Any:
    check_fits(table, Path(book.filename))
    sheet = book.add_worksheet(name)
    # Text stays text. XlsxWriter's own options for that still read "{=…}" as an array formula.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell) if cell[2] else 0)
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    for number, (_, column) in enumerate(table.items()):
        sheet.write_column(1, number, column.astype(object).where(column.notna(), None))
    return sheet


def _as_text_cells(column: pd.Series) -> pd.Series:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        return column
    codes, values = pd.factorize(column)  # most columns have few
    cells = pd.Series(values).astype("str")
    risky = cells[cells.str.match(FORMULA)]
    risky = risky[~risky.str.fullmatch(NUMBER)]
    cells[risky.index] = "'" + risky
    return pd.Series(cells.array.take(codes, allow_fill=True), column.index)


def unguarded(cells: "pd.Series[str]") -> "pd.Series[str]":
    """The cells of a CSV file as they were before it was written."""
    return cells.mask(cells.str.match(f"'{FORMULA}", na=False), cells.str[1:])
