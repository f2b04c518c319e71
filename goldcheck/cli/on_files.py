"""The share and agreement statistics on plain files, with no study."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from goldcheck.cli.output import AsJson, show
from goldcheck.errors import InputError

app = typer.Typer()

Name = str | None
GoldColumn = Annotated[Name, Option(help="The human labels.  [default: gold, or label]")]
ModelColumn = Annotated[Name, Option(help="The model's labels.  [default: model, or label]")]
IdColumn = Annotated[Name, Option("--id", help="The column that links the files.  [default: id]")]
TextColumn = Annotated[
    Name, Option(help="The texts. Without --id, they link where ids fail.  [default: text]")
]
Stratum = Annotated[
    Name,
    Option(help="The column, beside the model's labels, of audit strata.  [default: stratum]"),
]
Categories = Annotated[
    Name, Option(help="The categories, with commas between.  [default: the labels used]")
]
Conf = Annotated[float, Option(help="The level of the intervals.")]
Encoding = Annotated[Name, Option(help="The encoding of text files.  [default: detected]")]


@app.command()
def correct(
    coded: Annotated[Path, Argument(help="The whole corpus, with the model's labels.")],
    gold: Annotated[Path, Argument(help="Human labels for a random sample of it.")],
    model_column: ModelColumn = None,
    gold_column: GoldColumn = None,
    id_column: IdColumn = None,
    text: TextColumn = None,
    stratum: Stratum = None,
    categories: Categories = None,
    by: Annotated[Name, Option(help="Also give shares by this column of CODED.")] = None,
    period: Annotated[
        Literal["week", "month", "quarter", "year"] | None, Option(help="Read --by as dates.")
    ] = None,
    date_format: Annotated[Name, Option(help="The form of those dates, such as %d/%m/%Y.")] = None,
    inference: Annotated[
        Literal["population", "corpus"], Option(help="What the groups' differences are about.")
    ] = "population",
    estimator: Annotated[
        Literal["assisted", "difference", "tuned"],
        Option(help="Assisted learns from the texts too. Tuned picks λ for each category."),
    ] = "difference",
    hint: Annotated[
        list[str] | None, Option(help="A column of CODED that may predict the model's errors.")
    ] = None,
    interval: Annotated[
        Literal["score", "wald"], Option(help="Wald's fails on rare categories.")
    ] = "score",
    conf: Conf = 0.95,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Correct a model's category shares with a random human audit."""
    from goldcheck.analysis.plain_files import PlainFiles, Reading
    from goldcheck.study.settings import Grouping

    if (period and not by) or (date_format and not period):
        raise InputError("--period needs --by, and --date-format needs --period.")
    files = PlainFiles(
        {"gold": gold, "model": coded},
        {"gold": gold_column, "model": model_column},
        Reading(id_column, text, stratum, categories, encoding),
    )
    grouping = Grouping(column=by, period=period, format=date_format) if by else None
    result, groups = files.correct(
        grouping, inference, hint or (), conf=conf, interval=interval, estimator=estimator
    )
    both = result.to_dict() | {"groups": groups and groups.to_dict()}
    show(both, as_json, "\n\n".join(map(str, filter(None, (result, groups)))))


@app.command()
def compare(
    gold: Annotated[Path, Argument(help="The human labels.")],
    model: Annotated[Path | None, Argument(help="The model's, if they are not in GOLD.")] = None,
    baseline: Annotated[Path | None, Argument(help="A baseline's, if in a third file.")] = None,
    gold_column: GoldColumn = None,
    model_column: ModelColumn = None,
    baseline_column: Annotated[
        Name, Option(help="The baseline's labels.  [default: baseline, or BASELINE's label]")
    ] = None,
    keywords: Annotated[Path | None, Option(help="Keyword rules to use as the baseline.")] = None,
    residual: Annotated[Name, Option(help="The category that means 'nothing here'.")] = None,
    id_column: IdColumn = None,
    text: TextColumn = None,
    stratum: Stratum = None,
    categories: Categories = None,
    resamples: Annotated[int, Option(max=1_000_000, help="Bootstrap resamples.")] = 10_000,
    seed: Annotated[int | None, Option(help="The bootstrap's seed.")] = None,
    conf: Conf = 0.95,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, and a baseline, against human labels on the same units."""
    from goldcheck.analysis.plain_files import PlainFiles, Reading
    from goldcheck.stats.inputs import DEFAULT_SEED

    if keywords and (baseline or baseline_column):
        raise InputError("There are two baselines. Give --keywords or baseline labels, not both.")
    files = PlainFiles(
        {"gold": gold, "model": model} | ({} if keywords else {"baseline": baseline}),
        {"gold": gold_column, "model": model_column, "baseline": baseline_column},
        Reading(id_column, text, stratum, categories, encoding),
    )
    seed = DEFAULT_SEED if seed is None else seed
    show(files.compare(keywords, residual, resamples=resamples, seed=seed, conf=conf), as_json)
