"""The share and agreement statistics on plain files, with no study."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from goldcheck.cli.output import AsJson, print_json
from goldcheck.errors import InputError

app = typer.Typer()

Name = str | None
GoldColumn = Annotated[Name, Option(help="The human labels.  [default: gold, or label]")]
ModelColumn = Annotated[Name, Option(help="The model's labels.  [default: model, or label]")]
IdColumn = Annotated[Name, Option("--id", help="The column that links the files.  [default: id]")]
TextColumn = Annotated[Name, Option(help="The texts, which link where ids lack.  [default: text]")]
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
    estimator: Annotated[
        Literal["difference", "tuned"], Option(help="Tuned picks λ for each category.")
    ] = "difference",
    interval: Annotated[
        Literal["score", "wald"], Option(help="Wald's fails on rare categories.")
    ] = "score",
    conf: Conf = 0.95,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Correct a model's category shares with a random human audit."""
    from dataclasses import replace

    from goldcheck.analysis.plain_files import read_for_correction, read_groups
    from goldcheck.analysis.plain_labels import Reading
    from goldcheck.stats import gold_correct, gold_correct_by

    if (period and not by) or (date_format and not period):
        raise InputError("--period needs --by, and --date-format needs --period.")
    reading = Reading(id_column, text, encoding)
    model = reading.column(coded, "model", model_column)
    found = read_for_correction(
        model, reading.column(gold, "gold", gold_column), reading, stratum, categories
    )
    result = gold_correct(
        found.coded,
        found.gold,
        conf,
        interval=interval,
        estimator=estimator,
        categories=found.categories,
    )
    groups = None
    if by:
        groups = gold_correct_by(
            found.coded.assign(group=read_groups(model.table, by, period, date_format)),
            found.gold,
            "group",
            ordered=period is not None,
            conf=conf,
            interval=interval,
            estimator=estimator,
            categories=found.categories,
        )
        own_notes = tuple(note for note in groups.notes if note not in result.notes)
        groups = replace(groups, by=by, notes=own_notes)
    result = replace(result, notes=(*result.notes, *found.notes))
    if as_json:
        print_json(result.to_dict() | {"groups": groups and groups.to_dict()})
    else:
        print(*filter(None, (result, groups)), sep="\n\n")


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
    from dataclasses import replace

    from goldcheck.analysis.plain_files import find_columns, read_for_comparison
    from goldcheck.analysis.plain_labels import Reading
    from goldcheck.labellers.keywords.dictionary import further_categories
    from goldcheck.labellers.keywords.rules import read_keywords
    from goldcheck.stats import compare_labellers
    from goldcheck.stats.inputs import DEFAULT_SEED
    from goldcheck.stats.result import named

    if keywords and (baseline or baseline_column):
        raise InputError("There are two baselines. Give --keywords or baseline labels, not both.")
    reading = Reading(id_column, text, encoding)
    columns = find_columns(
        reading,
        {"gold": gold, "model": model} | ({} if keywords else {"baseline": baseline}),
        {"gold": gold_column, "model": model_column, "baseline": baseline_column},
    )
    found = read_for_comparison(columns, reading, stratum, categories, residual)
    units, variable = found.units, found.variable
    names = list(variable.categories)
    if keywords:
        if "text" not in units:
            raise InputError("Keyword rules need the texts. Name their column with --text.")
        header = columns["gold"].header
        if not categories and (more := further_categories(keywords, header, variable, encoding)):
            names += more
            found.notes.append(f"Only the keywords use {named(more)}.")
        rules = read_keywords(
            keywords,
            variable=header,
            categories=names,
            residual=variable.nothing_here,
            encoding=encoding,
        )
        units["baseline"] = units["text"].map(rules.label)
        if variable.nothing_here is None:
            found.notes.append("With no --residual, a text that matches no keyword has no answer.")
    result = compare_labellers(
        units["gold"],
        units["model"],
        units.get("baseline"),
        resamples=resamples,
        seed=DEFAULT_SEED if seed is None else seed,
        conf=conf,
        residual=variable.residual,
        categories=names,
        strata=units.get("stratum"),
        sizes=found.sizes,
    )
    if found.excluded:
        result = result.partial(found.excluded, found.failures, None)
    result = replace(result, notes=(*result.notes, *found.notes))
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
