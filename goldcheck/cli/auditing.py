"""The `audit` commands."""

from pathlib import Path
from typing import Annotated

import typer

from goldcheck import audit
from goldcheck.cli.output import AsJson, StudyFile, show

app = typer.Typer()
commands = typer.Typer(no_args_is_help=True)
app.add_typer(commands, name="audit", help="Size the human audit, draw it, take labels back.")


@commands.command()
def plan(
    study: StudyFile,
    width: Annotated[float, typer.Option(help="Of a whole interval: 0.1 is ±5 points.")] = 0.1,
    accuracy: Annotated[
        float | None, typer.Option(help="What you expect.", show_default="the dev split's")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say how many labels a wanted interval width needs."""
    show(audit.plan(study, width, accuracy=accuracy), as_json)


@commands.command()
def draw(
    study: StudyFile,
    n: Annotated[
        int | None,
        typer.Option("--n", "-n", help="Units to draw.", show_default="300, then the same rate"),
    ] = None,
    stratify: Annotated[
        bool, typer.Option("--stratify", help="At least ten test units for each model label.")
    ] = False,
    variable: Annotated[
        str | None, typer.Option(help="The one to stratify by.", show_default="the first")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="An .xlsx or .csv file.", show_default="in audits/")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw from what no audit covers yet, and write a blind sheet."""
    show(audit.draw(study, n, stratify=variable or stratify, out=out), as_json)


@commands.command()
def add(
    study: StudyFile,
    sheets: Annotated[list[Path], typer.Argument(metavar="SHEET...")],
    coder: Annotated[
        str | None, typer.Option(help="Whose labels these are.", show_default="the file's path")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV sheet.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take filled sheets back, and write out the coders' disagreements."""
    show(audit.add(study, *sheets, coder=coder, encoding=encoding), as_json)


@commands.command()
def cancel(study: StudyFile, as_json: AsJson = False) -> None:
    """Take back the last draw, if none of its labels has been added."""
    done = audit.cancel(study)
    show(done, as_json, f"Audit {done['audit']} is cancelled. Drop its sheet.")
