"""The progress bar, on standard error."""

import time
import typing
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar as Bar
from rich.spinner import Spinner
from rich.table import Table


class Counts(typing.Protocol):
    total: int
    done: int
    failed: int
    cost: float | None
    stopping: bool


def describe(counts: Counts, seconds: float) -> str:
    from goldcheck.labellers.providers.prices import format_cost

    return (
        f"{counts.done:,}/{counts.total:,} units, {counts.done / max(seconds, 0.1):,.0f}/s, "
        f"{counts.failed:,} failed, cost {format_cost(counts.cost)}"
    )


class ProgressBar(Live):
    def __init__(self, *, visible: bool) -> None:
        self._spinner = Spinner("dots", "Reading the study")
        self._counts: Counts | None = None
        self._since = 0.0
        console = Console(stderr=True, quiet=not visible)
        super().__init__(
            console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        yield
        self.start()

    def announce(self, step: str) -> None:
        self._spinner.update(text=step)

    def watch(self, counts: Counts | None) -> None:
        """Follow these live counts. None means that the coding is over."""
        self._counts, self._since = counts, time.monotonic()
        self.announce("Analysing and writing the report")

    def get_renderable(self) -> RenderableType:
        if (counts := self._counts) is None:
            return self._spinner
        line = Table.grid(padding=(0, 1))
        line.add_row(
            "Keeping the replies in flight (Ctrl-C drops them)" if counts.stopping else "Coding",
            Bar(counts.total, counts.done, width=20),
            describe(counts, time.monotonic() - self._since),
        )
        return line
