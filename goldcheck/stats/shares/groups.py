"""Corrected shares for each group or period of a corpus, and the differences between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import get_args

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.counts import cross_count
from goldcheck.stats.inputs import (
    MISSING,
    ROUNDING,
    Floats,
    Ints,
    Labels,
    as_text,
    check_choice,
    check_conf,
)
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.shares.correction import design_notes
from goldcheck.stats.shares.estimators import Estimator
from goldcheck.stats.shares.frames import Frame, build_frame
from goldcheck.stats.shares.simple import Interval, Shares

BLANK = "(blank)"
MIN_AUDITED = 10
MAX_GROUPS = 10_000
_ALL_PAIRS_UP_TO = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupShares(Result):
    """`table` has a row for each group and category, and speaks for `n_corpus` parsed units.

    A group with no such unit has the naive shares of its `n_unaudited` ones. The groups in
    `too_few` have no corrected numbers. A difference is `group` less `versus`.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    by: str
    ordered: bool
    too_few: tuple[str, ...]
    conf: float
    estimator: Estimator
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [f"Shares by {self.by} ({level(self.conf)} intervals)", self.table]
        if len(self.differences):
            blocks += ["Differences", self.differences]
        return [*blocks, *self.notes]


def gold_correct_by(
    coded: pd.DataFrame,
    gold: pd.DataFrame,
    by: str,
    *,
    ordered: bool = False,
    conf: float = 0.95,
    interval: Interval = "score",
    estimator: Estimator = "difference",
    categories: Labels | None = None,
) -> GroupShares:
    """`gold_correct` within each value of `coded[by]`, each from its own audited units.

    With `ordered`, the groups are periods that sort by name, and each is compared with the last
    one before it that has an estimate, and the last with the first. Otherwise a few groups are
    compared in all pairs, and many with the largest.
    """
    check_conf(conf)
    check_choice("interval", interval, get_args(Interval))
    check_choice("estimator", estimator, get_args(Estimator))
    frame = build_frame(coded, gold, categories)
    groups, codes = _encode_groups(coded, by)
    n_groups, k = len(groups), len(frame.names)
    inside, outside = (
        cross_count(codes[units], n_groups, frame.model[units], k)
        for units in (frame.covered, ~frame.covered)
    )
    n_corpus = inside[:, :-1].sum(axis=1)
    labelled = np.where(n_corpus[:, None] > 0, inside, outside)[:, :-1]
    n_audit, shares = estimate_groups(frame, codes, n_groups, conf, estimator, interval)
    with np.errstate(invalid="ignore"):
        naive = labelled / labelled.sum(axis=1, keepdims=True)
    counts = {"n_corpus": n_corpus, "n_unaudited": outside.sum(axis=1), "n_audit": n_audit}
    table = pd.DataFrame(
        {
            "group": np.repeat(groups, k),
            "category": frame.names * n_groups,
            **{name: np.repeat(count, k) for name, count in counts.items()},
            "share_naive": naive.ravel(),
            **{name: part.ravel() for name, part in shares._asdict().items()},
        }
    ).rename(columns={"estimate": "share_corrected"})
    known = ~np.isnan(shares.estimate).all(axis=1)
    pairs = _pairs(np.flatnonzero(known).tolist(), groups, n_corpus, ordered)
    result = GroupShares(
        table=table,
        differences=_differences(shares, pairs, groups, frame.names),
        by=by,
        ordered=ordered,
        too_few=tuple(groups[i] for i in np.flatnonzero(~known)),
        conf=conf,
        estimator=estimator,
    )
    return replace(result, notes=(*design_notes(frame), *_notes(result, int(inside[:, -1].sum()))))


