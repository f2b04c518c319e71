"""Printing users' text safely. Rich is imported on use, so that `--help` starts fast."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' and models' text must not drive the terminal."""
    return CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def text_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    """A table whose cells no console reads as markup."""
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(printable(header)), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    return table


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    console().print(text_table(headers, rows))
