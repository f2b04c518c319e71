"""The options that commands share, and how they print."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from goldcheck.errors import GoldcheckError
from goldcheck.printing import printable

if TYPE_CHECKING:
    from goldcheck.stats import Result

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to the cost without being asked.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show(result: "Result", as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)


def tell(value: Any, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        print(sentence)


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
