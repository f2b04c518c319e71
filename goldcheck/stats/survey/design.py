"""How an audit was drawn: its strata, its weights, and whether it looks random."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from goldcheck.errors import InputError
from goldcheck.stats.counts import group_sums
from goldcheck.stats.inputs import MISSING, Bools, Floats, Ints, check_count

# A stratum's part of a domain can stand as a stratum with this many audited units.
_ENOUGH = 10
FALSE_ALARMS = 0.001


@dataclass(frozen=True)
class SamplingDesign:
    """For each stratum: its units, its audited units, and their inverse inclusion probability.

    `pooled` marks a domain that cuts the strata too thin to estimate each one's mean. Its
    audited units keep the weights of their draw, and vary about their common mean.
    """

    sizes: Ints
    audited: Ints
    expansion: Floats
    pooled: bool = False

    @classmethod
    def of(cls, sizes: Ints, audited: Ints) -> Self:
        """A simple random sample from each stratum."""
        return cls(sizes, audited, sizes / np.maximum(audited, 1))

    def domain(self, sizes: Ints, audited: Ints) -> "SamplingDesign":
        """The design of a subset with these counts, in the strata where it has units.

        Given their number, a domain's audited units in a stratum are a random sample of it.
        """
        held = sizes > 0
        stands = (audited >= np.minimum(_ENOUGH, self.audited / 2)) | (audited == sizes)
        if held.sum() == 1 or stands[held].all():
            return SamplingDesign.of(sizes[held], audited[held])
        return SamplingDesign(sizes[held], audited[held], self.expansion[held], pooled=True)

    @property
    def weights(self) -> Floats:
        """The weight of one audited unit of each stratum. Those of all units sum to 1."""
        return np.asarray(self.expansion / (self.expansion @ self.audited))

    @property
    def relative_weights(self) -> Floats:
        """The heaviest is 1, so equal weights add up to whole numbers, with no rounding."""
        return np.asarray(self.expansion / self.expansion.max())


def stratify(
    strata: pd.Series, audited: Ints, sizes: Mapping[Any, int] | None = None
) -> tuple[Ints, SamplingDesign, dict[Any, int]]:
    """Each unit's stratum as a code, the design, and the size of each stratum that is left out.

    A stratum with no audited unit is left out, and its code is `MISSING`. The sizes are counted
    in `strata` unless they are given.
    """
    codes, found = pd.factorize(strata)
    if (codes[audited] == MISSING).any():
        raise InputError(
            "strata has a gap. A unit that could not have been drawn has no weight: leave it out."
        )
    names, drawn = found.tolist(), np.bincount(codes[audited])
    if sizes is None:
        sizes = dict(zip(names, group_sums(codes, len(names)).tolist(), strict=True))
    # Seeded draws go through the strata in this order, whatever the order of the units.
    kept = np.array(sorted(np.flatnonzero(drawn), key=lambda h: repr(names[h])), np.int64)
    left_out = dict(sizes.items())
    for h in kept:
        if names[h] not in left_out:
            raise InputError(f"sizes lacks the stratum {names[h]!r}. Give its number of units.")
        check_count(f"The size of the stratum {names[h]!r}", left_out[names[h]], int(drawn[h]))
    population = np.array([left_out.pop(names[h]) for h in kept], np.int64)
    places = np.full(len(names) + 1, MISSING)  # the code of a gap, -1, picks the extra entry
    places[kept] = np.arange(len(kept))
    return places[codes], SamplingDesign.of(population, drawn[kept]), left_out


def implausible_labels(corpus: Ints, audit: Ints) -> Bools:
    """The labels that the audit holds far too often or too seldom, in a stratum or overall.

    Both tables count units by stratum and label. Binomial tails bound those of draws without
    replacement and of their sum over strata, however rare the label. With Bonferroni's
    correction, a random audit is flagged with a probability of at most `FALSE_ALARMS`.
    """
    n = audit.sum(axis=1, keepdims=True)
    share = corpus / corpus.sum(axis=1, keepdims=True)
    if len(corpus) > 1:
        share = np.vstack([share, (n * share).sum(axis=0) / n.sum()])
        audit, n = np.vstack([audit, audit.sum(axis=0)]), np.vstack([n, [[n.sum()]]])
    tail = np.minimum(bdtr(audit, n, share), bdtrc(audit - 1, n, share))
    tests = max(1, int(((share > 0) & (share < 1)).sum()))
    return np.asarray((2 * tests * tail < FALSE_ALARMS).any(axis=0))
