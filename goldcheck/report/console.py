"""Printing users' text safely. Rich is imported on use, so that `--help` starts fast."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from goldcheck.printing import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def text_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    """A table whose cells no console reads as markup."""
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(printable(header)), overflow="fold") for header in headers)
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    return table


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    console().print(text_table(headers, rows))
