"""The commands. They parse, call and print, and import what they call only when they run."""

import io
import sys

import typer

from goldcheck.cli import auditing, calibration, exporting, inspecting, on_files, reviewing, running
from goldcheck.cli.output import fail
from goldcheck.errors import GoldcheckError

app = typer.Typer(
    help="Code text with an LLM, then check and correct the result against human labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and one may be a key
    rich_markup_mode=None,
)
for module in (running, auditing, inspecting, reviewing, exporting, on_files, calibration):
    app.add_typer(module.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every terminal has "λ", or users' letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except GoldcheckError as error:
        fail(error, as_json="--json" in sys.argv)
