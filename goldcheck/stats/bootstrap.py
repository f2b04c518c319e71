"""The paired bootstrap of agreement and kappa, on counts of distinct label combinations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from goldcheck.stats.cells import CellCounter, Cells, distinct_rows
from goldcheck.stats.inputs import Floats, Ints

# One binomial draw costs about as much as drawing this many units one by one.
_COMMON = 12
# Array elements in a block of resamples: few enough to stay in the processor's cache.
_BLOCK_ELEMENTS = 150_000


class Agreement(NamedTuple):
    """Raw agreement and Cohen's kappa, which is NaN where chance agreement is 1."""

    raw: Floats
    kappa: Floats


def agreement(cells: Cells) -> Agreement:
    """No answer acts as a category that gold never uses: wrong, and never right by chance."""
    gold = cells.gold
    n, correct = gold.sum(axis=-1), cells.both.sum(axis=-1)
    chance = (gold * cells.model).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return Agreement(correct / n, (n * correct - chance) / (n * n - chance))


def bootstrap_agreement(
    gold: Ints, labellers: Sequence[Ints], n_categories: int, resamples: int, seed: int
) -> list[Agreement]:
    """Each labeller's agreement in the same resamples of the units."""
    rows, counts = distinct_rows(gold, *labellers)
    counters = [CellCounter(rows[0], labels, n_categories) for labels in rows[1:]]
    blocks = [
        np.array([agreement(counter(block)) for counter in counters])
        for block in resample_counts(counts, resamples, np.random.default_rng(seed))
    ]
    return [Agreement(*draws) for draws in np.concatenate(blocks, axis=-1)]


def resample_counts(counts: Ints, resamples: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Blocks of multinomial resamples of `counts`, each of the shape (resamples, combinations).

    The rare combinations are drawn as one pool, which is then shared out unit by unit. That
    is the same distribution, and several times faster when most combinations are rare.
    """
    n = int(counts.sum())
    is_common = counts >= _COMMON
    common = np.flatnonzero(is_common)
    pool = np.repeat(np.arange(len(counts)), np.where(is_common, 0, counts))
    probabilities = np.append(len(pool), counts[common]) / n
    block_size = max(1, _BLOCK_ELEMENTS // (len(counts) + len(pool)))
    for start in range(0, resamples, block_size):
        size = min(block_size, resamples - start)
        drawn = rng.multinomial(n, probabilities, size)
        from_pool = drawn[:, 0]
        slots = pool.take(rng.integers(len(pool), size=from_pool.sum()))
        slots *= size
        slots += np.repeat(np.arange(size), from_pool)
        block = np.bincount(slots, minlength=len(counts) * size).reshape(len(counts), size)
        block[common] = drawn[:, 1:].T
        yield block.T
