"""Commands that show a study's calls, and record judgements of them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import goldcheck
from goldcheck.cli.output import AsJson, StudyFile, print_json, show
from goldcheck.errors import InputError
from goldcheck.printing import printable
from goldcheck.report.console import print_table

app = typer.Typer()
LISTED = ("id", "outcome", "reason", "n_units", "attempts", "source", "review")


@app.command()
def calls(
    study: StudyFile,
    call: Annotated[
        str | None, typer.Argument(help="One call to show whole, such as 1-17.")
    ] = None,
    run: Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="Only this run's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="answered, no_answer or excluded.")] = None,
    reason: Annotated[str | None, typer.Option(help="Such as cut_off.")] = None,
    review: Annotated[str | None, typer.Option(help="pending, accept, correct or reject.")] = None,
    unit: Annotated[str | None, typer.Option(help="Only those that labelled this id.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="0 lists all.")] = 50,
    out: Annotated[Path | None, typer.Option(help="Write all to a .jsonl or .csv file.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the calls to the model, show one, or export them."""
    from goldcheck.db.calls import count_calls
    from goldcheck.db.database import open_database
    from goldcheck.exports.calls import export_calls, list_calls, show_call
    from goldcheck.study.loading import load_study

    if call:
        _show(show_call(load_study(study), call), as_json)
        return
    equal = {"run_id": run, "outcome": outcome, "reason": reason, "review": review, "unit": unit}
    if out:
        n = export_calls(load_study(study), equal, out)
        show({"path": str(out), "calls": n}, as_json, f"Wrote {n:,} calls to {out}.")
        return
    with open_database(load_study(study)) as db, db.read() as connection:
        found = list(list_calls(connection, equal, whole=False, limit=limit or None))
        total = count_calls(connection, equal)
    if as_json:
        print_json({"total": total, "calls": found})
    else:
        print_table(LISTED, ([row[name] for name in LISTED] for row in found))
        print(f"{len(found):,} of {total:,} calls, the latest run first.")


@app.command()
def review(
    study: StudyFile,
    call: Annotated[str, typer.Argument(metavar="CALL")],
    decision: Literal["accept", "correct", "reject"],
    unit: Annotated[list[str] | None, typer.Option(help="The id of a unit to correct.")] = None,
    label: Annotated[list[str] | None, typer.Option(help="Its right label.")] = None,
    variable: Annotated[str | None, typer.Option(help="If the codebook has several.")] = None,
    reviewer: str | None = None,
    note: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Accept, correct or reject a call. A correction changes no score."""
    if len(unit or ()) != len(label or ()):
        raise InputError("Give one --label for each --unit.")
    labels = dict(zip(unit or (), label or (), strict=True))
    reviewed = goldcheck.review(
        study, call, decision, labels=labels, variable=variable, reviewer=reviewer, note=note
    )
    if as_json:
        print_json(reviewed)
    else:
        _print_labels(reviewed)
        print(f"Recorded: {decision}. No score changes.")


def _show(call: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(call)
        return
    long = {"instructions": "Instructions", "prompt": "Prompt"}
    long["raw_output"] = f"Raw output ({call['source'] or 'not from the model'})"
    facts = [(k, v) for k, v in call.items() if k not in long and not isinstance(v, list | None)]
    print_table(["call", ""], facts)
    for key, title in long.items():
        print(f"\n{title}:\n{printable(call[key])}")
    print()
    _print_labels(call)
    for entry in call["reviews"]:
        print(printable(" ".join(filter(None, entry.values()))))


def _print_labels(call: dict[str, Any]) -> None:
    columns = ("id", "variable", "label", "reason", "edit")
    print_table(columns, ([row[name] for name in columns] for row in call["labels"]))
