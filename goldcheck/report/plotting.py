"""What the plots share: colours, layout and conversion to an image.

No pyplot, so that any thread can draw. Layout is by hand and names are plain text, not ticks,
because Matplotlib's layout engines and tick objects would take most of a report's time.
"""

import base64
import io
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from rich.cells import cell_len

from goldcheck.errors import InputError

INK, MUTED, RULE = "#1c2530", "#5b6672", "#dfe3e8"
BLUE, ORANGE, GREEN = "#1f5c99", "#c2620a", "#2b7a5b"
WIDTH = 7.2  # inches: a printed page's text
FONT_SIZE = 8.0
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE}
NAME_CELLS = 42
MOST_CATEGORIES = 80  # what a printed page holds
ROOMY_CATEGORIES = 30

_SETTINGS_LOCK = threading.Lock()  # Matplotlib's settings and warning filters are process-wide


def data_uri(figure: Figure) -> str:
    """The figure as SVG. Its text stays text, so the reader's fonts draw any script."""
    svg = io.BytesIO()
    _draw(figure, svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def save(figure: Figure, path: Path) -> None:
    """In the format that the file's extension names."""
    try:
        _draw(figure, path, dpi=200)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def _draw(figure: Figure, target: Path | io.BytesIO, **options: Any) -> None:
    with (
        _SETTINGS_LOCK,
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "goldcheck"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(target, **options)


class Panel(Axes):
    """Plain axes at a place given in inches."""

    def __init__(self, figure: Figure, left: float, bottom: float, width: float, height: float):
        across, down = figure.get_size_inches()
        super().__init__(figure, (left / across, bottom / down, width / across, height / down))
        figure.add_axes(self)
        self.spines[["top", "right", "left"]].set_visible(False)
        self.spines["bottom"].set_color(MUTED)
        self.tick_params(length=0, pad=4, labelsize=FONT_SIZE, labelcolor=MUTED, grid_color=RULE)
        self.set_axisbelow(True)

    def write(self, x: float, y: float, text: str, **style: object) -> None:
        """Text in which `$` is a dollar sign."""
        defaults = {"size": FONT_SIZE, "color": INK, "va": "center_baseline"}
        self.text(x, y, text, defaults | style, parse_math=False)

    def add_heading(self, text: str) -> None:
        # A fixed y spares Matplotlib from measuring the axes to place it.
        self.set_title(text, loc="left", y=1, pad=6, size=8.5, color=INK, parse_math=False)

    def add_legend(self) -> None:
        """At the top of the whole figure."""
        self.figure.legend(*self.get_legend_handles_labels(), loc="upper right", ncols=3, **LEGEND)

    def name_rows(self, names: Sequence[str], size: float = FONT_SIZE) -> None:
        """Rows 0, 1, … from the top, named on the left."""
        self.set_yticks([])
        self.set_ylim(len(names) - 0.5, -0.5)
        gap = ScaledTranslation(-0.07, 0, self.figure.dpi_scale_trans)
        beside = self.get_yaxis_transform() + gap
        for row, name in enumerate(names):
            self.write(0, row, name, ha="right", size=size, transform=beside)


def rule(axis: Axis, lines: int, *, percent: bool = False) -> None:
    """Grid lines at about so many round numbers."""
    axis.set_major_locator(MaxNLocator(lines, steps=[1, 2, 5, 10]))
    axis.grid()
    if percent:
        axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")


def row_panel(names: Sequence[str], height: float, size: float = FONT_SIZE) -> tuple[Figure, Panel]:
    """A figure with a row for each name, and room for a legend."""
    figure, left = Figure((WIDTH, height + 0.65)), room_for(names, size)
    panel = Panel(figure, left, 0.3, WIDTH - left - 0.25, height)
    panel.name_rows(names, size)
    return figure, panel


def short_name(name: str) -> str:
    """A name on one line, cut in the middle if it is long: names often differ at the end."""
    line = "".join(c if c.isprintable() else " " for c in name)
    keep = NAME_CELLS // 2
    while cell_len(line) > NAME_CELLS:
        line = f"{line[:keep]}…{line[-keep:]}"
        keep -= 1
    return line


def room_for(names: Sequence[str], size: float = FONT_SIZE) -> float:
    """Inches for the longest name. An estimate, since the reader's font is not known."""
    letters = max(cell_len(name) + 0.3 * sum(map(str.isupper, name)) for name in names)
    return 0.2 + letters * 0.6 * size / 72
