"""One labeller's scores against gold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from goldcheck.stats.agreement.bootstrap import agreement
from goldcheck.stats.agreement.weighted import Weighting
from goldcheck.stats.counts import CellCounter, count_cells
from goldcheck.stats.inputs import MISSING, Bools, Floats, Ints
from goldcheck.stats.result import Block, Result
from goldcheck.stats.survey.intervals import wilson_limits

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Score:
    """An estimate with its interval. An unweighted proportion also has `correct` of `n`.

    Where a value is undefined it is None, and `reason` says why.
    """

    estimate: float | None = None
    ci_lo: float | None = None
    ci_hi: float | None = None
    correct: int | None = None
    n: int | None = None
    reason: str | None = None

    def __str__(self) -> str:
        if self.estimate is None:
            return "undefined"
        number = "{:z.3f}" if self.n is None else "{:.1%}"
        text = number.format(self.estimate)
        if self.ci_lo is not None:
            text += f" ({number.format(self.ci_lo)} to {number.format(self.ci_hi)})"
        return text if self.n is None else f"{self.correct:,}/{self.n:,} = {text}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabellerScores(Result):
    """`table` has a row for each category: n_gold, n_predicted, correct, precision and recall.

    `confusion` has gold labels down, the labeller's across, and `NO_ANSWER` as its last column.
    Counts are never weighted. `macro_f1` averages over the categories that either side used.
    """

    agreement: Score
    kappa: Score
    agreement_substantive: Score
    macro_f1: float
    table: pd.DataFrame
    confusion: pd.DataFrame
    n_no_answer: int

    def to_dict(self) -> dict[str, Any]:
        """`confusion` becomes a record for each filled cell, whose label is None for no answer."""
        counts, names = self.confusion.to_numpy(), [*self.confusion.index, None]
        cells = [
            {"gold": names[row], "label": names[column], "n": int(counts[row, column])}
            for row, column in np.argwhere(counts)
        ]
        return super().to_dict() | {"confusion": cells}

    def _blocks(self) -> list[Block]:
        return [
            f"Agreement {self.agreement}, kappa {self.kappa}, macro-F1 {self.macro_f1:.3f}",
            self.table,
        ]


def score_labeller(
    gold: Ints,
    labels: Ints,
    names: list[str],
    *,
    residual: int,
    kappas: Floats,
    conf: float,
    weighting: Weighting | None,
) -> LabellerScores:
    """`residual` is the residual category's code, or `MISSING`. `kappas` are the resamples'."""
    cells = count_cells(gold, labels, len(names))
    correct = gold == labels
    table = pd.DataFrame(
        {"category": names, "n_gold": cells.gold, "n_predicted": cells.model, "correct": cells.both}
    )
    if weighting is not None:
        cells = CellCounter(gold, labels, len(names))(weighting.weights)
    with np.errstate(invalid="ignore"):
        table["precision"], table["recall"] = cells.both / cells.model, cells.both / cells.gold
        f1 = 2 * cells.both / (cells.gold + cells.model)
    confusion = np.zeros((len(names), len(names) + 1), np.int64)
    # MISSING is -1, which indexes the last column.
    np.add.at(confusion, (gold, labels), 1)
    substantive = gold != residual
    return LabellerScores(
        agreement=_proportion(correct, np.ones(len(gold), bool), conf, weighting),
        kappa=bootstrap_score(
            float(agreement(cells).kappa),
            kappas,
            conf,
            "Gold and the labeller put every unit in one category, so chance agreement is 100%.",
        ),
        agreement_substantive=(
            _proportion(correct, substantive, conf, weighting)
            if substantive.any()
            else Score(correct=0, n=0, reason="Every gold label is the residual category.")
        ),
        macro_f1=float(np.nanmean(f1)),
        table=table,
        confusion=pd.DataFrame(confusion, names, [*names, NO_ANSWER]),
        n_no_answer=int((labels == MISSING).sum()),
    )


def bootstrap_score(estimate: float, draws: Floats, conf: float, if_undefined: str = "") -> Score:
    """The percentile interval, over the resamples in which the statistic is defined."""
    if np.isnan(estimate):
        return Score(reason=if_undefined)
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return Score(estimate, reason="It is undefined in every resample.")
    low, high = np.quantile(defined, [(1 - conf) / 2, (1 + conf) / 2])
    return Score(estimate, float(low), float(high))


def _proportion(hits: Bools, among: Bools, conf: float, weighting: Weighting | None) -> Score:
    if weighting is not None:
        return Score(*weighting.proportion(hits, among, conf))
    correct, n = int(hits[among].sum()), int(among.sum())
    return Score(correct / n, *wilson_limits(correct, n, conf), correct=correct, n=n)
