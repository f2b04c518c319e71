"""What the sections are made of. A renderer turns these into HTML, Markdown or terminal text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from matplotlib.figure import Figure

from goldcheck.report.plotting import data_uri
from goldcheck.report.text import Text


@dataclass(frozen=True)
class Heading:
    text: Text


@dataclass(frozen=True)
class Paragraph:
    text: Text
    style: str = ""  # classes of report.css, as in the blocks below


@dataclass(frozen=True)
class Notes:
    sentences: Sequence[Text]
    style: str = "notes"


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[Text, Text]]


@dataclass(frozen=True)
class Plot:
    draw: Callable[[], Figure]
    alt: str
    caption: str
    tabulated: str = "the values"  # what the table below has, for readers who cannot see the plot

    @cached_property
    def image(self) -> str:
        """Drawn only if an output shows it."""
        return data_uri(self.draw())


@dataclass
class Table:
    """The first column names the rows. The others hold numbers, but for the `text_columns`."""

    titles: list[str]
    rows: Sequence[Sequence[Text]]
    caption: str = ""
    style: str = ""
    text_columns: Sequence[int] = ()
    spanners: Sequence[tuple[str, int]] = ()  # titles over several columns, and how many

    @classmethod
    def named(cls, title: str, names: Iterable[Text], caption: str = "", style: str = "") -> Self:
        """A table of its first column alone, to `add` the others to."""
        return cls([title], [[name] for name in names], caption, style)

    def add(self, title: str, cells: Iterable[Text]) -> None:
        self.titles.append(title)
        self.rows = [[*row, cell] for row, cell in zip(self.rows, cells, strict=True)]


Block = Heading | Paragraph | Notes | Facts | Table | Plot
