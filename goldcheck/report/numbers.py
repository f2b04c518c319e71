"""How numbers are written, alike in the report and the terminal."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Record = dict[str, Any]

UNDEFINED = "–"


class Cells(NamedTuple):
    """A table as text, for any of the outputs. A cell's second line is its small print."""

    headers: list[str]
    rows: list[list[str]]


def percent(share: float | None) -> str:
    if share is None:
        return UNDEFINED
    rare = 0.00005 <= abs(share) < 0.0005  # would read as 0.0%
    return f"{share:z.2%}" if rare else f"{share:z.1%}"


def points(difference: float | None, form: str = "+z.1f") -> str:
    """A difference between shares, in percentage points."""
    return UNDEFINED if difference is None else format(100 * difference, form)


def error_points(error: float | None) -> str:
    return points(error, ".2f")


def decimal(value: float | None, form: str = "z.2f") -> str:
    return UNDEFINED if value is None else format(value, form)


def number(value: int | None) -> str:
    return "unknown" if value is None else f"{value:,}"


FORMS: dict[str, Callable[[float], str]] = {
    "percent": percent,
    "points": points,
    "decimal": decimal,
}


def interval(row: Record, form: str = "percent") -> str:
    if row["ci_lo"] is None or row["ci_hi"] is None:
        return UNDEFINED
    return f"{FORMS[form](row['ci_lo'])} to {FORMS[form](row['ci_hi'])}"


def score(row: Record, form: str = "percent") -> str:
    """An estimate, with its interval unless that has no width and would overstate certainty."""
    if row["estimate"] is None:
        return "undefined"
    estimate = FORMS[form](row["estimate"])
    return estimate if row["ci_lo"] == row["ci_hi"] else f"{estimate} ({interval(row, form)})"


def timestamp(iso: str) -> str:
    """A stored time, which is always UTC, to the minute."""
    return iso[:16].replace("T", " ")


def joined(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def setting(value: object) -> str:
    """A setting of the protocol, which may be a table of them."""
    if not isinstance(value, dict):
        return str(value)
    parts = (
        f"{key} = ({setting(item)})"
        if item and isinstance(item, dict)
        else f"{key} = {setting(item)}"
        for key, item in value.items()
    )
    return ", ".join(parts) or "none"
