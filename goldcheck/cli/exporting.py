"""Commands that take data out of a study, and check what was taken."""

from pathlib import Path
from typing import Annotated

import typer

import goldcheck
from goldcheck.cli.output import AsJson, StudyFile, show
from goldcheck.errors import InputError

app = typer.Typer()


@app.command()
def export(
    study: StudyFile,
    out: Annotated[
        Path | None,
        typer.Option(help="A .csv, .xlsx or .parquet file, or a .zip.", show_default="in results/"),
    ] = None,
    gold: Annotated[
        bool, typer.Option("--gold", help="Add test labels and inclusion probabilities.")
    ] = False,
    bundle: Annotated[bool, typer.Option("--bundle", help="Write a replication archive.")] = False,
    texts: Annotated[bool | None, typer.Option(help="Put the texts in the bundle.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the last run's labels beside the corpus, or its replication bundle."""
    from goldcheck.study.loading import load_study

    if bundle:
        done = goldcheck.bundle(study, out, texts=bool(texts))
        said = (
            f"Wrote {done['path']}, {'with' if texts else 'without'} the texts. "
            f"Publish its seal with your results: {done['seal']}"
        )
    elif texts is not None:
        raise InputError("--texts and --no-texts are for --bundle. An export has every column.")
    else:
        out = out or load_study(study).path.parent / "results" / "export.csv"
        done = {"path": str(out), "rows": len(goldcheck.export(study, out, gold=gold))}
        said = f"Wrote {done['rows']:,} rows to {out}."
    show(done, as_json, said)


@app.command()
def verify(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE")], as_json: AsJson = False
) -> None:
    """Check a replication bundle, and compute its numbers again."""
    show(found := goldcheck.verify(bundle), as_json)
    raise typer.Exit(0 if found.verified else 1)
