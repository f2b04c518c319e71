"""Labellers' scores against gold, on a sample with equal or unequal weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtr

from goldcheck.stats.agreement.bootstrap import agreement
from goldcheck.stats.counts import cross_count, label_totals
from goldcheck.stats.inputs import ROUNDING, Bools, Floats, Ints, bracketed
from goldcheck.stats.result import Block, Result
from goldcheck.stats.survey.design import SamplingDesign
from goldcheck.stats.survey.intervals import critical_value
from goldcheck.stats.survey.sample import Sample
from goldcheck.stats.survey.variance import Spread, Tally

NO_ANSWER = "(no answer)"
_NO_KAPPA = "Gold and the labeller put every unit in one category, so chance agreement is 100%."
# The weighted test's statistic is rounded down to this step, as in the results that are stored.
_Z_STEP, _Z_LIMIT = 2.0**-16, 16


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


class Scorer:
    """Scores labels against a sample's human ones, as those of a process with no finite corpus.

    Equal weights make one stratum, with Wilson's interval, the plain bootstrap and the exact test.
    """

    def __init__(self, sample: Sample, conf: float) -> None:
        self.weighted = bool(np.ptp(sample.design.relative_weights) > ROUNDING)
        if not self.weighted:
            sample = Sample.of_audit(sample.names, sample.model[sample.audited], sample.human)
        self.sample, self._conf = sample, conf
        self._design, self._strata = sample.design, sample.strata[sample.audited]

    def score(self, labels: Ints, substantive: Bools, kappas: Floats) -> LabellerScores:
        """`kappas` are those of the resamples."""
        names, human = self.sample.names, self.sample.human
        k, hits = len(names), human == labels
        confusion = cross_count(human, k, labels, k)
        weights = self._design.relative_weights[self._strata]
        gold, given, correct = label_totals(cross_count(human, k, labels, k, weights))
        table = pd.DataFrame({"category": names})
        table["n_gold"], table["n_predicted"], table["correct"] = label_totals(confusion)
        with np.errstate(invalid="ignore"):
            table["precision"], table["recall"] = correct / given, correct / gold
            f1 = 2 * correct / (gold + given)
        kappa = float(agreement(gold, given, correct).kappa)
        return LabellerScores(
            agreement=self.proportion(hits),
            kappa=bootstrap_score(kappa, kappas, self._conf, _NO_KAPPA),
            agreement_substantive=(
                self.proportion(hits, substantive)
                if substantive.any()
                else Score(correct=0, n=0, reason="Every gold label is the residual category.")
            ),
            macro_f1=float(np.nanmean(f1)),
            table=table,
            confusion=pd.DataFrame(confusion, names, [*names, bracketed(NO_ANSWER, names)]),
            n_no_answer=int(confusion[:, -1].sum()),
        )

    def proportion(self, hits: Bools, among: Bools | None = None) -> Score:
        """The share of hits, in a domain if one is given."""
        design, strata = self._design, self._strata
        if among is not None and not among.all():
            hits, strata = hits[among], strata[among]
            audited = np.bincount(strata, minlength=len(design.sizes))
            design = replace(design, audited=audited, pooled=True)
        score, _ = self._mean(design, strata, hits, lowest=0)
        return score if self.weighted else replace(score, correct=int(hits.sum()), n=len(hits))

    def paired(self, first: Bools, second: Bools, draws: Floats) -> tuple[Score, str, float]:
        """The difference between two shares of hits, with the name and p-value of its test.

        `draws` are the resamples' differences.
        """
        gains = first.astype(int) - second
        if self.weighted:
            score, spread = self._mean(self._design, self._strata, gains, lowest=-1)
            return score, "weighted McNemar", _p_value(score.estimate or 0.0, spread)
        wins, losses = int((gains > 0).sum()), int((gains < 0).sum())
        p = 1.0 if wins == losses else 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))
        return (
            bootstrap_score(float(gains.mean()), draws, self._conf),
            "McNemar's exact",
            min(p, 1.0),
        )

    def _mean(
        self, design: SamplingDesign, strata: Ints, values: Bools | Ints, lowest: float
    ) -> tuple[Score, Spread]:
        """For values from `lowest` to 1."""
        tally = Tally.of(design, strata, [values[:, None]], [[lowest], [1]])
        spread = Spread(tally, tally.values[0], finite=False, textbook=not self.weighted)
        mean = tally.mean(tally.values[0])
        below, above = spread.margins(critical_value(self._conf))
        limits = np.clip([mean, mean - below, mean + above], lowest, 1)
        return Score(*limits.ravel().tolist()), spread


def _p_value(difference: float, spread: Spread) -> float:
    """The level at which the interval reaches zero. Tango's test of no difference is McNemar's."""
    from scipy.optimize import brentq  # slow to import

    def beyond(z: float) -> float:
        return abs(difference) - float(spread.margins(z)[0 if difference > 0 else 1, 0])

    if beyond(_Z_STEP) <= 0:
        return 1.0
    highest = _Z_LIMIT - _Z_STEP
    z = highest if beyond(highest) > 0 else brentq(beyond, _Z_STEP, highest)
    return 2 * float(ndtr(-(z - z % _Z_STEP)))


def bootstrap_score(estimate: float, draws: Floats, conf: float, if_undefined: str = "") -> Score:
    """The percentile interval, over the resamples in which the statistic is defined."""
    if np.isnan(estimate):
        return Score(reason=if_undefined)
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return Score(estimate, reason="It is undefined in every resample.")
    low, high = np.quantile(defined, [(1 - conf) / 2, (1 + conf) / 2])
    return Score(estimate, float(low), float(high))
