"""The sections in their order. A new one is a module of `sections`, and an entry here."""

from dataclasses import dataclass
from functools import lru_cache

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
FOR_A_SCALE_ITEM = (shares.section, agreement.section)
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
    only_artifacts: bool = False  # for a scale's item, which has a row in the scale's chapter

    @property
    def report(self) -> list[Block]:
        return [part for part in self.parts if isinstance(part, Block)]

    @property
    def findings(self) -> list[str]:
        return [s for part in self.parts if isinstance(part, Findings) for s in part.sentences]


def chapters(results: Results) -> list[Chapter]:
    """Those of the report and the terminal summary."""
    return [chapter for chapter in every_chapter(results) if not chapter.only_artifacts]


@lru_cache(maxsize=1)  # a run's three outputs share the tables and plots
def every_chapter(results: Results) -> list[Chapter]:
    """One for each variable that has results, then the rest."""
    found = []
    for place, (name, variable) in enumerate(results.variables.items(), 1):
        # A scale's items get a row each in its chapter, unless one has a baseline to be judged by.
        comparison = results.comparison.get(name)
        in_scale = name in results.study.scale and not (comparison and comparison.baseline)
        sections = FOR_A_SCALE_ITEM if in_scale else FOR_EACH_VARIABLE
        if parts := [part for section in sections for part in section(results, name)]:
            parts.insert(0, Paragraph(variable.question, "muted"))
            heading = "Variable: ", Span("name", name)
            found.append(Chapter(f"variable-{place}", name, heading, parts, in_scale))
    for anchor, name, title, section in FOR_THE_STUDY:
        if parts := list(section(results)):
            found.append(Chapter(anchor, name, title, parts))
    return found
