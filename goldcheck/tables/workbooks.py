"""Workbooks are parsed in a process of their own, whose memory is capped.

One far-away cell, or a long text that many cells share, can make a small file take gigabytes. The
parser then aborts its process, which no Python code could catch.
"""

import pickle
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

from goldcheck.tables.limits import TooLargeError

CELL_BYTES = 32  # what the parser takes for each cell of a sheet's rectangle, empty or not
CHUNK_CELLS = 50_000
DAMAGED, TOO_LARGE = 1, 3  # exit statuses. Python gives the first for any uncaught error.


class Workbook:
    """`room` is how many bytes the file may unpack to, and take in memory."""

    def __init__(self, path: Path, room: int) -> None:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as packed:  # .xls is no archive
            if sum(member.file_size for member in packed.infolist()) > room:
                raise TooLargeError
        self._parser = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(path), str(room)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError), self._parser:
            self._parser.kill()

    def sheets(self) -> dict[str, bool]:
        """Whether each worksheet is visible, by its name."""
        return dict(self._ask(None))

    def rows(self, sheet: str, limit: int | None = None) -> Iterator[list[object]]:
        """From the cell A1. An error, such as #N/A, is its text."""
        return self._ask((sheet, limit))

    def _ask(self, request: tuple[str, int | None] | None) -> Iterator[Any]:
        assert self._parser.stdin
        assert self._parser.stdout
        try:
            _send(request, self._parser.stdin)
            while chunk := pickle.load(self._parser.stdout):
                yield from chunk
        except (OSError, EOFError, pickle.UnpicklingError):
            raise (ValueError if self._parser.wait() == DAMAGED else TooLargeError) from None


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve(path: str, room: int) -> None:
    """Answers each request with its chunks, and then an empty one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _cap_memory(room)
    book, send = CalamineWorkbook.from_path(path), partial(_send, pipe=sys.stdout.buffer)
    load = lru_cache(1)(partial(book.get_sheet_by_name, load_merged_cells=False))
    while True:
        if request := pickle.load(sys.stdin.buffer):
            name, limit = request
            for chunk in _chunks(load(name), limit, room):
                send(chunk)
        else:
            for each in book.sheets_metadata:
                if each.typ == SheetTypeEnum.WorkSheet:
                    send([(each.name, each.visible == SheetVisibleEnum.Visible)])
        send([])


def _chunks(sheet: Any, limit: int | None, room: int) -> Iterator[list[list[object]]]:
    from python_calamine import CellError

    if sheet.end is None:
        return
    height, width = (last + 1 for last in sheet.end)
    if height * width * CELL_BYTES > room:
        raise TooLargeError
    margin = [""] * sheet.start[1]
    rows = (
        margin + [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in islice(sheet.iter_rows(preserve_errors=True), limit)
    )
    while chunk := list(islice(rows, CHUNK_CELLS // width + 1)):
        yield chunk


def _cap_memory(room: int) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the texts
        with suppress(ValueError, OSError):  # the cap is lower already, or the system has none
            resource.setrlimit(resource.RLIMIT_AS, (room, room))


if __name__ == "__main__":
    try:
        _serve(sys.argv[1], int(sys.argv[2]))
    except Exception as error:
        is_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(TOO_LARGE if is_large else DAMAGED)
