"""The report: one self-contained HTML page, made from results.json alone."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from goldcheck.labellers.providers.prices import format_cost
from goldcheck.report import numbers
from goldcheck.report.ledger_wording import describe_entry, in_words
from goldcheck.report.numbers import Record
from goldcheck.report.sections import by_group as groups
from goldcheck.report.sections import gold_labels as audit
from goldcheck.report.sections import methods, scale
from goldcheck.report.sections import shares as findings
from goldcheck.report.sections import side_by_side as shares
from goldcheck.stats.result import counted, level

LEDGER_ENDS = 12
# A reviewer needs every one of these, however long the ledger is.
NEVER_ABRIDGED = {"new_look", "protocol_locked", "gold_stored"}
FILTERS = [
    numbers.number, numbers.decimal, numbers.error_points, numbers.interval, numbers.percent,
    numbers.points, numbers.score, numbers.timestamp, findings.change, findings.coverage,
    numbers.setting, shares.is_census, findings.misses, counted, describe_entry,
    format_cost, in_words, level, scale.parameter_cells, methods.masked_names,
    groups.grouping_name,
]  # fmt: skip


def render_report(results: dict[str, Any]) -> str:
    # Imported here, so that a command which writes no report does not load Matplotlib.
    from goldcheck.report import plots
    from goldcheck.report import plotting as figures
    from goldcheck.report.sections import scale_grid as scale_plots
    from goldcheck.report.trend_plot import trend_plot

    template = _environment().get_template("report.html.jinja")
    return template.render(
        results,
        findings=findings.findings(results),
        provenance=findings.provenance(results),
        ledger_rows=list(_abridged(results["ledger"])),
        events=Counter(entry["event"] for entry in results["ledger"]),
        results=results,
        methods=methods.methods_paragraph(results),
        run_name="pilot" if shares.is_pilot(results) else "run",
        audit=audit,
        of_shares=shares,
        group_views=groups.group_views,
        plots=plots,
        trend_plot=trend_plot,
        scale_findings=scale.scale_findings(results),
        answer_cells=scale.answer_cells(results),
        answer_notes=scale.answer_notes(results),
        scale_plots=scale_plots,
        data_uri=figures.data_uri,
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("goldcheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in FILTERS})
    environment.filters["code_spans"] = _code_spans
    return environment


def _code_spans(text: str) -> Markup:
    """Messages put commands and settings in backticks, which suits only the terminal."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _abridged(ledger: list[Record]) -> Iterator[Record | int]:
    """The entries to show, with a count in place of each stretch of routine ones."""
    ends = {entry["id"] for entry in (*ledger[:LEDGER_ENDS], *ledger[-LEDGER_ENDS:])}
    for shown, group in groupby(ledger, lambda e: e["id"] in ends or e["event"] in NEVER_ABRIDGED):
        entries = list(group)
        yield from entries if shown or len(entries) == 1 else [len(entries)]
