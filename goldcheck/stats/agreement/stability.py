"""How far two codings of the same units differ."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from goldcheck.stats.agreement.scores import NO_ANSWER, Scorer
from goldcheck.stats.inputs import Labels, bracketed, check_conf, encode_aligned
from goldcheck.stats.result import Block, Result, level
from goldcheck.stats.survey.sample import Sample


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
