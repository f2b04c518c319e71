"""Telling the cells that coders skipped from those that they have not reached.

A sheet is shuffled, so a stretch that nobody has reached is a random part of it, and harmless. A
cell that was passed over depends on its text, and can bias a share by any amount.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from goldcheck.auditing.design import AuditDesign
from goldcheck.auditing.sampling import sheet_order
from goldcheck.study.settings import Study

SHORTEST_STRETCH = 10
UNLIKELY = 0.01


def skipped_cells(
    study: Study, design: AuditDesign, units: pd.DataFrame, unfinished: Collection[str] = ()
) -> pd.DataFrame:
    """By drawn unit and variable. In the gold file, `unfinished` ones have no skips."""
    skipped = ~design.labelled & ~design.outdated
    on_sheets = design.history["audit_id"][design.history["kind"] != "file"]
    for audit_id, drawn in design.sample.groupby("drawn_in"):
        if audit_id not in on_sheets.array:
            skipped.loc[drawn.index, skipped.columns.isin(unfinished)] = False
        elif skipped.loc[drawn.index].any(axis=None):
            rows = drawn.index[sheet_order(study, units["key"][drawn.index])]
            reached = design.labelled.loc[rows[::-1]].any(axis="columns").cummax()
            for name in skipped:
                blank = skipped[name][rows[~design.outdated[name][rows]]]
                skipped.loc[blank.index, name] = passed_over(blank) & reached[blank.index]
    return skipped


def passed_over(blank: "pd.Series[bool]") -> "pd.Series[bool]":
    """The blanks outside any stretch that is too long for skips at the rate of the shorter ones."""
    stretch = (~blank).cumsum()
    lengths = stretch.map(blank.groupby(stretch).sum())
    n_filled = int((~blank).sum())
    for length in np.unique(lengths[lengths >= SHORTEST_STRETCH])[::-1]:
        shorter = blank.mask(lengths >= length, False)
        rate = (shorter.sum() + 1) / (shorter.sum() + n_filled + 2)
        if n_filled * rate**length >= UNLIKELY:
            break
        blank = shorter
    return blank
