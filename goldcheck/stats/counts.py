"""Tables of counts from integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from goldcheck.stats.inputs import MISSING, Floats, Ints


def distinct_rows(*columns: NDArray[Any]) -> tuple[list[NDArray[Any]], Ints, Ints]:
    """The distinct rows of aligned columns, their counts, and each row's place among them.

    They come sorted, so that nothing summed or drawn from them depends on the order of the units.
    """
    order = np.lexsort(columns[::-1])
    is_new = np.arange(len(order)) == 0
    for column in columns:
        is_new[1:] |= np.diff(column[order]) != 0
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return [column[order[is_new]] for column in columns], np.bincount(places), places


def group_sums(groups: Ints, n_groups: int, values: Floats | None = None) -> NDArray[Any]:
    """Each group's sum of `values`, or its count of units. The group `MISSING` is left out."""
    return np.bincount(groups + 1, values, n_groups + 1)[1:]


def cross_count(
    rows: Ints, n_rows: int, codes: Ints, n_categories: int, weights: Floats | None = None
) -> NDArray[Any]:
    """A table with a column for each category, and a last one for no label.

    A unit whose row is `MISSING` is left out.
    """
    width = n_categories + 1
    # MISSING is -1, so the shift by one gives it the first row and the first column.
    table = np.bincount(rows * width + codes + (width + 1), weights, (n_rows + 1) * width)
    return np.roll(table.reshape(-1, width)[1:], -1, axis=1)


def label_totals(confusion: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """From `cross_count` of gold and a labeller: each category's total in gold, labels and both."""
    return confusion.sum(axis=1), confusion.sum(axis=0)[:-1], confusion.diagonal()


def summing_matrix(codes: Ints, n_codes: int, weights: Floats | int = 1) -> csr_array:
    """`summing_matrix(...) @ counts` adds up the weighted rows of `counts` that have each code."""
    rows = np.flatnonzero(codes != MISSING)
    entries = np.broadcast_to(weights, len(codes))[rows]
    return csr_array((entries, (codes[rows], rows)), shape=(n_codes, len(codes)))
