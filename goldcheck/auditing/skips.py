"""Telling the cells that coders skipped from those that they have not reached.

A sheet is shuffled, so a stretch that nobody has reached is a random part of it, and harmless. A
cell that was passed over depends on its text, and can bias a share by any amount.
"""

import numpy as np
import pandas as pd

from goldcheck.auditing.design import NEARLY_ALL, AuditDesign
from goldcheck.auditing.sampling import sheet_order
from goldcheck.study.settings import Study

SHORTEST_STRETCH = 10
UNLIKELY = 0.01


def skipped_cells(study: Study, design: AuditDesign, units: pd.DataFrame) -> pd.DataFrame:
    """By drawn unit and variable."""
    skipped = ~design.labelled & ~design.outdated
    on_sheets = design.history["audit_id"][design.history["kind"] != "file"]
    for audit_id, drawn in design.sample.groupby("drawn_in"):
        if audit_id in on_sheets.array and skipped.loc[drawn.index].any(axis=None):
            rows = drawn.index[sheet_order(study, units["key"][drawn.index])]
            reached = design.labelled.loc[rows[::-1]].any(axis="columns").cummax()
            for name in skipped:
                blank = skipped[name][rows[~design.outdated[name][rows]]]
                skipped.loc[blank.index, name] = _passed_over(blank) & reached[blank.index]
    return skipped


def count_skipped_rows(labels: pd.DataFrame, empty: "pd.Series[bool]", n_units: int) -> int:
    """Of a gold file's rows, in its order, of which those that are not `empty` have `labels`."""
    if len(empty) >= NEARLY_ALL * n_units and empty.any():  # the corpus, labelled where drawn
        return 0
    changes = labels.fillna("").ne(labels.fillna("").shift()).sum()
    is_sorted = (changes == labels.nunique(dropna=False)) & (changes > 1)
    if is_sorted.any() and len(labels) > SHORTEST_STRETCH * changes[is_sorted].min():
        return int(empty.sum())  # sorting by label has moved them together
    return int((_passed_over(empty) & (~empty[::-1]).cummax()).sum())


def _passed_over(blank: "pd.Series[bool]") -> "pd.Series[bool]":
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
