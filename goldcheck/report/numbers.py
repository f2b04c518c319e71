"""How numbers are written, alike in every output."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from goldcheck.stats import Score

UNDEFINED = "–"
Form = Callable[[float], str]


def decimal(value: float | None, form: str = "z.2f") -> str:
    return UNDEFINED if value is None or not math.isfinite(value) else format(value, form)


def number(count: int) -> str:
    return f"{count:,}"


def percent(share: float) -> str:
    rare = 0.00005 <= abs(share) < 0.0005  # would read as 0.0%
    return decimal(share, "z.2%" if rare else "z.1%")


def points(difference: float) -> str:
    """A difference between shares, in percentage points."""
    return decimal(100 * difference, "+z.1f")


def interval(low: float | None, high: float | None, form: Form = percent) -> str:
    if low is None or high is None or not math.isfinite(high - low):
        return UNDEFINED
    return f"{form(low)} to {form(high)}"


def intervals(table: pd.DataFrame, form: Form = percent) -> list[str]:
    return [interval(row.ci_lo, row.ci_hi, form) for row in rows_of(table)]


def score(value: Score, form: Form = percent) -> str:
    """An estimate, with its interval unless that has no width and would overstate certainty."""
    if value.estimate is None:
        return "undefined"
    limits = f" ({interval(value.ci_lo, value.ci_hi, form)})" if value.ci_lo != value.ci_hi else ""
    return form(value.estimate) + limits


def rows_of(table: pd.DataFrame) -> list[Any]:
    """As named tuples."""
    return list(table.itertuples(index=False))


def timestamp(iso: str) -> str:
    """A stored time, which is always UTC, to the minute."""
    return iso[:16].replace("T", " ")
