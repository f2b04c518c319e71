"""What the plots share: colours, layout and conversion to an image.

No pyplot, so that any thread can draw. Layout is by hand and names are plain text, not ticks,
because Matplotlib's layout engines and tick objects would take most of a report's time.
"""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray
from rich.cells import cell_len

from goldcheck.errors import InputError
from goldcheck.report.numbers import Record

INK, MUTED, RULE = "#1c2530", "#5b6672", "#dfe3e8"
BLUE, ORANGE = "#1f5c99", "#c2620a"
WIDTH = 7.2  # inches: a printed page's text
FONT_SIZE = 8.0
NAME_CELLS = 42

_SETTINGS_LOCK = threading.Lock()  # Matplotlib's settings and warning filters are process-wide


def data_uri(figure: Figure) -> str:
    """The figure as SVG. Its text stays text, so the reader's fonts draw any script."""
    svg = io.BytesIO()
    with _drawing():
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def save(figure: Figure, path: Path) -> None:
    """In the format that the file's extension names."""
    try:
        with _drawing():
            figure.savefig(path, dpi=200)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


@contextmanager
def _drawing() -> Iterator[None]:
    with (
        _SETTINGS_LOCK,
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "goldcheck"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def column(rows: list[Record], name: str) -> NDArray[np.float64]:
    """None becomes NaN, which is not drawn."""
    return np.array([row[name] for row in rows], np.float64)


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Plain axes at a place given in inches."""
    across, down = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / down, width / across, height / down))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(length=0, pad=4, labelsize=FONT_SIZE, labelcolor=MUTED, grid_color=RULE)
    axes.set_axisbelow(True)
    return axes


def write(axes: Axes, x: float, y: float, text: str, **style: object) -> None:
    """Text in which `$` is a dollar sign."""
    defaults = {"size": FONT_SIZE, "color": INK, "va": "center_baseline"}
    axes.text(x, y, text, defaults | style, parse_math=False)


def percent_tick(share: float, _: object) -> str:
    return f"{round(100 * share, 6):zg}%"


def add_heading(axes: Axes, text: str) -> None:
    # A fixed y spares Matplotlib from measuring the axes to place it.
    axes.set_title(text, loc="left", y=1, pad=6, size=FONT_SIZE + 0.5, color=INK, parse_math=False)


def add_legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=3, frameon=False, fontsize=FONT_SIZE)


def name_rows(axes: Axes, names: Sequence[str], size: float = FONT_SIZE) -> None:
    """Rows 0, 1, … from the top, named on the left."""
    axes.set_yticks([])
    axes.set_ylim(len(names) - 0.5, -0.5)
    gap = ScaledTranslation(-0.07, 0, axes.figure.dpi_scale_trans)
    beside = axes.get_yaxis_transform() + gap
    for row, name in enumerate(names):
        write(axes, 0, row, name, ha="right", size=size, transform=beside)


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
