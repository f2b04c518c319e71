"""How large a file may be, and how far a compressed one may expand."""

from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 4 * 10**9


class Expansion(NamedTuple):
    """A file may expand to `floor` bytes, or to `ratio` times its size if that is more."""

    floor: int
    ratio: int

    def room(self, path: Path) -> int:
        return max(self.floor, self.ratio * path.stat().st_size)

    def __str__(self) -> str:
        return f"{self.floor / 1e6:,g} MB, or {self.ratio} times the file's size if that is more"


EXPANSION = Expansion(10**9, 100)


class TooLargeError(MemoryError):
    """A file expands beyond its limit."""
