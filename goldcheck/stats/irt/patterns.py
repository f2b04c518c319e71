"""Response rows reduced to their distinct patterns, which is all that the likelihood needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goldcheck.stats.inputs import MISSING, Bools, Floats, Ints

# 0, 1 or MISSING. Items run down and respondents across, so that sums over items vectorise.
Answers = NDArray[np.int8]

# Small enough for a chunk's working arrays to stay in the processor's cache.
_CHUNK = 1024
_KEY_LIMIT = 2**63


def compress(answers: Answers) -> tuple[Answers, Ints]:
    """The distinct patterns, and each respondent's position among them.

    Their order does not depend on the respondents'. Complete patterns come first, because a
    chunk without gaps takes a shorter route through the likelihood.
    """
    keys, n_keys = (answers == MISSING).any(axis=0).astype(np.int64), 2
    for item in answers:
        if 3 * n_keys >= _KEY_LIMIT:
            keys, distinct = pd.factorize(keys, sort=True)
            n_keys = len(distinct)
        keys *= 3
        keys += item - MISSING
        n_keys *= 3
    positions, distinct = pd.factorize(keys, sort=True)
    examples = np.empty(len(distinct), np.int64)
    examples[positions] = np.arange(len(positions))
    return answers.take(examples, axis=1), positions


def chunks(length: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, length, _CHUNK))


def unpack(patterns: Answers) -> tuple[Floats, Floats | None]:
    """Indicators of a 1 and of any answer. The second is None where nothing is missing."""
    if patterns.min() != MISSING:
        return patterns.astype(float), None
    return (patterns == 1).astype(float), (patterns != MISSING).astype(float)


def unvarying(answers: Answers) -> Bools:
    """For each item, whether it lacks a 0 or a 1."""
    return np.asarray(~((answers == 0).any(axis=1) & (answers == 1).any(axis=1)))


def in_use(patterns: Answers, weights: Floats) -> tuple[Answers, Floats]:
    """Without the patterns of weight zero."""
    used = np.flatnonzero(weights)
    if len(used) == len(weights):
        return patterns, weights
    return patterns.take(used, axis=1), weights[used]


@dataclass(frozen=True)
class PatternCounts:
    """The three response tables, over one list of patterns.

    `observed` and `predicted` hold each paired row's pattern, and `generated` each pattern's
    count. Without LLM responses, `predicted` is empty and `generated` is all zero.
    """

    patterns: Answers
    observed: Ints
    predicted: Ints
    generated: Floats

    @classmethod
    def of(cls, observed: Answers, *llm: Answers) -> Self:
        """`llm` has any predicted responses, then any generated ones."""
        tables = [observed, *llm] + [observed[:, :0]] * (2 - len(llm))
        patterns, positions = compress(np.concatenate(tables, axis=1))
        human, paired, further = np.split(positions, np.cumsum([t.shape[1] for t in tables[:2]]))
        counts = np.bincount(further, minlength=patterns.shape[1]).astype(float)
        return cls(patterns, human, paired, counts)

    @cached_property
    def observed_counts(self) -> Floats:
        return np.bincount(self.observed, minlength=len(self.generated)).astype(float)

    @cached_property
    def predicted_counts(self) -> Floats:
        return np.bincount(self.predicted, minlength=len(self.generated)).astype(float)

    @cached_property
    def n_generated(self) -> int:
        return round(float(self.generated.sum()))

    def weights(self, lam: float) -> Floats:
        """Each pattern's signed weight in the loss L_o + λ (L_g − L_p)."""
        if lam == 0:
            return self.observed_counts / len(self.observed)
        paired = (self.observed_counts - lam * self.predicted_counts) / len(self.observed)
        return paired + lam / self.n_generated * self.generated
