"""The short summary that ends a run."""

from rich import table, text
from rich.console import Console

from goldcheck.analysis.results import Results
from goldcheck.printing import printable
from goldcheck.report.blocks import Table
from goldcheck.report.console import text_table
from goldcheck.report.layout import chapters
from goldcheck.report.parts import InTerminal
from goldcheck.report.sections.run import closing_lines
from goldcheck.report.text import unstyled

NOTICE_STYLES = {"failed": "bold red", "partial": "bold yellow"}


def print_summary(results: Results, console: Console) -> None:
    def say(line: str = "", style: str = "", *, whole: bool = False) -> None:
        console.print(text.Text(printable(line), style), soft_wrap=whole)

    for notice in results.notices:
        say(notice.text, NOTICE_STYLES.get(notice.kind, "yellow"))
    if results.notices:
        say()
    for chapter in (chapter for chapter in chapters(results) if chapter.findings):
        say(chapter.name, "bold")
        console.print(_bullets(chapter.findings))
        for block in (part.block for part in chapter.parts if isinstance(part, InTerminal)):
            if isinstance(block, Table):
                say()
                console.print(_figures(block))
            else:
                say(unstyled(block.text), "dim")
        say()
    for sentence in (*results.left_out, *closing_lines(results)):
        say(sentence)
    folder = results.folder if results.run.is_pilot else results.folder.with_name("latest")
    say(f"Report: {folder / 'report.html'}", whole=True)  # to be copied


def _bullets(sentences: list[str]) -> table.Table:
    grid = table.Table.grid(table.Column(), table.Column(overflow="fold"), padding=(0, 1))
    for sentence in sentences:
        grid.add_row("-", text.Text(printable(sentence)))
    return grid


def _figures(block: Table) -> table.Table:
    figures = text_table(block.titles, (list(map(unstyled, row)) for row in block.rows))
    for column in figures.columns[1:]:
        column.justify = "right"
    return figures
