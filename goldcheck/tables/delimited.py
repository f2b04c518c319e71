"""Read CSV and TSV files, whatever their delimiter and encoding."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.tables.grid import HEADER_SEARCH_ROWS, Header, Row, find_header, frame_from_rows

MAX_CELL_CHARACTERS = 10_000_000
DELIMITERS = "\t,;|"
NO_DELIMITER = "\x1f"  # for one-column files, whose commas belong to the text
_UTF8_SEQUENCE = re.compile(rb"\xef\xbb\xbf|\xc3[\xa0-\xbf]|\xe2\x80[\x80-\xbf]")
_QUOTING = (
    'Put quotes around the whole cell and double those inside it ("a ""quoted"" word"), '
    "or save the table as Excel, Parquet or JSON Lines."
)

T = TypeVar("T")


class _Layout(NamedTuple):
    header: Header
    delimiter: str
    spaced: bool  # a space follows each delimiter


def read_text(path: Path, encoding: str | None, parse: Callable[[TextIO], T]) -> T:
    """Parse a text file. Valid UTF-8 is read as UTF-8 unless `encoding` says otherwise."""

    def parse_as(codec: str) -> T:
        with path.open(encoding=codec, newline="") as file:
            if "\0" in file.readline(200):
                raise InputError(
                    f"{path.name} is not plain text. Save it as CSV UTF-8 or give it the extension "
                    "of its real format. For UTF-16 with no byte-order mark, set `encoding` to "
                    '"utf-16-le".'
                )
            rewind(file)
            return parse(file)

    if encoding is None:
        with suppress(UnicodeDecodeError):
            return parse_as("utf-8")
        encoding = _detect_encoding(path)
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(
            f'{path.name}: the encoding {encoding!r} is unknown. Use a name such as "cp1252".'
        ) from None
    try:
        return parse_as(encoding)
    except UnicodeError:
        raise InputError(
            f"{path.name} is not valid {encoding}. Set `encoding` to the one it was saved in."
        ) from None


def rewind(file: TextIO) -> None:
    """Go back to the first character after any byte-order mark."""
    file.seek(0)
    if file.read(1) != "\ufeff":
        file.seek(0)


def _detect_encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    data = path.read_bytes()
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise InputError(
            f"{path.name} is not UTF-8, UTF-16 or Windows-1252 text. "
            "Save it as CSV UTF-8, or set `encoding` to the one it was saved in."
        )
    if match.encoding == "cp1252" and (utf8 := _UTF8_SEQUENCE.search(data)):
        line = data.count(b"\n", 0, utf8.start()) + 1
        raise InputError(
            f"{path.name} mixes encodings: line {line} is UTF-8, but other bytes are not. "
            "Save the whole file as UTF-8, or set `encoding`."
        )
    return match.encoding


def read_delimited(path: Path, expect: Sequence[str], encoding: str | None) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    return read_text(path, encoding, lambda file: _parse(path.name, file, expect))


def _parse(source: str, file: TextIO, expect: Sequence[str]) -> pd.DataFrame:
    layout = _find_layout(source, file, expect)
    header, delimiter = layout.header, layout.delimiter
    rewind(file)
    try:
        frame = frame_from_rows(source, _rows(source, file, layout), header)
        _refuse_swallowed_rows(source, frame, delimiter)
    except InputError:
        if delimiter != "\t" or not _is_unquoted_tsv(file, header):
            raise
        rewind(file)
        frame = frame_from_rows(source, (line.rstrip("\r\n").split("\t") for line in file), header)
    return frame


def _is_unquoted_tsv(file: TextIO, header: Header) -> bool:
    """Whether each line is a whole row, as in the many TSV files whose quotes are plain text."""
    rewind(file)
    names = next(islice(file, header.position, None), "")
    tabs = names.count("\t")
    return '"' not in names and all(line.count("\t") == tabs for line in file if line.strip())


def _find_layout(source: str, file: TextIO, expect: Sequence[str]) -> _Layout:
    """The delimiter that shows the most expected names, and then the most regular rows."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\s]*', file.readline(100), re.IGNORECASE)
    scored = []
    for delimiter in declared[1] if declared else DELIMITERS:
        rewind(file)
        rows: list[Row] = []
        with suppress(csv.Error):  # the full read reports it, with its place
            rows.extend(islice(csv.reader(file, delimiter=delimiter), HEADER_SEARCH_ROWS))
        if declared:
            rows[:1] = [[]]
        header = find_header(rows, expect)
        if header is None:
            raise InputError(
                f"{source} is empty, or has no header in its first {HEADER_SEARCH_ROWS} rows. "
                "Start it with a row that names the columns."
            )
        names = rows[header.position]
        widths = Counter(len(row) for row in rows[header.position :] if row)
        regular = len(names) > 1 and 2 * widths[len(names)] > widths.total()
        score = (header.matches, header.spans_columns, regular, -header.position, len(names))
        if len(names) == 1:
            scored.append((score, _Layout(header, NO_DELIMITER, spaced=False)))
        else:
            spaced = all(name.startswith(" ") for name in names[1:])
            scored.append((score, _Layout(header, delimiter, spaced)))
    return max(scored, key=lambda each: each[0])[1]


def _rows(source: str, lines: Iterable[str], layout: _Layout) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True
    )
    number = last_line = 0
    try:
        for row in reader:
            number, last_line = number + 1, reader.line_num
            yield row
    except csv.Error as error:
        place = f"{source}, row {number + 1}"
        if last_line != number:
            place += f" (line {last_line + 1})"
        if "field limit" in str(error):
            cause = f"a quote is never closed, or a cell is over {MAX_CELL_CHARACTERS:,} characters"
        elif "end of data" in str(error) or reader.line_num > last_line + 1:
            cause = "a cell opens with a double quote that is not closed at the cell's end"
        else:
            cause = "a cell goes on after its closing double quote"
        raise InputError(f"{place}: {cause}. {_QUOTING}") from None


def _refuse_swallowed_rows(source: str, frame: pd.DataFrame, delimiter: str) -> None:
    """Two stray quotes make valid CSV in which one cell holds all the rows between them.

    The sign is a cell whose every later line starts with an id that the table lacks.
    """
    if frame.shape[1] < 2 or frame.empty:
        return
    ids = frame.iloc[:, 0]
    escaped = re.escape(delimiter)
    first_cell = rf"[^\s{escaped}]*[0-9][^\s{escaped}]*"
    whole_rows = rf"[^\n]*(?:\n{first_cell}{escaped}[^\n]*)+"
    known: set[str] = set()
    for position in range(1, frame.shape[1]):
        cells = frame.iloc[:, position]
        cells = cells[cells.str.contains("\n", regex=False)]
        for row, cell in cells[cells.str.fullmatch(whole_rows)].to_dict().items():
            known = known or set(ids)
            lines = [line.split(delimiter) for line in cell.split("\n")[1:]]
            shape = re.sub(r"\d+", "0", ids.at[row])
            if len(lines[-1]) > position and all(
                line[0] not in known and re.sub(r"\d+", "0", line[0]) == shape for line in lines
            ):
                raise InputError(
                    f"{source}, row {row}: a cell opens with a double quote that is not closed "
                    f"until {len(lines)} line(s) later, and those lines look like rows. {_QUOTING}"
                )
