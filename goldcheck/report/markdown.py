"""A run's results as short Markdown pages. They name categories, and never quote the corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence

from goldcheck.report.numbers import Record, decimal, percent, score
from goldcheck.report.sections import shares as findings
from goldcheck.report.sections import side_by_side as shares
from goldcheck.report.sections.by_group import group_views, grouping_name
from goldcheck.report.sections.methods import methods_paragraph
from goldcheck.report.sections.scale import parameter_cells, scale_findings
from goldcheck.stats.result import level

PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def pages(results: Record) -> dict[str, str]:
    """By name. Each starts with the notices, since it may be the only one that is read."""
    head = [f"**{escape(notice)}**" for notice in _notices(results)]
    head += map(escape, filter(None, [findings.provenance(results)]))
    bodies = {
        "shares": _shares(results),
        "groups": _groups(results),
        "comparison": _comparison(results),
        "lambda": _lambda_plots(results),
        "scale": _scale(results),
        "methods": _methods(results),
        "failures": _failures(results["run"]),
    }
    blocks = {name: list(body) for name, body in bodies.items()}
    return {name: "\n\n".join(head + body) for name, body in blocks.items() if body}


def escape(text: object) -> str:
    return PUNCTUATION.sub(r"\\\g<0>", " ".join(str(text).split()))


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(escape, headers), ["---"] * len(headers), *(map(escape, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _notices(results: Record) -> Iterator[str]:
    run = results["run"]
    if run["status"] != "complete":  # in our own words: a provider's message can quote a text
        yield f"{run['status'].title()} run. {findings.coverage(run)}"
    yield from (n["text"] for n in results["notices"] if n["kind"] not in ("partial", "failed"))


def _shares(results: Record) -> Iterator[str]:
    for name, naive in results["shares"].items():
        yield f"### Shares of {escape(name)}"
        if correction := results["correction"].get(name):
            yield from _corrected(results, correction)
        else:
            rows = ([row["category"], percent(row["share_naive"])] for row in naive)
            yield _table(["Category", "Naive, not corrected"], rows)
    if results["shares"]:
        yield from map(escape, results["left_out"])


def _corrected(results: Record, correction: Record) -> Iterator[str]:
    yield escape(
        f"Of {shares.scope(results, correction)}, with {level(correction['conf'])} intervals."
    )
    yield _table(*shares.estimator_cells(correction))
    yield from map(escape, filter(None, [shares.headline(correction), shares.worth(correction)]))
    if correction["n_unaudited"]:
        yield _table(*shares.unaudited_cells(correction["unaudited"]))


def _groups(results: Record) -> Iterator[str]:
    from goldcheck.report import plotting as figures
    from goldcheck.report import trend_plot  # Matplotlib is slow to import

    for name in results["groups"]:
        for view in group_views(results, name) if findings.stands_alone(results, name) else ():
            yield f"### Shares of {escape(name)} by {escape(grouping_name(view.result))}"
            if view.has_trend:
                yield f"![Shares over time]({figures.data_uri(trend_plot.trend_plot(view))})"
            if view.audited:
                yield escape(f"Corrected shares, with {level(view.result['conf'])} intervals.")
            yield from (_table(*view.share_cells), *map(escape, view.notes))
            if view.differences:
                yield from (escape(view.difference_caption), _table(*view.difference_cells))


def _methods(results: Record) -> Iterator[str]:
    if paragraph := methods_paragraph(results):
        yield from ("### Methods paragraph", escape(paragraph))


def _comparison(results: Record) -> Iterator[str]:
    for name, comparison in results["comparison"].items():
        yield f"### Agreement with gold on {escape(name)}"
        if not comparison["complete"]:
            yield f"Partial: {len(comparison['excluded_ids']):,} test units are excluded."
        if comparison["weighted"]:
            yield "The scores are weighted by the sampling design."
        yield _table(
            ["Labeller", "Agreement", "Kappa", "Macro-F1"],
            (
                [
                    who,
                    score(scores["agreement"]),
                    score(scores["kappa"], "decimal"),
                    decimal(scores["macro_f1"]),
                ]
                for who in ("model", "baseline")
                if (scores := comparison[who])
            ),
        )
        yield escape(comparison["verdict"] or "No verdict is drawn.")


def _lambda_plots(results: Record) -> Iterator[str]:
    from goldcheck.report import plots
    from goldcheck.report import plotting as figures
    from goldcheck.report.sections import scale_grid as scale_plots  # Matplotlib is slow to import

    for name, grid in results["lambda_grid"].items():
        if name == "scale":
            plot = figures.data_uri(scale_plots.scale_lambda_plot(grid))
            yield from ("### Bias and risk of the scale over λ", f"![Bias and risk over λ]({plot})")
            yield from map(escape, grid["summary"] + grid["notes"])
        elif grid["best_lambda"] is not None and findings.stands_alone(results, name):
            yield f"### Bias and error of {escape(name)} over λ"
            yield f"![Bias and error over λ]({figures.data_uri(plots.lambda_plot(grid))})"


def _scale(results: Record) -> Iterator[str]:
    if calibration := results["calibration"]:
        yield from ("### The scale's item parameters", _table(*parameter_cells(calibration)))
        yield from map(escape, scale_findings(results))


def _failures(run: Record) -> Iterator[str]:
    if run["table"]:
        yield "### Failures by reason"
        yield _table(
            ["Reason", "Outcome", "Units", "Batches", "The first (run-batch)", "Meaning"],
            (
                [
                    *(row[key] for key in ("reason", "outcome", "units", "n_batches")),
                    ", ".join(row["batches"]),
                    row["meaning"],
                ]
                for row in run["table"]
            ),
        )
