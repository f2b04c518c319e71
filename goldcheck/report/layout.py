"""The sections in their order. A new one is a module of `sections`, and an entry here."""

from collections.abc import Iterator
from dataclasses import dataclass

from goldcheck.analysis.results import Results
from goldcheck.report.blocks import Block, Paragraph
from goldcheck.report.parts import Findings, Part
from goldcheck.report.sections import (
    agreement,
    by_group,
    gold_labels,
    lambda_grid,
    ledger,
    methods,
    protocol,
    run,
    scale,
    shares,
)
from goldcheck.report.text import Span, Text

FOR_EACH_VARIABLE = (shares.section, by_group.section, agreement.section, lambda_grid.section)
# A chapter's anchor, short name, title and section. It is left out if that yields nothing.
FOR_THE_STUDY = (
    ("scale", "The scale", "The scale", scale.section),
    ("methods", "Methods", "Methods paragraph", methods.section),
    ("failures", "Failures", "Failures by reason", run.failures),
    ("usage", "Cost", "Usage and cost", run.usage),
    ("ledger", "Ledger", "Ledger", ledger.section),
    ("protocol", "Protocol", "Protocol", protocol.section),
    ("gold", "Gold labels", "Gold labels", gold_labels.section),
)


@dataclass(frozen=True)
class Chapter:
    anchor: str
    name: str
    title: Text
    parts: list[Part]

    @property
    def report(self) -> list[Block]:
        return [part for part in self.parts if isinstance(part, Block)]

    @property
    def findings(self) -> list[str]:
        return [s for part in self.parts if isinstance(part, Findings) for s in part.sentences]


def chapters(results: Results, *, with_items: bool = False) -> Iterator[Chapter]:
    """One for each variable that has results, then the rest. A scale's items share its chapter."""
    names = [name for name in results.variables if with_items or scale.stands_alone(results, name)]
    for place, name in enumerate(names, 1):
        if parts := [part for section in FOR_EACH_VARIABLE for part in section(results, name)]:
            parts.insert(0, Paragraph(results.variables[name].question, "muted"))
            yield Chapter(f"variable-{place}", name, ("Variable: ", Span("name", name)), parts)
    for anchor, name, title, section in FOR_THE_STUDY:
        if parts := list(section(results)):
            yield Chapter(anchor, name, title, parts)
