"""Agreement among human coders: Krippendorff's alpha."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats import result
from goldcheck.stats.agreement.bootstrap import resample_counts
from goldcheck.stats.agreement.scores import Score, bootstrap_score
from goldcheck.stats.counts import cross_count
from goldcheck.stats.inputs import (
    DEFAULT_SEED,
    MISSING,
    Floats,
    Ints,
    Labels,
    check_choice,
    check_conf,
    check_count,
    encode_labels,
)
from goldcheck.stats.result import Block, Result, counted, named

Level = Literal["nominal", "ordinal"]

_FEW_UNITS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reliability(Result):
    """Alpha over the `n_units` that have two labels or more, which `n_coders` gave.

    Where it is undefined it is None, and `reason` says why.
    """

    alpha: float | None = None
    ci_lo: float | None = None
    ci_hi: float | None = None
    reason: str | None = None
    n_units: int
    n_coders: int
    level: Level
    conf: float
    resamples: int
    seed: int
    notes: tuple[str, ...] = ()

    _derived = ("table",)

    @property
    def table(self) -> pd.DataFrame:
        columns = ("level", "alpha", "ci_lo", "ci_hi", "n_units", "n_coders")
        return pd.DataFrame([{name: getattr(self, name) for name in columns}])

    def _blocks(self) -> list[Block]:
        if self.alpha is None:
            return [f"Krippendorff's alpha is undefined. {self.reason}"]
        return [
            f"Krippendorff's alpha ({self.level}) is {Score(self.alpha, self.ci_lo, self.ci_hi)} "
            f"on {counted(self.n_units, 'unit')} and {counted(self.n_coders, 'coder')} "
            f"({result.level(self.conf)} interval, seed {self.seed}).",
            *self.notes,
        ]


def krippendorff_alpha(
    labels: pd.DataFrame,
    *,
    level: Level = "nominal",
    categories: Labels | None = None,
    conf: float = 0.95,
    resamples: int = 10_000,
    seed: int = DEFAULT_SEED,
) -> Reliability:
    """`labels` has a row for each unit and a column for each coder, with gaps where unlabelled.

    `id` and `text` are no coders. Ordinal labels are in the order of `categories`, which numbers
    can do without. The interval is a percentile bootstrap over units.
    """
    check_choice("level", level, get_args(Level))
    check_conf(conf)
    check_count("resamples", resamples, 1)
    check_count("seed", seed, 0)
    if not isinstance(labels, pd.DataFrame):
        raise InputError(
            "Give labels as a DataFrame: a row for each unit, a column for each coder."
        )
    labels = labels.loc[:, [str(name).lower() not in ("id", "text") for name in labels.columns]]
    if {"coder", "label"} <= {str(name).lower() for name in labels.columns}:
        raise InputError("labels has a row for each coding. Pivot it to a column for each coder.")
    names, encoded = encode_labels({"labels": labels.to_numpy(object).ravel()}, categories)
    codes = encoded["labels"].reshape(labels.shape)
    codes = codes[(codes != MISSING).sum(axis=1) > 1]
    score = Score(reason="No unit has labels from two coders.")
    if len(codes):
        units = np.repeat(np.arange(len(codes)), codes.shape[1])
        votes = cross_count(units, len(codes), codes.ravel(), len(names))[:, :-1]
        if level == "ordinal" and categories is None:
            votes = votes[:, _numeric_order(names)]
        patterns, counts = np.unique(votes, axis=0, return_counts=True)
        blocks = resample_counts(counts, resamples, np.random.default_rng(seed))
        score = bootstrap_score(
            float(_alpha(patterns, counts[None], level)[0]),
            np.concatenate([_alpha(patterns, block, level) for block in blocks]),
            conf,
            "Every label is the same, so no disagreement could be expected.",
        )
    notes = []
    if score.ci_lo is not None and (score.ci_lo == score.ci_hi or len(codes) < _FEW_UNITS):
        notes.append("With few units or no disagreement, the interval overstates the certainty.")
    return Reliability(
        alpha=score.estimate,
        ci_lo=score.ci_lo,
        ci_hi=score.ci_hi,
        reason=score.reason,
        n_units=len(codes),
        n_coders=int((codes != MISSING).any(axis=0).sum()),
        level=level,
        conf=conf,
        resamples=resamples,
        seed=seed,
        notes=tuple(notes),
    )


def _numeric_order(names: list[str]) -> Ints:
    try:
        return np.argsort([float(name) for name in names])
    except ValueError:
        raise InputError(
            f"Ordinal alpha needs the order of {named(names)}. List them in categories."
        ) from None


def _alpha(patterns: Ints, counts: Ints, level: Level) -> Floats:
    """Alpha for each row of `counts`, the multiplicities of units with these votes by category."""
    votes, weights = patterns.astype(float), counts.astype(float)
    m, totals = votes.sum(axis=1), weights @ votes
    n = totals.sum(axis=1)
    if level == "nominal":
        within, overall = m**2 - (votes**2).sum(axis=1), n**2 - (totals**2).sum(axis=1)
    else:
        # The ordinal distance between two categories is that between their mid-ranks.
        ranks = totals.cumsum(axis=1) - totals / 2 - n[:, None] / 2
        within = m * (ranks**2 @ votes.T) - (ranks @ votes.T) ** 2
        overall = n * (totals * ranks**2).sum(axis=1)
    observed = (weights * within / (m - 1)).sum(axis=1)
    return np.asarray(1 - observed * (n - 1) / np.where(overall > 0, overall, np.nan))
