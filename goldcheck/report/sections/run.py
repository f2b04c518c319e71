"""What became of the run's units, and what they cost."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from goldcheck.analysis.results import Results
from goldcheck.coding.summary import RunSummary
from goldcheck.labellers.providers.prices import format_spending
from goldcheck.report.blocks import Heading, Paragraph, Table
from goldcheck.report.ledger_wording import in_words
from goldcheck.report.numbers import number, rows_of, timestamp
from goldcheck.report.parts import Artifact, Part
from goldcheck.report.text import BREAK, Span, Text, clipped, lines
from goldcheck.stats.result import counted

PROVENANCE = {
    "AI-generated": "The labels are AI-generated, by {model}.",
    "simulated": "The labels are simulated, by {model}.",
    "imported": "The labels are imported from the corpus file.",
}


def provenance(results: Results) -> Iterator[str]:
    """Where the labels came from, if there are any."""
    if source := results.run.source:
        sentence = PROVENANCE[source].format(model=results.protocol.content.model)
        yield f"{sentence} Protocol {results.protocol.hash:.8}."


def coverage(run: RunSummary) -> str:
    return (
        f"{counted(run.units, 'unit')}: {run.answered:,} answered, "
        f"{run.no_answer:,} with no answer, {run.excluded:,} excluded."
    ) + (f" {counted(run.blank, 'blank text')} skipped." if run.blank else "")


def byline(results: Results) -> Paragraph:
    run = results.run
    start = f"{_title(run)}, started {timestamp(run.started_at)} UTC with goldcheck {run.version}."
    return Paragraph(lines([start, coverage(run), *provenance(results)]), "muted")


def closing_lines(results: Results) -> Iterator[str]:
    run = results.run
    yield f"{_title(run)}. {coverage(run)}"
    if run.failures:
        yield f"Failures: {', '.join(f'{why} ({n:,})' for why, n in run.failures.items())}."
    yield f"{counted(run.usage['calls'], 'call')}, cost {format_spending(run.usage)}."
    yield from provenance(results)


def _title(run: RunSummary) -> str:
    return f"{'Pilot' if run.is_pilot else 'Run'} {run.id} ({run.status})"


def usage(results: Results) -> Iterator[Part]:
    used = results.run.usage
    figures = {
        "Calls": number(used["calls"]),
        "Attempts": number(used["attempts"]),
        "Input tokens": number(used["input_tokens"]),
        "Cached tokens": number(used["cached_tokens"]),
        "Output tokens": number(used["output_tokens"]),
        "Cost": format_spending(used),
    }
    yield Paragraph("This run alone. Labels kept from earlier runs add nothing here.", "intro")
    yield Table(list(figures), [list(figures.values())], style="short figures")


def failures(results: Results) -> Iterator[Part]:
    if not (rows := rows_of(results.run.table)):
        yield Paragraph("No unit failed.")
        return
    intro = "A unit with no answer is scored as wrong. An excluded unit is scored for no labeller."
    yield Paragraph(intro, "intro")
    explained: list[list[Text]] = [
        [Span("code", row.reason), in_words(row.outcome), number(row.units), [*_what_happened(row)]]
        for row in rows
    ]
    titles = ["Reason", "Outcome", "Units"]
    yield Table([*titles, "What happened"], explained, style="log", text_columns=(1, 3))
    listed = [
        [r.reason, r.outcome, str(r.units), str(r.n_batches), ", ".join(r.batches), r.meaning]
        for r in rows
    ]
    table = Table([*titles, "Batches", "The first (run-batch)", "Meaning"], listed)
    yield Artifact("failures", [Heading("Failures by reason"), table])


def _what_happened(failure: Any) -> Iterator[str | Span]:
    yield failure.meaning
    if batches := [batch.split("-") for batch in failure.batches]:
        listed = "; of ".join(
            f"run {run}: {', '.join(batch for _, batch in of_run)}"
            for run, of_run in groupby(batches, lambda batch: batch[0])
        )
        more = f" and {rest:,} more" if (rest := failure.n_batches - len(batches)) else ""
        yield from (BREAK, Span("muted", f"Batches of {listed}{more}."))
    if isinstance(failure.example, str) and failure.example:
        example = Span("code", clipped(failure.example, 400))
        yield from (BREAK, Span("muted", "For example: "), example)
