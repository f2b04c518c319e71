"""What every result shares: printing, notebook display and conversion to JSON values."""

import dataclasses
import datetime
import enum
import html
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from pathlib import PurePath
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from goldcheck.printing import printable

Block = str | pd.DataFrame

_NAMES_SHOWN = 5


class Result(ABC):
    """Base of the results. Declare one with `@dataclass(frozen=True, eq=False, repr=False)`."""

    _derived: ClassVar[tuple[str, ...]] = ()  # the properties that `to_dict` adds

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The sentences and tables to show, in order."""

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain JSON values."""
        return _fields(self) | {name: plain(getattr(self, name)) for name in self._derived}

    def __repr__(self) -> str:
        return printable("\n".join(_as_text(block) for block in self._blocks()).strip("\n"))

    def _repr_html_(self) -> str:
        return "<div>" + "\n".join(_as_html(block) for block in self._blocks()) + "</div>"


def plain(value: object) -> Any:
    """`value` as JSON values: frames become lists of records, and NaN or infinity None."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    match value:
        case Result():
            return value.to_dict()
        case enum.Enum():
            return plain(value.value)
        case np.generic():
            return plain(value.item())
        case float():
            return value if math.isfinite(value) else None
        case str() | int():
            return value
        case pd.DataFrame():
            frame = value.reset_index() if any(value.index.names) else value
            return plain(frame.to_dict("records"))
        case Mapping() | pd.Series():
            return {str(key): plain(item) for key, item in value.items()}
        case np.ndarray():
            return plain(value.tolist())
        case Sequence() | pd.Index():
            return [plain(item) for item in value]
        case Set():
            return [plain(item) for item in sorted(value, key=str)]
        case datetime.date():
            return value.isoformat()
        case PurePath():
            return str(value)
    if dataclasses.is_dataclass(value):
        return _fields(value)
    raise TypeError(f"A {type(value).__name__} has no JSON form.")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 unit" or "1,200 units"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name) for name in names[:_NAMES_SHOWN])
    rest = len(names) - _NAMES_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def level(conf: float) -> str:
    """A confidence level as a percentage that keeps its decimals, such as "99.5%"."""
    return f"{100 * conf:g}%"


def _fields(instance: Any) -> dict[str, Any]:
    return {f.name: plain(getattr(instance, f.name)) for f in dataclasses.fields(instance)}


def _number(value: float) -> str:
    return f"{value:z.4f}"


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    return f"\n{block.to_string(index=False, na_rep='-', float_format=_number)}\n"


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"
    return block.to_html(index=False, na_rep="-", float_format=_number, escape=True, border=0)
