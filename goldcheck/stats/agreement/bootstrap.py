"""The paired bootstrap of agreement and kappa, on counts of distinct label combinations."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from goldcheck.stats.agreement.weighted import Weighting
from goldcheck.stats.counts import CellCounter, Cells, distinct_rows
from goldcheck.stats.inputs import Floats, Ints
from goldcheck.stats.survey.design import SamplingDesign

# One binomial draw costs about as much as drawing this many units one by one.
_COMMON = 12
_RESAMPLED_ALONE = 4
# Array elements in a block of resamples: few enough to stay in the processor's cache.
_BLOCK_ELEMENTS = 150_000
_STRATIFIED_BLOCK_ELEMENTS = 1_000_000  # each stratum adds calls to a block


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
        # Weighted counts leave rounding error where whole ones give exactly zero.
        room = np.where(n * n - chance > 1e-12 * n * n, n * n - chance, np.nan)
        return Agreement(correct / n, (n * correct - chance) / room)


def bootstrap_agreement(
    gold: Ints,
    labellers: Sequence[Ints],
    n_categories: int,
    resamples: int,
    seed: int,
    weighting: Weighting | None = None,
) -> list[Agreement]:
    """Each labeller's agreement in the same resamples of the units."""
    rng = np.random.default_rng(seed)
    if weighting is None:
        rows, counts = distinct_rows(gold, *labellers)
        resampled = resample_counts(counts, resamples, rng)
    else:
        rows, counts = distinct_rows(weighting.strata, gold, *labellers)
        resampled = _resample_strata(rows[0], counts, weighting.design, resamples, rng)
        rows = rows[1:]
    counters = [CellCounter(rows[0], labels, n_categories) for labels in rows[1:]]
    blocks = [np.array([agreement(counter(block)) for counter in counters]) for block in resampled]
    return [Agreement(*draws) for draws in np.concatenate(blocks, axis=-1)]


def _resample_strata(
    strata: Ints, counts: Ints, design: SamplingDesign, resamples: int, rng: np.random.Generator
) -> Iterator[Any]:
    """Blocks of weighted counts. Drawing n − 1 of a stratum's n units unbiases the variance.

    Strata too small to resample are drawn as one, which errs on the wide side.
    """
    merged = design.audited < _RESAMPLED_ALONE
    if 0 < design.audited[merged].sum() < _RESAMPLED_ALONE:
        merged[np.where(merged, np.inf, design.audited).argmin()] = True
    groups = np.where(merged, -1, np.arange(len(merged)))[strata]
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    size = max(1, _STRATIFIED_BLOCK_ELEMENTS // (len(counts) + counts[counts < _COMMON].sum()))
    weights = design.weights[strata]
    draws = []
    for rows in members:
        n = int(counts[rows].sum())
        weights[rows] *= n / (n - 1)
        draws.append(resample_counts(counts[rows], resamples, rng, n - 1, size))
    back = np.argsort(np.concatenate(members))
    for blocks in zip(*draws, strict=True):
        yield (np.concatenate([block.T for block in blocks])[back] * weights[:, None]).T


def resample_counts(
    counts: Ints, resamples: int, rng: np.random.Generator, draws: int = 0, block_size: int = 0
) -> Iterator[Ints]:
    """Blocks of multinomial resamples of `counts`, each of the shape (resamples, combinations).

    The rare combinations are drawn as one pool, which is then shared out unit by unit. That
    is the same distribution, and several times faster when most combinations are rare.
    """
    n = int(counts.sum())
    is_common = counts >= _COMMON
    common = np.flatnonzero(is_common)
    pool = np.repeat(np.arange(len(counts)), np.where(is_common, 0, counts))
    probabilities = np.append(len(pool), counts[common]) / n
    block_size = block_size or max(1, _BLOCK_ELEMENTS // (len(counts) + len(pool)))
    for start in range(0, resamples, block_size):
        size = min(block_size, resamples - start)
        drawn = rng.multinomial(draws or n, probabilities, size)
        from_pool = drawn[:, 0]
        slots = pool.take(rng.integers(len(pool), size=from_pool.sum()))
        slots *= size
        slots += np.repeat(np.arange(size), from_pool)
        block = np.bincount(slots, minlength=len(counts) * size).reshape(len(counts), size)
        block[common] = drawn[:, 1:].T
        yield block.T
