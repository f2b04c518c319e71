"""The options that commands share, and how they print."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from goldcheck.errors import GoldcheckError

if TYPE_CHECKING:
    from rich.console import Console

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to the cost without being asked.")]

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' and models' text must not drive the terminal."""
    return CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Column, Table

    columns = (Column(printable(header), overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    console().print(table)


def ask(question: str) -> bool:
    """With nobody there to answer, the answer is no."""
    print(f"{printable(question)} Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n"):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")


def fail(error: GoldcheckError, *, as_json: bool) -> NoReturn:
    print(f"Error: {printable(str(error))}", file=sys.stderr)
    if as_json:
        print_json({"error": str(error), "exit_status": error.exit_status})
    sys.exit(error.exit_status)
