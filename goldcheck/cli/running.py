"""Commands that start a study or run it."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import goldcheck
from goldcheck.cli.output import AsJson, StudyFile, Yes, ask, print_json
from goldcheck.report.console import console, printable

if TYPE_CHECKING:
    from goldcheck.pipeline.results import Results

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("goldcheck-demo"),
    as_json: AsJson = False,
) -> None:
    """Write a synthetic example study and run it. Needs no key and no network."""
    from goldcheck.study.templates import write_demo

    _finish(goldcheck.run(write_demo(folder), yes=True), as_json)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    template: Literal["blank", "policy-topics"] = "blank",
    as_json: AsJson = False,
) -> None:
    """Write a commented study file."""
    from goldcheck.study.templates import write_study

    path = write_study(folder, template)
    if as_json:
        print_json({"study": str(path)})
    else:
        print(f"Wrote {path}. Edit it, then try `goldcheck run {path} --dry-run`.")


@app.command()
def run(
    study: StudyFile,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show units, tokens and cost; send nothing.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Code what is not yet coded, analyse it and write the report."""
    if not dry_run:
        _finish(goldcheck.run(study, yes=yes or ask), as_json)
    elif as_json:
        print_json(asdict(goldcheck.dry_run(study)))
    else:
        print(f"A run would code {goldcheck.dry_run(study)}.")


@app.command()
def rerun(
    study: StudyFile,
    run: Annotated[int | None, typer.Option(help="Only what this run left excluded.")] = None,
    batch: Annotated[int | None, typer.Option(help="Only this batch.")] = None,
    reason: Annotated[str | None, typer.Option(help="Only this reason, such as network.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Resend the excluded units, showing the cost first, then analyse again."""
    _finish(goldcheck.rerun(study, run=run, batch=batch, reason=reason, yes=yes or ask), as_json)


@app.command()
def serve(
    study: StudyFile,
    cron: Annotated[str | None, typer.Option(help='When to run, such as "0 6 * * 1".')] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Such as Europe/Berlin.", show_default="this machine's")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For our own server.")] = 4200,
    as_json: AsJson = False,
) -> None:
    """Run the study on a schedule, and show its runs in the Prefect UI."""

    def ready(about: dict[str, str | None]) -> None:
        when = f'at "{cron}" ({about["timezone"]})' if cron else "when you start it in the UI"
        if as_json:
            print_json(about)
        else:
            print(printable(f"Serving {about['study']}: it runs {when}. Ctrl-C ends this."))
            print(f"Prefect UI: {about['ui']}")
        sys.stdout.flush()
        if as_json:
            os.dup2(2, 1)  # the runs' own processes write to standard output too

    print("Checking the study and starting Prefect…", file=sys.stderr)
    goldcheck.serve(study, cron, timezone=timezone, port=port, ready=ready)


def _finish(results: "Results", as_json: bool) -> None:
    from goldcheck.report.terminal import print_summary

    if as_json:
        print_json(results.to_dict())
    else:
        print_summary(results.to_dict(), console())
    raise typer.Exit(results.exit_status)
