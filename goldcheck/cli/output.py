"""The options that commands share, and how they print."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from goldcheck.errors import GoldcheckError
from goldcheck.printing import printable

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to the cost without being asked.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show(result: Any, as_json: bool, text: str | None = None) -> None:
    """A `Result`, or else JSON values with the `text` that says the same."""
    if as_json:
        print_json(result.to_dict() if text is None else result)
    else:
        print(result if text is None else printable(text))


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
