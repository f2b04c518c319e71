"""The one reader for users' tables. Every cell stays text."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.tables import formats
from goldcheck.tables.delimited import read_delimited
from goldcheck.tables.grid import listed, quoted
from goldcheck.tables.limits import EXPANSION, MAX_FILE_BYTES, TooLargeError
from goldcheck.tables.spelling import header_key

_SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


@dataclass(frozen=True)
class Table:
    """A table of text cells, blank as "", indexed by the row numbers of the user's file."""

    path: Path
    frame: pd.DataFrame

    def find(self, name: str) -> str | None:
        """The header for a name: the exact one, else one that differs in case or spacing."""
        headers = list(self.frame.columns)
        found = [header for header in headers if header == name] or [
            header for header in headers if header_key(header) == header_key(name)
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.path.name} has {len(found)} columns that could be {quoted(name)}: "
                f"{listed(found)}. Rename or remove all but one."
            )
        return found[0] if found else None

    def column(self, name: str, setting: str = "") -> "pd.Series[str]":
        """The cells of a column. `setting` is where the user can name another one."""
        header = self.find(name)
        if header is not None:
            return self.frame[header]
        keys = {header_key(header): header for header in self.frame.columns}
        message = (
            f"{self.path.name} has no column {quoted(name)}. "
            f"Its columns are {listed(self.frame.columns)}. "
        )
        if nearest := difflib.get_close_matches(header_key(name), keys, n=1):
            message += f"The nearest is {quoted(keys[nearest[0]])}. "
        elif _header_looks_like_data(self.frame):
            message += "These look like data: if the header row is missing, add one. "
        remedy = f"Set {setting} to the right one." if setting else "Rename or add the column."
        raise InputError(message + remedy)

    def ids(self, name: str, setting: str = "") -> "pd.Series[str]":
        """A column of ids without outer spaces, none of them blank or repeated."""
        ids = self.column(name, setting).str.strip()
        other = f", or set {setting} to another column." if setting else "."
        if len(blank := ids.index[ids == ""]):
            raise InputError(
                f"{self._places(blank)}: the id in column {quoted(name)} is blank. "
                f"Give every row an id{other}"
            )
        self._refuse_stray_rows(ids)
        if ids.str.fullmatch(r"[0-9]{1,15}\.0").all():  # whole numbers that were saved as floats
            ids = ids.str.removesuffix(".0")
        if len(repeats := ids[ids.duplicated()]):
            first = repeats.iloc[0]
            more = f" ({repeats.nunique():,} ids repeat)" if repeats.nunique() > 1 else ""
            raise InputError(
                f"{self._places(ids.index[ids == first])}: the id {quoted(first)} in column "
                f"{quoted(name)} is repeated{more}. Give every row its own id{other}"
            )
        return ids

    def first_place(self, flagged: "pd.Series[bool]") -> str:
        return self.place(flagged.index[flagged][0])

    def place(self, row: int) -> str:
        """A row as error messages name it."""
        return f"{self.path.name}, row {row}"

    def _refuse_stray_rows(self, ids: "pd.Series[str]") -> None:
        """Refuse a second header, a footnote, or the tail of a text that broke across lines."""
        others = self.frame.drop(columns=str(ids.name))
        if others.empty:
            return
        for row in ids.index[ids == ids.name]:
            if [cell.strip() for cell in others.loc[row]] == list(others.columns):
                raise InputError(f"{self.place(row)} repeats the header. Remove that row.")
        prose = ids.str.contains(r"[\s`]")
        if prose.any() and not prose.all() and others[prose].eq("").all(axis=None):
            raise InputError(
                f"{self._places(ids.index[prose])}: this is not a row of the table. Remove it if "
                "it is a note. If it continues the text above, put that text in double quotes."
            )

    def _places(self, rows: "pd.Index[int]") -> str:
        if len(rows) == 1:
            return self.place(rows[0])
        more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        return f"{self.path.name}, rows {', '.join(map(str, rows[:5]))}{more}"


def read_table(
    path: Path,
    *,
    expect: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table in the format that its extension names; any other is delimited text.

    `expect` names columns of which the caller hopes to find at least one. They pick out the
    delimiter, the sheet, and the header below a title.
    """
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise InputError(
                f"{path.name} is {size / 1e9:.1f} GB, and the limit is {MAX_FILE_BYTES / 1e9:g} "
                "GB. Save only the columns that the study uses, or split the file."
            )
        table = Table(path, _read_frame(path, expect, encoding, sheet))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except TooLargeError:
        raise InputError(
            f"{path.name} expands too far when it is read. The limit is {EXPANSION}, within the "
            "memory at hand. Delete any stray cells far from the table, or save the columns that "
            "the study uses as CSV."
        ) from None
    except MemoryError:
        raise InputError(
            f"{path.name} does not fit in memory. Save only the columns that the study uses, or "
            "split the file."
        ) from None
    found = {header_key(name) for name in expect} & set(map(header_key, table.frame.columns))
    if expect and not found and _header_looks_like_data(table.frame):
        raise InputError(
            f"{path.name} seems to have no header row: its first row looks like data and has none "
            f"of the names {listed(expect)}. Add a first row that names the columns."
        )
    return table


def _read_frame(
    path: Path, expect: Sequence[str], encoding: str | None, sheet: str | None
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        return formats.read_excel(path, expect, sheet)
    if sheet is not None:
        raise InputError(f"{path.name} is not a spreadsheet and has no sheets. Remove `sheet`.")
    if suffix in {".parquet", ".pq"}:
        return formats.read_parquet(path)
    if suffix == ".dta":
        return formats.read_stata(path)
    if suffix in {".jsonl", ".ndjson", ".json"}:
        return formats.read_json_lines(path, encoding)
    return read_delimited(path, expect, encoding)


def _header_looks_like_data(frame: pd.DataFrame) -> bool:
    """Whether the header starts with a number, holds a sentence or recurs in its own column."""
    headers = list(frame.columns)
    return any(
        (position == 0 and header.isdigit())
        or (" " in header and (len(header) > 80 or header.endswith((".", "!"))))
        or frame.iloc[:1000, position].eq(header).any()
        for position, header in enumerate(headers[:50])
    )
