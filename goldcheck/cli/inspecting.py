"""Commands that look into a study."""

import typer

import goldcheck
from goldcheck.cli.output import AsJson, StudyFile, print_json
from goldcheck.errors import GoldcheckError
from goldcheck.printing import printable
from goldcheck.report.console import print_table

app = typer.Typer()


@app.command()
def status(study: StudyFile, as_json: AsJson = False) -> None:
    """Show the runs over time, with their units, failures and cost."""
    from goldcheck.labellers.providers.prices import format_spending

    found = goldcheck.status(study)
    if as_json:
        print_json(found)
        return
    counts = ("units", "no_answer", "excluded")
    if found["runs"]:
        print_table(
            ["run", "started (UTC)", "status", "units", "no answer", "excluded", "cost"],
            (
                [
                    f"{run['id']} {run['kind']}".removesuffix(" run"),
                    run["started_at"][:16].replace("T", " "),
                    run["status"],
                    *(None if run[name] is None else f"{run[name]:,}" for name in counts),
                    format_spending(run["usage"]),
                ]
                for run in found["runs"]
            ),
        )
    for note in found["notes"]:
        print(printable(note))


@app.command()
def ledger(study: StudyFile, as_json: AsJson = False) -> None:
    """Show the ledger, and check its hash chain."""
    from goldcheck.db import ledger as chain
    from goldcheck.db.database import open_database
    from goldcheck.report.ledger_wording import describe_entry
    from goldcheck.study.loading import load_study

    with open_database(load_study(study)) as db, db.read() as connection:
        entries = chain.entries(connection)
    broken = chain.first_broken(entries)
    if as_json:
        print_json({"intact": broken is None, "first_broken": broken, "entries": entries})
        raise typer.Exit(0 if broken is None else 1)
    print_table(
        ["entry", "time (UTC)", "run", "what happened"],
        (
            [e["id"], e["at"][:19].replace("T", " "), e["run_id"], describe_entry(e)]
            for e in entries
        ),
    )
    if broken is not None:
        raise GoldcheckError(f"The hash chain breaks at entry {broken}: the ledger was altered.")
    print("The hash chain is intact.")
