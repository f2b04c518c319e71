"""Text with a little emphasis. It is never markup: each renderer escapes it in its own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Span:
    """A `name` may run from right to left. `small` print stands below a cell's value."""

    style: Literal["bold", "italic", "code", "muted", "name", "small", "mark", "link", "break"]
    text: str = ""


Text = str | Span | Sequence[str | Span]
BREAK = Span("break")


def lines(texts: Sequence[str]) -> Text:
    return [part for text in texts for part in (BREAK, text)][1:]


def with_code(message: str) -> Text:
    """Messages put commands and settings in backticks, which suits only the terminal."""
    parts = re.split("`([^`]+)`", message)
    return [Span("code", part) if place % 2 else part for place, part in enumerate(parts)]


def unstyled(text: Text) -> str:
    if isinstance(text, Span):
        return f" ({text.text})" if text.style == "small" else text.text
    return text if isinstance(text, str) else "".join(map(unstyled, text))


def joined(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def clipped(text: str, most: int) -> str:
    """A long text cut at a word."""
    return text if len(text) <= most else f"{text[: most - 3].rsplit(' ', 1)[0]}..."
