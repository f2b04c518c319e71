"""What a section yields: the blocks of the report, and its part of the shorter outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from goldcheck.report.blocks import Block, Heading, Notes, Paragraph, Plot, Table


@dataclass(frozen=True)
class Findings:
    """Sentences that lead the report and the terminal summary."""

    sentences: Sequence[str]


@dataclass(frozen=True)
class InTerminal:
    """What the terminal summary shows below the findings."""

    block: Paragraph | Table


@dataclass(frozen=True)
class Artifact:
    """A part of the Markdown page of this name, in the Prefect UI."""

    page: str
    blocks: Sequence[Heading | Paragraph | Notes | Table | Plot]


Part = Block | Findings | InTerminal | Artifact
