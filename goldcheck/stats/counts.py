"""Label pairs reduced to counts, which is all that the estimators need."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from goldcheck.stats.inputs import MISSING, Floats, Ints


class Cells(NamedTuple):
    """For each category, the units that both labellers, only gold or only the model put in it.

    The arrays share one shape, such as (categories,) or (replications, categories).
    """

    both: Ints
    gold_only: Ints
    model_only: Ints

    @property
    def gold(self) -> Ints:
        return self.both + self.gold_only

    @property
    def model(self) -> Ints:
        return self.both + self.model_only


def distinct_rows(*columns: Ints) -> tuple[Ints, Ints]:
    """The distinct label combinations, one array row for each column, and their counts.

    They come sorted, so that nothing drawn from them depends on the order of the units.
    """
    rows, counts = np.unique(np.column_stack(columns), axis=0, return_counts=True)
    return rows.T, counts


def count_labels(codes: Ints, n_categories: int) -> Ints:
    return np.bincount(codes[codes != MISSING], minlength=n_categories)


def cross_count(rows: Ints, n_rows: int, codes: Ints, n_categories: int) -> Ints:
    """A table of counts with a column for each category, and a last one for no label."""
    width = n_categories + 1
    return np.bincount(rows * width + codes % width, minlength=n_rows * width).reshape(-1, width)


def cells_by_stratum(
    strata: Ints, n_strata: int, gold: Ints, model: Ints, n_categories: int
) -> Cells:
    """Cells of the shape (strata, categories)."""
    agrees = gold == model
    return Cells(
        *(
            cross_count(strata[units], n_strata, labels[units], n_categories)[:, :-1]
            for units, labels in ((agrees, gold), (~agrees, gold), (~agrees, model))
        )
    )


class CellCounter:
    """Counts the cells of fixed label pairs, under any number of sets of multiplicities."""

    def __init__(self, gold: Ints, model: Ints, n_categories: int) -> None:
        pairs = np.arange(len(gold))
        agrees = gold == model
        wrong = ~agrees & (model != MISSING)
        rows = np.concatenate(
            [np.where(agrees, gold, gold + n_categories), model[wrong] + 2 * n_categories]
        )
        self._membership = csr_array(
            (np.ones(len(rows), np.int64), (rows, np.concatenate([pairs, pairs[wrong]]))),
            shape=(3 * n_categories, len(pairs)),
        )

    def __call__(self, counts: Ints | Floats) -> Cells:
        """`counts` has the shape (pairs,) or (replications, pairs)."""
        return Cells(*np.split((self._membership @ counts.T).T, 3, axis=-1))


def count_cells(gold: Ints, model: Ints, n_categories: int) -> Cells:
    """The cells of aligned labels. A missing model label is in no category."""
    return CellCounter(gold, model, n_categories)(np.ones(len(gold), np.int64))
