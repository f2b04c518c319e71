"""The short summary that ends a run."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from goldcheck.labellers.providers.prices import format_cost
from goldcheck.printing import printable
from goldcheck.report.console import text_table
from goldcheck.report.numbers import Record, interval, percent
from goldcheck.report.sections.by_group import grouping_name
from goldcheck.report.sections.scale import answer_cells, parameter_cells, scale_findings
from goldcheck.report.sections.shares import coverage, findings, leading, provenance, share_rows
from goldcheck.report.sections.side_by_side import ESTIMATORS, headline_key, is_pilot
from goldcheck.stats.result import counted, level

ROWS_SHOWN = 6
NOTICE_STYLES = {"failed": "bold red", "partial": "bold yellow"}


def print_summary(results: dict[str, Any], console: Console) -> None:
    def say(text: str = "", style: str = "") -> None:
        console.print(Text(printable(text), style))

    for notice in results["notices"]:
        say(notice["text"], NOTICE_STYLES.get(notice["kind"], "yellow"))
    if results["notices"]:
        say()
    for name, sentences in findings(results).items():
        say(name, "bold")
        console.print(_bullets(sentences))
        if rows := share_rows(results, name):
            say()
            console.print(_shares(rows, results["correction"].get(name)))
            if len(rows) > ROWS_SHOWN:
                say(f"The report has all {len(rows)} categories.", "dim")
        if by := list(map(grouping_name, results["groups"].get(name, {}).values())):
            say(f"The report has the shares by {' and by '.join(by)}.", "dim")
        say()
    if sentences := scale_findings(results):
        say("The scale", "bold")
        console.print(_bullets(sentences))
        say()
        calibration = results["calibration"]
        console.print(
            _figures(*parameter_cells(calibration) if calibration else answer_cells(results))
        )
        say()
    for sentence in results["left_out"]:
        say(sentence)
    run = results["run"]
    say(f"{'Pilot' if is_pilot(results) else 'Run'} {run['id']} ({run['status']}). {coverage(run)}")
    if run["failures"]:
        say(f"Failures: {', '.join(f'{why} ({n:,})' for why, n in run['failures'].items())}.")
    say(f"{counted(run['usage']['calls'], 'call')}, cost {format_cost(run['usage']['cost'])}.")
    if source := provenance(results):
        say(source)
    folder = Path(results["folder"])
    report = (folder if is_pilot(results) else folder.with_name("latest")) / "report.html"
    console.print(Text(printable(f"Report: {report}")), soft_wrap=True)  # whole, to be copied


def _bullets(sentences: list[str]) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for sentence in sentences:
        grid.add_row("-", Text(printable(sentence)))
    return grid


def _shares(rows: list[Record], correction: Record | None) -> Table:
    shown = rows if len(rows) <= ROWS_SHOWN else leading(rows, ROWS_SHOWN)
    headers = ["category", "naive"]
    cells = [[row["category"], percent(row["share_naive"])] for row in shown]
    if correction:
        main = headline_key(correction)
        others = [key for key in ESTIMATORS if key != main]
        beside = {row["category"]: row for row in correction["estimators"]}
        headers += [main, f"{level(correction['conf'])} interval"]
        headers += [ESTIMATORS[key].lower() for key in others]
        for line, row in zip(cells, shown, strict=True):
            line += [percent(row["share_corrected"]), interval(row)]
            line += [percent(beside[row["category"]][f"share_{key}"]) for key in others]
    return _figures(headers, cells)


def _figures(headers: list[str], cells: list[list[str]]) -> Table:
    table = text_table(headers, cells)
    for column in table.columns[1:]:
        column.justify = "right"
    return table
