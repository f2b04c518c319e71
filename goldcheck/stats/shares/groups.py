"""Corrected shares for each group or period of a corpus, and the differences between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.counts import group_sums
from goldcheck.stats.inputs import (
    DEFAULT_SEED,
    MISSING,
    ROUNDING,
    Ints,
    Labels,
    as_series,
    as_text,
    bracketed,
    check_choice,
)
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.shares.correction import design_notes, implausible_names
from goldcheck.stats.shares.differences import ABOUT, Inference, compared_pairs, differences
from goldcheck.stats.shares.estimators import Estimator, Estimators, Interval, Shares, check_options
from goldcheck.stats.shares.frames import assisted_sample, link_frames
from goldcheck.stats.survey.sample import Sample

BLANK = "(blank)"
MIN_AUDITED = 10
MAX_GROUPS = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupShares(Result):
    """`table` has a row for each group and category, and speaks for `n_corpus` parsed units.

    A group with no such unit has the naive shares of its `n_unaudited` ones. The groups in
    `too_few` have no corrected numbers. A difference is `group` less `versus`. It is `clear` if
    its interval still excludes zero after Bonferroni's adjustment for all the comparisons.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    by: str
    ordered: bool
    too_few: tuple[str, ...]
    conf: float
    estimator: Estimator
    inference: Inference
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [f"Shares by {self.by} ({level(self.conf)} intervals)", self.table]
        if len(self.differences):
            blocks += [f"Differences {ABOUT[self.inference]}", self.differences]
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
    inference: Inference = "population",
    categories: Labels | None = None,
    hints: Sequence[str] = (),
    seed: int = DEFAULT_SEED,
) -> GroupShares:
    """`gold_correct` within each value of `coded[by]`, each from its own audited units.

    With `ordered`, the groups are periods that sort by name. Under `inference="population"` a
    difference also carries the sampling variance of the corpus itself.
    """
    linked = link_frames(coded, gold, categories)
    if list(coded.columns).count(by) != 1:
        raise InputError(
            f"coded needs one column {by!r} to group by. "
            f"It has {named([str(column) for column in coded.columns])}."
        )
    return correct_sample_by(
        assisted_sample(linked, coded, estimator, hints, seed, by) or linked.sample,
        coded[by],
        by,
        ordered=ordered,
        conf=conf,
        interval=interval,
        estimator=estimator,
        inference=inference,
    )


def correct_sample_by(
    sample: Sample,
    groups: Labels,
    by: str,
    *,
    ordered: bool = False,
    conf: float = 0.95,
    interval: Interval = "score",
    estimator: Estimator = "difference",
    inference: Inference = "population",
    family: int = 1,
) -> GroupShares:
    """`gold_correct_by` for aligned units. `groups` has each one's group, and `by` names them.

    `family` such results are read together, which a clear difference must allow for.
    """
    check_options(conf, interval, estimator)
    check_choice("inference", inference, get_args(Inference))
    if len(groups) != len(sample.strata):
        raise InputError(f"{by!r} has {len(groups):,} values. Give one for each unit.")
    names, codes, blank = _encode_groups(groups, by)
    n_groups, k = len(names), len(sample.names)
    members = np.where(sample.covered & sample.has_prediction, codes, MISSING)
    n_corpus, n_unaudited, n_audit = (
        group_sums(part, n_groups)
        for part in (members, codes[~sample.covered], members[sample.audited])
    )
    # A group with no member is described by its unaudited units.
    described = sample.answered & (sample.covered | (n_corpus == 0)[codes])
    naive = sample.means(sample.model, np.where(described, codes, MISSING), n_groups)
    known = np.flatnonzero(n_audit >= np.clip(n_corpus, 1, MIN_AUDITED)).tolist()
    shares = np.full((4, n_groups, k), np.nan)
    units = pd.Series(members, copy=False).groupby(members).indices
    found = {i: Estimators.of(sample.domain(np.asarray(units[i])), conf, interval) for i in known}
    for group, estimators in found.items():
        shares[:, group] = estimators.shares(estimator)
    counts = {"n_corpus": n_corpus, "n_unaudited": n_unaudited, "n_audit": n_audit}
    table = pd.DataFrame(
        {
            "group": np.repeat(names, k),
            "category": sample.names * n_groups,
            **{name: np.repeat(count, k) for name, count in counts.items()},
            "share_naive": naive.ravel(),
            **Shares(*shares.reshape(4, -1))._asdict(),
        }
    )
    pairs = compared_pairs(known, blank, n_corpus, ordered)
    result = GroupShares(
        table=table,
        differences=differences(
            found,
            pairs,
            names,
            sample.names,
            estimator=estimator,
            inference=inference,
            family=family,
        ),
        by=by,
        ordered=ordered,
        too_few=tuple(names[i] for i in np.setdiff1d(range(n_groups), known)),
        conf=conf,
        estimator=estimator,
        inference=inference,
    )
    n_failures = int(sample.design.sizes.sum() - n_corpus.sum())
    notes = (*design_notes(sample, implausible_names(sample)), *_notes(result, n_failures))
    return replace(result, notes=notes)


def _encode_groups(groups: Labels, by: str) -> tuple[list[str], Ints, int]:
    """The names in order, each unit's place among them, and the last place, of units with none."""
    codes, found = pd.factorize(as_series(by, groups), use_na_sentinel=False)
    labels = as_text(pd.Series(found))
    # Stored results have a group that is really called `BLANK` after the other named ones.
    names = sorted(set(labels.dropna()), key=lambda name: (name == BLANK, name))
    blank = len(names)
    if labels.hasnans:
        names.append(bracketed(BLANK, names))
        labels = labels.fillna(names[blank])
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"{by!r} has {len(names):,} different values, and the limit is {MAX_GROUPS:,}. "
            "Group by a coarser column."
        )
    return names, pd.Index(names).get_indexer(pd.Index(labels))[codes], blank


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
