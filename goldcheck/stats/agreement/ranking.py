"""Several labellers ranked against the same gold units, and how far two codings differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.agreement.comparison import compare_labellers
from goldcheck.stats.agreement.scores import NO_ANSWER, Scorer
from goldcheck.stats.inputs import DEFAULT_SEED, Labels, bracketed, check_conf, encode_aligned
from goldcheck.stats.result import Block, Result, counted, level
from goldcheck.stats.survey.sample import Sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking(Result):
    """`table` is best first, by agreement and then kappa. `no_answer` is a count.

    `difference` is agreement less the best's, with the paired bootstrap's `ci_lo` and `ci_hi`
    and McNemar's exact `p`. All four are NaN for the best.
    """

    table: pd.DataFrame
    best: str
    n: int
    conf: float
    resamples: int
    seed: int
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        title = f"Ranked on {counted(self.n, 'unit')} ({level(self.conf)} intervals)"
        return [title, self.table, *self.notes]


def rank_labellers(
    gold: Labels,
    labels: Mapping[str, Labels],
    *,
    categories: Labels | None = None,
    residual: str | None = None,
    seed: int = DEFAULT_SEED,
    resamples: int = 10_000,
    conf: float = 0.95,
) -> Ranking:
    """Each of `labels` is aligned with `gold`. No answer is wrong. Ties keep the given order."""
    if not (hasattr(labels, "keys") and len(labels.keys())):
        raise InputError("Give labels as a dictionary of at least one labeller's name and labels.")
    rows = []
    for name, answers in labels.items():
        try:
            scored = compare_labellers(
                gold, answers, resamples=1, residual=residual, categories=categories
            )
        except InputError as error:
            raise InputError(f"For {name!r}: {error}") from error
        scores = scored.model
        measures = ["agreement", "kappa", *([] if residual is None else ["agreement_substantive"])]
        rows.append(
            {"name": name}
            | {measure: getattr(scores, measure).estimate for measure in measures}
            | {"macro_f1": scores.macro_f1, "no_answer": scores.n_no_answer}
        )
    table = pd.DataFrame(rows).astype(dict.fromkeys(measures, "float64"))
    table = table.sort_values(["agreement", "kappa"], ascending=False, ignore_index=True)
    best, *others = table["name"]
    differences: list[list[float | None]] = [[None] * 4]
    for name in others:
        paired = compare_labellers(
            gold, labels[name], labels[best], resamples=resamples, seed=seed, conf=conf
        )
        assert paired.difference is not None
        gap = paired.difference.agreement
        differences.append([gap.estimate, gap.ci_lo, gap.ci_hi, paired.mcnemar_p])
    columns = ["difference", "ci_lo", "ci_hi", "p"]
    note = (
        "The best was chosen on these units, so its lead is flattered, and the p-values are not "
        "adjusted for that."
    )
    return Ranking(
        table=table.join(pd.DataFrame(differences, columns=columns, dtype="float64")),
        best=best,
        n=scored.excerpts_scored,
        conf=conf,
        resamples=resamples,
        seed=seed,
        notes=(note,) if others else (),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability(Result):
    """`ci_lo` and `ci_hi` are Wilson's limits for `share_moved`.

    `table` has category, share_reference, share_other and shift, which is the second less the
    first. `largest_shift` keeps its sign, and has no category when no share moved.
    """

    n: int
    n_moved: int
    share_moved: float
    ci_lo: float
    ci_hi: float
    largest_shift: float
    largest_shift_category: str | None
    table: pd.DataFrame
    conf: float

    def _blocks(self) -> list[Block]:
        return [
            f"{self.n_moved:,} of {self.n:,} labels moved: {self.share_moved:.1%} "
            f"({level(self.conf)} interval {self.ci_lo:.1%} to {self.ci_hi:.1%})",
            self.table,
        ]


def label_stability(
    reference: Labels, other: Labels, *, categories: Labels | None = None, conf: float = 0.95
) -> Stability:
    """The labels are aligned by position. No answer is a label of its own."""
    check_conf(conf)
    names, codes = encode_aligned({"reference": reference, "other": other}, categories)
    names = [*names, bracketed(NO_ANSWER, names)]
    first, second = (column % len(names) for column in codes.values())  # MISSING is the last
    n, n_moved = len(first), int((first != second).sum())
    before, after = (np.bincount(column, minlength=len(names)) for column in (first, second))
    shift = (after - before) / n
    largest = int(np.abs(shift).argmax())
    table = pd.DataFrame(
        {"category": names, "share_reference": before / n, "share_other": after / n, "shift": shift}
    )
    moved = Scorer(Sample.of_audit(names, second, first), conf).proportion(first != second)
    return Stability(
        n=n,
        n_moved=n_moved,
        share_moved=n_moved / n,
        ci_lo=cast(float, moved.ci_lo),
        ci_hi=cast(float, moved.ci_hi),
        largest_shift=float(shift[largest]),
        largest_shift_category=names[largest] if shift[largest] else None,
        table=table if before[-1] or after[-1] else table[:-1],
        conf=conf,
    )
