"""How many human labels an audit needs for intervals of a wanted width."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.counts import cross_count, label_totals
from goldcheck.stats.inputs import (
    Floats,
    Labels,
    check_conf,
    check_count,
    check_share,
    encode_aligned,
    encode_labels,
)
from goldcheck.stats.result import Block, Result, counted, level
from goldcheck.stats.survey.intervals import critical_value, score_margins

_SMALL_PILOT = 50


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditPlan(Result):
    """`table` has each category's expected `disagreement`, the `n_test` that it needs alone,
    and the `width` planned for it at the overall `n_test`.
    """

    n_test: int
    table: pd.DataFrame
    width: float
    n_corpus: int
    n_pilot: int | None
    accuracy: float
    conf: float
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        basis = f"a pilot of {self.n_pilot:,} with" if self.n_pilot else "a stated"
        return [
            f"Audit {counted(self.n_test, 'test unit')} of {self.n_corpus:,} for "
            f"{level(self.conf)} intervals no wider than {self.width:g} in total "
            f"(from {basis} accuracy {self.accuracy:.1%})",
            self.table,
            *self.notes,
        ]


def plan_audit(
    width: float,
    *,
    n_corpus: int,
    gold: Labels | None = None,
    model: Labels | None = None,
    accuracy: float | None = None,
    categories: Labels | None = None,
    conf: float = 0.95,
) -> AuditPlan:
    """The simple random audit whose default intervals are at most `width` from end to end.

    Give a pilot's aligned `gold` and `model` labels, or the `accuracy` that you expect.
    """
    from scipy.optimize.elementwise import find_root  # slow to import

    check_conf(conf)
    check_count("n_corpus", n_corpus, 1)
    check_share("width", width, "a share, such as 0.1 for ±5 points", ends=False)
    notes, n_pilot = [], None
    if gold is not None and model is not None and accuracy is None:
        names, codes = encode_aligned({"gold": gold, "model": model}, categories)
        n_pilot = len(codes["gold"])
        confusion = cross_count(codes["gold"], len(names), codes["model"], len(names))
        human, given, both = label_totals(confusion)
        rate, bias = (human + given - 2 * both) / n_pilot, (human - given) / n_pilot
        accuracy = float(both.sum() / n_pilot)
        notes.append("A pilot that tuned the prompt flatters the model, and plans too few labels.")
        if n_pilot < _SMALL_PILOT:
            notes.append(f"A pilot of {counted(n_pilot, 'unit')} gives only a rough plan.")
    elif gold is None and model is None and accuracy is not None:
        check_share("accuracy", accuracy, "a share, such as 0.85")
        names = ["(any)"] if categories is None else encode_labels({}, categories)[0]
        rate, bias = np.full(len(names), 1.0 - accuracy), np.zeros(len(names))
        if len(names) != 2:
            notes.append(
                "This allows for every error to involve one category. With many categories, "
                "a pilot usually plans fewer labels."
            )
    else:
        raise InputError("Give either a pilot's gold and model labels, or an accuracy.")

    widths = partial(_widths, noise=_pilot_noise(rate, n_pilot), n_corpus=n_corpus, conf=conf)
    # A census always suffices, so only a category for which one unit suffices has no root.
    found = find_root(lambda *args: widths(*args) - width, (1, n_corpus), args=(rate, bias))
    enough = np.ceil(np.where(found.success, found.x, 1)).astype(np.int64)
    n_test = int(enough.max())
    planned = widths(np.full(len(names), n_test), rate, bias)
    return AuditPlan(
        n_test=n_test,
        table=pd.DataFrame(
            {"category": names, "disagreement": rate, "n_test": enough, "width": planned}
        ),
        width=width,
        n_corpus=n_corpus,
        n_pilot=n_pilot,
        accuracy=accuracy,
        conf=conf,
        notes=tuple(notes),
    )


def _pilot_noise(rate: Floats, n_pilot: int | None) -> float:
    """The pilot's part in the variance of the planned rate, as 1 / its effective size."""
    if not n_pilot:
        return 0.0
    # The worst of many close categories is already an overestimate.
    rivals = (rate > max(0, rate.max() - 2 * np.sqrt(rate.max() / n_pilot))).sum()
    return float(1 / (n_pilot * max(1, rivals - 1)))


def _widths(
    n: Floats, rate: Floats, bias: Floats, *, noise: float, n_corpus: int, conf: float
) -> Floats:
    """The score interval's width if the audit disagrees one standard error more than expected."""
    effective = n / np.where(n < n_corpus, 1 - n / n_corpus, 1)
    # Wilson's upper limit at z = 1, for the sampling error of both the audit and the pilot.
    total = 1 / effective + noise
    rate = (rate + total / 2 + np.sqrt(total * rate * (1 - rate) + total**2 / 4)) / (1 + total)
    counts = effective * np.array([(rate + bias) / 2, 1 - rate, (rate - bias) / 2]).clip(0)
    deviations = np.array([[1], [0], [-1]]) - bias
    column, z = np.tile(np.arange(len(n)), 3), critical_value(conf)
    below, above = score_margins(column, counts.ravel(), deviations.ravel(), effective, z)
    return np.where(n < n_corpus, below + above, 0)
