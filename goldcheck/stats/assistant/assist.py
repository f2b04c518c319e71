"""Choosing the units to predict, and giving each variable's sample its predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from goldcheck.errors import InputError
from goldcheck.stats.assistant.clues import gather_clues
from goldcheck.stats.assistant.crossfit import cross_fit
from goldcheck.stats.inputs import MISSING, Ints, as_text
from goldcheck.stats.survey.predictions import Predictions
from goldcheck.stats.survey.sample import Sample

MOST_UNITS, MOST_CELLS = 20_000, 2_000_000  # that are predicted beside the labelled ones


def assist(
    samples: Sequence[Sample],
    read_texts: Callable[[Ints], list[str]] | None,
    hints: Mapping[str, pd.Series],
    seed: int,
    dev: Sequence[Ints] | None = None,
    groups: Sequence[pd.Series] = (),
) -> list[Sample]:
    """For variables of one corpus. `dev` has further labels to learn from: a code for each unit."""
    n_units, rng = len(samples[0].model), np.random.default_rng(seed)
    humans = (
        [codes.copy() for codes in dev] if dev else [np.full(n_units, MISSING) for _ in samples]
    )
    for sample, human in zip(samples, humans, strict=True):
        human[sample.audited] = sample.human
        _refuse_hints_of_the_audit(sample, hints)
    n_by_lot = min(MOST_UNITS, MOST_CELLS // sum(len(sample.names) for sample in samples))
    by_lot = rng.permutation(n_units) < n_by_lot
    rows = rng.permutation(np.flatnonzero(by_lot | (np.max(humans, axis=0) != MISSING)))
    assisted = []
    with threadpool_limits(1):  # the matrices are small, and the result is then the same anywhere
        all_clues = gather_clues(
            [(sample.names, sample.model[rows]) for sample in samples],
            read_texts(rows) if read_texts else None,
            [hint.iloc[rows] for hint in (*hints.values(), *groups)],
        )
        for sample, human, clues in zip(samples, humans, all_clues, strict=True):
            kept = by_lot[rows] | np.isin(rows, sample.audited)
            chances = cross_fit(clues, human[rows])[kept]
            assisted.append(
                replace(sample, assistance=Predictions.of(sample.model, rows[kept], chances))
            )
    return assisted


def reader_of(texts: pd.Series | None) -> Callable[[Ints], list[str]] | None:
    return None if texts is None else lambda rows: as_text(texts.iloc[rows]).fillna("").tolist()


def _refuse_hints_of_the_audit(sample: Sample, hints: Mapping[str, pd.Series]) -> None:
    """Audited units would be predicted better than the rest, which biases every share.

    By Hoeffding's bound, a random audit fails this with a chance of under 1 in 100,000.
    """
    design, covered = sample.design, sample.covered
    for name, hint in hints.items():
        given = as_text(hint).notna().to_numpy()
        in_strata = np.bincount(sample.strata[covered], given[covered], len(design.sizes))
        excess = given[sample.audited].sum() - (in_strata / design.expansion).sum()
        if abs(excess) > 2.5 * len(sample.audited) ** 0.5:
            raise InputError(
                f"The hint {name!r} is filled in differently for the audited units than for the "
                "rest. A hint must not come from the audit: leave it out."
            )