def _encode_groups(coded: pd.DataFrame, by: str) -> tuple[list[str], Ints]:
    """The groups sorted by name, with the blank one last, and each unit's place among them."""
    if list(coded.columns).count(by) != 1:
        raise InputError(
            f"coded needs one column {by!r} to group by. "
            f"It has {named([str(column) for column in coded.columns])}."
        )
    codes, found = pd.factorize(coded[by], use_na_sentinel=False)
    names = as_text(pd.Series(found)).fillna(BLANK)
    groups = sorted(set(names), key=lambda name: (name == BLANK, name))
    if len(groups) > MAX_GROUPS:
        raise InputError(
            f"{by!r} has {len(groups):,} different values, and the limit is {MAX_GROUPS:,}. "
            "Group by a coarser column."
        )
    return groups, pd.Index(groups).get_indexer(pd.Index(names))[codes]


def estimate_groups(
    frame: Frame,
    codes: Ints,
    n_groups: int,
    conf: float,
    estimator: Estimator,
    interval: Interval = "score",
) -> tuple[Ints, Shares]:
    """Each group's number of audit pairs, and shares of the shape (groups, categories)."""
    codes = np.where(frame.covered & (frame.model != MISSING), codes, n_groups)
    sizes = np.bincount(codes, minlength=n_groups + 1)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes))
    audited = codes[frame.rows]
    n_audit = np.bincount(audited, minlength=n_groups + 1)[:-1]
    shares = np.full((4, n_groups, len(frame.names)), np.nan)
    for group in np.flatnonzero(n_audit >= np.clip(sizes[:-1], 1, MIN_AUDITED)):
        audit = frame.audit(frame.count(members[group]), audited == group, conf, interval)
        shares[:, group] = audit.shares(estimator)
    return n_audit, Shares(*shares)


def _pairs(known: list[int], groups: list[str], sizes: Ints, ordered: bool) -> Ints:
    """Rows of (versus, group)."""
    if ordered:
        periods = [i for i in known if groups[i] != BLANK]
        pairs = list(pairwise(periods))
        if len(periods) > 2:  # neighbours alone miss a slow trend
            pairs.append((periods[0], periods[-1]))
    elif len(known) <= _ALL_PAIRS_UP_TO:
        pairs = list(combinations(known, 2))
    else:
        largest = known[int(sizes[known].argmax())]
        pairs = [(largest, i) for i in known if i != largest]
    return np.array(pairs, np.int64).reshape(-1, 2)


def difference_limits(first: Shares, second: Shares) -> tuple[Floats, Floats, Floats]:
    """First less second, with limits from those of two independent estimates (MOVER)."""
    difference = first.estimate - second.estimate
    below = np.hypot(first.estimate - first.ci_lo, second.ci_hi - second.estimate)
    above = np.hypot(first.ci_hi - first.estimate, second.estimate - second.ci_lo)
    return difference, difference - below, difference + above


def _differences(shares: Shares, pairs: Ints, groups: list[str], names: list[str]) -> pd.DataFrame:
    versus, group = (Shares(*(part[side] for part in shares)) for side in pairs.T)
    difference, low, high = (part.T.ravel() for part in difference_limits(group, versus))
    return pd.DataFrame(
        {
            "category": np.repeat(names, len(pairs)),
            "group": [groups[i] for i in pairs[:, 1]] * len(names),
            "versus": [groups[i] for i in pairs[:, 0]] * len(names),
            "difference": difference,
            "ci_lo": low,
            "ci_hi": high,
        }
    )


def _notes(result: GroupShares, n_parse_failures: int) -> Iterator[str]:
    table, share = result.table, result.table["share_corrected"]
    if result.too_few:
        yield (
            f"Too few units were audited (under {MIN_AUDITED}) to correct the shares of "
            f"{named(result.too_few)}. Audit more units, or use fewer groups."
        )
    if partly := table["group"][share.notna() & (table["n_unaudited"] > 0)].unique().tolist():
        yield f"The shares of {named(partly)} leave out units that the audit does not speak for."
    if n_parse_failures:
        yield f"These shares leave out {counted(n_parse_failures, 'unit')} with no parsed label."
    if noisy := table["group"][(share < -ROUNDING) | (share > 1 + ROUNDING)].unique().tolist():
        yield f"A corrected share is outside 0 to 1 in {named(noisy)}, which means a noisy audit."
