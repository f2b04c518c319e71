"""The paired bootstrap of agreement and kappa, on counts of distinct label combinations."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from goldcheck.stats.counts import distinct_rows, summing_matrix
from goldcheck.stats.inputs import MISSING, Floats, Ints
from goldcheck.stats.survey.sample import Sample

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


def agreement(gold: Floats, given: Floats, correct: Floats) -> Agreement:
    """From each category's count in gold, in the labels and in both, along the first axis.

    No answer acts as a category that gold never uses: wrong, and never right by chance.
    """
    n, right, chance = gold.sum(axis=0), correct.sum(axis=0), (gold * given).sum(axis=0)
    with np.errstate(invalid="ignore"):
        # Weighted counts leave rounding error where whole ones give exactly zero.
        room = np.where(n * n - chance > 1e-12 * n * n, n * n - chance, np.nan)
        return Agreement(right / n, (n * right - chance) / room)


def bootstrap_agreement(
    sample: Sample, labellers: Sequence[Ints], resamples: int, seed: int
) -> list[Agreement]:
    """Each labeller's agreement in the same resamples of each stratum's units.

    With several strata, drawing n − 1 of a stratum's n units unbiases the variance. Strata too
    small to resample are drawn as one, which errs on the wide side.
    """
    design, strata, gold = sample.design, sample.strata[sample.audited], sample.human
    merged = design.audited < _RESAMPLED_ALONE
    if 0 < design.audited[merged].sum() < _RESAMPLED_ALONE:
        merged[np.where(merged, np.inf, design.audited).argmin()] = True
    groups = np.where(merged[strata], -1, strata)
    (groups, strata, gold, *labellers), counts, _ = distinct_rows(groups, strata, gold, *labellers)
    fewer, elements = (1, _STRATIFIED_BLOCK_ELEMENTS) if len(merged) > 1 else (0, _BLOCK_ELEMENTS)
    size = max(1, elements // (len(counts) + counts[counts < _COMMON].sum()))
    rng, weights, draws = np.random.default_rng(seed), design.relative_weights[strata], []
    for group in np.unique(groups):
        n = int(counts[rows := groups == group].sum())
        weights[rows] *= n / (n - fewer)
        draws.append(resample_counts(counts[rows], resamples, rng, n - fewer, size))

    by_label = partial(summing_matrix, n_codes=len(sample.names), weights=weights)
    by_gold = by_label(gold)
    counters = [(by_label(own), by_label(np.where(own == gold, own, MISSING))) for own in labellers]
    found = []
    for blocks in zip(*draws, strict=True):
        drawn = np.concatenate([block.T for block in blocks], dtype=float)
        totals = by_gold @ drawn
        found.append([agreement(totals, given @ drawn, right @ drawn) for given, right in counters])
    return [Agreement(*own) for own in np.concatenate(found, axis=-1)]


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
