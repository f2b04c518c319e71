"""The group or period of each unit, for shares reported `by` a column."""

import re

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.study.settings import Grouping
from goldcheck.tables.grid import quoted

DATE_FORMATS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d/%m/%y", "%m/%d/%y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y",
)  # fmt: skip
COARSE_FORMATS = {"week": (), "month": ("%Y-%m",), "quarter": ("%Y-%m",), "year": ("%Y-%m", "%Y")}
PERIOD_NAMES = {"week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q", "year": "%Y"}
TIME_OF_DAY = r"[T ]\d{1,2}:\d\d.*$"


def group_names(
    cells: "pd.Series[str]", grouping: Grouping, *, as_options: bool = False
) -> "pd.Series[str]":
    """Missing where the cell is blank. The names of periods sort in the order of time.

    `as_options` makes messages name a command's options, and not the study file's settings.
    """
    cells = cells.where(cells != "")
    if grouping.period is None:
        return cells
    # A time and its zone are dropped: a text belongs to the day that its source gives.
    days = cells if grouping.format else cells.str.replace(TIME_OF_DAY, "", regex=True)
    distinct = days.dropna().drop_duplicates()
    dates = _dates(distinct, grouping, COARSE_FORMATS[grouping.period], as_options)
    names = dates.dt.strftime(PERIOD_NAMES[grouping.period])
    if grouping.period == "quarter":
        names += dates.dt.quarter.astype("str")
    return days.map(names.set_axis(pd.Index(distinct))).astype("str")


def _dates(
    days: "pd.Series[str]", grouping: Grouping, coarse: tuple[str, ...], as_options: bool
) -> pd.Series:
    by, state = ("--by", "--date-format") if as_options else ("[corpus] by", "format =")
    place = f"{by}: the column {quoted(grouping.column)}"
    try:
        readings = {
            form: pd.to_datetime(days, format=form, errors="coerce")
            for form in ([grouping.format] if grouping.format else (*coarse, *DATE_FORMATS))
        }
    except ValueError as error:
        raise InputError(f"{place} cannot be read with this `format`: {error}") from None
    whole = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not whole:
        best = max(readings.values(), key=lambda dates: dates.count())
        stray = days[best.isna()].iloc[0]
        if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", stray):
            raise InputError(
                f"{place} holds {stray}, a spreadsheet's number for a day. Format the column as "
                "dates there, and save it again."
            )
        raise InputError(
            f"{place} holds {quoted(stray)}, which is not a date like the "
            f'others. Write dates as 2027-01-31, or state their form, such as {state} "%d/%m/%Y".'
        )
    (form, dates), *others = whole.items()
    for other, other_dates in others:
        if (differ := dates != other_dates).any():
            raise InputError(
                f"{place} holds dates such as {quoted(days[differ].iloc[0])} that read in two "
                f'ways. Add {state} "{form}" or {state} "{other}" beside the period.'
            )
    return dates
