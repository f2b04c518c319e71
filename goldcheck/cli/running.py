"""Commands that start a study or run it."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

import goldcheck
from goldcheck.cli.output import AsJson, StudyFile, Yes, ask, print_json, show
from goldcheck.report.console import console

if TYPE_CHECKING:
    from goldcheck.analysis.results import Results

app = typer.Typer()
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show units, tokens and cost; send nothing.")
]
Sample = Annotated[int | None, typer.Option(help="A pilot of this many random units.")]
Seed = Annotated[int | None, typer.Option(help="Chooses them.", show_default="the study's")]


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
    said = f"Wrote {path}. Edit it, then try `goldcheck run {path} --dry-run`."
    show({"study": str(path)}, as_json, said)


@app.command()
def run(
    study: StudyFile,
    dry_run: DryRun = False,
    sample: Sample = None,
    seed: Seed = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Code what is not yet coded, analyse it and write the report."""
    if not dry_run:
        _finish(goldcheck.run(study, sample=sample, seed=seed, yes=yes or ask), as_json)
    estimate = goldcheck.dry_run(study, sample=sample, seed=seed)
    show(asdict(estimate), as_json, f"A run would code {estimate}.")


@app.command()
def tune(
    study: StudyFile,
    model: Annotated[
        list[str] | None, typer.Option(help="Also try this model of the same provider.")
    ] = None,
    batch_size: Annotated[list[int] | None, typer.Option(help="Also try this size.")] = None,
    repeat: Annotated[int, typer.Option(help="Repeat the protocol this often.")] = 0,
    shuffle: Annotated[int, typer.Option(help="Try this many other orders of categories.")] = 0,
    dry_run: DryRun = False,
    sample: Sample = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Compare protocols on the dev split, and measure how stable the labels are."""
    options: dict[str, Any] = {"models": model or (), "batch_sizes": batch_size or ()}
    options |= {"repeats": repeat, "shuffles": shuffle, "sample": sample, "seed": seed}
    if not dry_run:
        show(tuning := goldcheck.tune(study, **options), as_json)
        raise typer.Exit(tuning.exit_status)
    estimates = goldcheck.dry_tune(study, **options)
    lines = "\n".join(f"{name}: {estimate}." for name, estimate in estimates.items())
    show({name: asdict(estimate) for name, estimate in estimates.items()}, as_json, lines)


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
        serving = f"Serving {about['study']}: it runs {when}. Ctrl-C ends this."
        lines = [serving, f"Prefect UI: {about['ui']}"]
        if about["sign_in"]:
            lines.append(f"To sign in, open {about['sign_in']}")
            lines.append(f"or paste the password from {about['password_file']}")
        show(about, as_json, "\n".join(lines))
        sys.stdout.flush()
        if as_json:
            os.dup2(2, 1)  # the runs' own processes write to standard output too

    print("Checking the study and starting Prefect…", file=sys.stderr)
    goldcheck.serve(study, cron, timezone=timezone, port=port, ready=ready)


def _finish(results: "Results", as_json: bool) -> NoReturn:
    from goldcheck.report.terminal import print_summary

    if as_json:
        print_json(results.to_dict())
    else:
        print_summary(results, console())
    raise typer.Exit(results.exit_status)
