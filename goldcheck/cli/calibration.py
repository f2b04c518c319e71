"""Commands for item response models: on files, and on a stated design."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from goldcheck.cli.output import AsJson, show
from goldcheck.errors import InputError

app = typer.Typer()

PLOT_FORMATS = (".png", ".svg", ".pdf")
ExtremeScores = Annotated[
    bool, Option(help="Count all-right and all-wrong rows in the risk, at an ability of ±6.")
]


def _published(text: str, default: object) -> Any:
    """An option that is None unless given, so that the design alone holds the default."""
    return Option(help=f"{text}  [default: {default}]")


@app.command()
def calibrate(
    observed: Annotated[Path, Argument(help="The humans' responses: a column for each item.")],
    predicted: Annotated[Path | None, Argument(help="The LLM's, for the same rows.")] = None,
    generated: Annotated[Path | None, Argument(help="The LLM's, for further rows.")] = None,
    id_column: Annotated[
        str | None, Option("--id", help="The column that pairs the rows.  [default: id, if any]")
    ] = None,
    items: Annotated[
        str, Option(help="Item columns, with commas between.  [default: all but the id]")
    ] = "",
    model: Annotated[Literal["2pl", "1pl"], Option(help="1pl has one shared slope.")] = "2pl",
    method: Annotated[
        Literal["optimize", "grid"], Option(help="Search for λ, or try 0, 0.1, … 1.")
    ] = "optimize",
    folds: Annotated[int | None, Option(help="Cross-fit λ over this many folds.")] = None,
    n_quad: Annotated[
        int | None, Option(help="Quadrature nodes.  [default: 31, or more if needed]")
    ] = None,
    extreme_scores: ExtremeScores = False,
    conf: Annotated[float, Option(help="The level of the intervals.")] = 0.95,
    as_json: AsJson = False,
) -> None:
    """Estimate item parameters from human responses, with an LLM's as unbiased help."""
    from dataclasses import replace

    from goldcheck import stats
    from goldcheck.tables.responses import read_responses

    if predicted and not generated:
        raise InputError("GENERATED is missing. Give all three files, or OBSERVED alone.")
    frames = read_responses(
        [path for path in (observed, predicted, generated) if path],
        id_column=id_column,
        items=[name.strip() for name in items.split(",") if name.strip()],
    )
    result = stats.calibrate(
        *frames,
        folds=folds,
        method=method,
        model=model,
        n_quad=n_quad,
        extreme_scores=extreme_scores,
        conf=conf,
    )
    if predicted and frames[0].index.name is None:
        note = "Observed and predicted share no id column, so their rows are paired by position."
        result = replace(result, notes=(*result.notes, note))
    show(result, as_json)


@app.command()
def simulate(
    items: Annotated[int | None, _published("Items in the test.", 8)] = None,
    n: Annotated[int | None, _published("Human rows, each with an LLM row.", 500)] = None,
    n_generated: Annotated[int | None, _published("Further LLM rows.", 100_000)] = None,
    slope_factor: Annotated[
        float | None, _published("The LLM's slopes over the humans'.", 0.9)
    ] = None,
    intercept_shift: Annotated[
        float | None, _published("The LLM's intercepts less the humans'.", 0.25)
    ] = None,
    parameters: Annotated[
        Path | None, Option(help="Your own items: a table with a, d, llm_a and llm_d.")
    ] = None,
    ability_correlation: Annotated[
        float | None, _published("Between a human's ability and the one the LLM acts out.", 1)
    ] = None,
    agreement: Annotated[
        float | None, _published("Share of responses in which the LLM has its human's luck.", 0)
    ] = None,
    replications: Annotated[int | None, _published("Data sets to draw.", 16)] = None,
    n_quad: Annotated[
        int | None, _published("Quadrature nodes.", "11 for the published items, else 31 or more")
    ] = None,
    extreme_scores: ExtremeScores = True,
    seed: Annotated[int | None, Option(help="Another seed gives other data sets.")] = None,
    workers: Annotated[int | None, Option(help="Threads. They never change a result.")] = None,
    plot: Annotated[Path, Option(help="Where the plots go: .png, .svg or .pdf.")] = Path(
        "goldcheck-simulation.png"
    ),
    as_json: AsJson = False,
) -> None:
    """Simulate whether LLM responses would help to calibrate a test.

    Without options, this is the published study of the mixed-subjects estimator.
    """
    from goldcheck.report.plotting import save
    from goldcheck.report.sections.scale_grid import scale_lambda_plot
    from goldcheck.stats import Design, simulate_design
    from goldcheck.tables.responses import read_parameters

    if plot.suffix.lower() not in PLOT_FORMATS or not plot.parent.is_dir():
        raise InputError(f"--plot is {plot}. Name a .png, .svg or .pdf in a folder that exists.")
    even = _given(items=items, slope_factor=slope_factor, intercept_shift=intercept_shift)
    if parameters and even:
        option = next(iter(even)).replace("_", "-")
        raise InputError(f"--parameters and --{option} both set the items. Give one of them.")
    design = Design.from_options(
        **(read_parameters(parameters) if parameters else even),
        **_given(n=n, n_generated=n_generated, replications=replications, n_quad=n_quad),
        **_given(ability_correlation=ability_correlation, agreement=agreement),
        extreme_scores=extreme_scores,
    )
    grid = simulate_design(design, workers=workers, **_given(seed=seed))
    if not as_json:
        print(grid)
    save(scale_lambda_plot(grid), plot)
    show(grid.to_dict() | {"plot": str(plot)}, as_json, f"Plots: {plot}")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
