"""Category shares of a coded corpus, corrected by a random human audit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from goldcheck.stats.agreement.scores import NO_ANSWER
from goldcheck.stats.counts import count_labels
from goldcheck.stats.inputs import MISSING, ROUNDING, Labels, check_choice, check_conf
from goldcheck.stats.linking import LinkBy
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.shares.estimators import Audit, Estimator, labels_worth
from goldcheck.stats.shares.frames import Frame, build_frame
from goldcheck.stats.shares.simple import Interval
from goldcheck.stats.survey.plausibility import implausible_labels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correction(Result):
    """Naive and corrected shares.

    `table` speaks for the `n_corpus` units with a parsed label, through `n_audit` pairs.
    `whole_corpus` also takes in the parse failures, and is None when there are none.
    `unaudited` has the naive shares of the `n_unaudited` units that neither table speaks for.
    `estimators` sets the naive, human-only, difference and tuned estimates side by side.
    `labels_worth` is the number of random human labels that would alone match the tuned
    estimator's variance, summed over categories.
    """

    table: pd.DataFrame
    whole_corpus: pd.DataFrame | None
    unaudited: pd.DataFrame | None
    estimators: pd.DataFrame
    labels_worth: float | None
    implausible: bool
    n_strata: int
    n_corpus: int
    n_parse_failures: int
    n_audit: int
    n_audit_parse_failures: int
    n_unaudited: int = 0
    n_gold_unmatched: int
    accuracy_audit: float | None
    protocol_hash: str | None = None
    protocol_label: str | None = None
    conf: float
    interval: Interval
    estimator: Estimator
    link_by: LinkBy
    sealed: bool = False
    notes: tuple[str, ...] = ()

    def _blocks(self) -> list[Block]:
        strata = f" in {self.n_strata:,} strata," if self.n_strata > 1 else ""
        tuned = "tuned estimator, " if self.estimator == "tuned" else ""
        blocks: list[Block] = [
            f"Corrected shares of {counted(self.n_corpus, 'unit')}, from an audit of "
            f"{self.n_audit:,}{strata} linked by {self.link_by} "
            f"({tuned}{level(self.conf)} {self.interval} intervals)",
            self.table,
        ]
        if self.whole_corpus is not None:
            total = self.n_corpus + self.n_parse_failures
            blocks += [f"With the unlabelled units ({total:,} in all)", self.whole_corpus]
        if self.accuracy_audit is not None:
            basis = "the audit, weighted" if self.n_strata > 1 else "the audit"
            blocks.append(f"The model agrees with gold on {self.accuracy_audit:.1%} of {basis}.")
        if self.labels_worth is not None:
            blocks.append(
                f"With the tuned estimator, the audit is worth about {self.labels_worth:,.0f} "
                "human labels used alone."
            )
        if self.n_unaudited:
            blocks.append(
                f"These shares leave out {counted(self.n_unaudited, 'unit')} "
                "that the audit does not speak for."
            )
        if self.unaudited is not None:
            blocks += ["Their uncorrected shares", self.unaudited]
        if protocol := self.protocol_label or self.protocol_hash:
            blocks.append(f"Protocol: {protocol}")
        return [*blocks, *self.notes]


def gold_correct(
    coded: pd.DataFrame,
    gold: pd.DataFrame,
    conf: float = 0.95,
    *,
    interval: Interval = "score",
    estimator: Estimator = "difference",
    categories: Labels | None = None,
) -> Correction:
    """Correct the shares in `coded` with `gold`, a random sample of its units.

    Both frames have `label`, and `id` or `text`. A missing label in `coded` is a parse failure.
    If `coded` has `stratum`, `gold` is a simple random sample of each, and a unit without one
    could not have been drawn. If `gold` has `split`, only its "test" rows count. `categories` is
    the codebook and fixes the order of the rows; by default they are the labels seen, sorted.
    """
    check_conf(conf)
    check_choice("interval", interval, get_args(Interval))
    check_choice("estimator", estimator, get_args(Estimator))
    frame = build_frame(coded, gold, categories)
    counts, parsed = frame.corpus_counts, frame.model[frame.rows] != MISSING
    n_failures = int(counts[:, -1].sum())
    parsed_counts = counts.copy()
    parsed_counts[:, -1] = 0
    audit = frame.audit(parsed_counts, parsed, conf, interval)

    def table(audit: Audit) -> pd.DataFrame:
        shares = audit.shares(estimator)._asdict()
        columns = {"category": frame.names, "share_naive": audit.naive, **shares}
        return pd.DataFrame(columns).rename(columns={"estimate": "share_corrected"})

    everyone = np.ones(len(parsed), bool)
    estimators, worth = _side_by_side(audit, frame.names)
    odd = _implausible(frame)
    result = Correction(
        table=table(audit),
        whole_corpus=table(frame.audit(counts, everyone, conf, interval)) if n_failures else None,
        unaudited=_unaudited(frame),
        estimators=estimators,
        labels_worth=worth,
        implausible=bool(odd),
        n_strata=frame.n_strata,
        n_corpus=audit.n_corpus,
        n_parse_failures=n_failures,
        n_audit=audit.n_audit,
        n_audit_parse_failures=len(parsed) - audit.n_audit,
        n_unaudited=int((~frame.covered).sum()),
        n_gold_unmatched=frame.n_unmatched,
        accuracy_audit=audit.accuracy,
        conf=conf,
        interval=interval,
        estimator=estimator,
        link_by=frame.link_by,
    )
    notes = (*design_notes(frame), *_audit_notes(result), *_share_notes(result))
    return replace(result, notes=notes)


def _side_by_side(audit: Audit, names: list[str]) -> tuple[pd.DataFrame, float | None]:
    human, (tuned, lam) = audit.at(0.0), audit.tuned
    table = pd.DataFrame({"category": names, "share_naive": audit.naive})
    for name, shares in {"human": human, "corrected": audit.difference, "tuned": tuned}.items():
        table[f"share_{name}"] = shares.estimate
        table[f"ci_lo_{name}"], table[f"ci_hi_{name}"] = shares.ci_lo, shares.ci_hi
    n = audit.n_audit
    variances = np.array([human.estimate * (1 - human.estimate) * n / max(n - 1, 1), tuned.se**2])
    table["lambda_tuned"] = lam
    table["labels_worth"] = labels_worth(variances[0], variances[1], audit.n_corpus)
    overall = float(labels_worth(variances[0].sum(), variances[1].sum(), audit.n_corpus))
    return table, None if np.isnan(overall) else overall


def _unaudited(frame: Frame) -> pd.DataFrame | None:
    if frame.covered.all():
        return None
    counts = count_labels(frame.model[~frame.covered], len(frame.names))
    shares = counts / (counts.sum() or np.nan)
    return pd.DataFrame({"category": frame.names, "n": counts, "share_naive": shares})


def _implausible(frame: Frame) -> list[str]:
    if not len(frame.rows):
        return []
    flagged = implausible_labels(frame.corpus_counts, frame.count(frame.rows))
    return [name for name, odd in zip([*frame.names, NO_ANSWER], flagged, strict=True) if odd]


def design_notes(frame: Frame) -> Iterator[str]:
    """What is doubtful about the way that the audit was drawn."""
    if odd := _implausible(frame):
        yield (
            f"The audit does not look like a random draw: it has too many or too few units that "
            f"the model labelled {named(odd)}. If it was picked by hand, by label or from part of "
            "the corpus, the corrected shares are wrong. Declare its strata, or draw a new one."
        )
    yield from frame.notes
    design = frame.design
    if frame.n_strata > 1 and (alone := (design.audited == 1) & (design.sizes > 1)).any():
        yield (
            f"The strata of {counted(int(design.sizes[alone].sum()), 'unit')} have one audited "
            "unit each, so the intervals assume the largest variance there. Audit more of them."
        )


def _audit_notes(result: Correction) -> Iterator[str]:
    if result.n_audit == 0:
        yield "No test unit has both a gold and a model label, so the audit corrects nothing."
    elif result.n_audit == result.n_corpus:
        yield "Every unit behind these shares was audited, so they have no sampling error."
    elif result.n_audit == 1:
        yield "An audit of one unit has no standard error, and its correction means little."
    if result.n_audit > 1 and result.accuracy_audit == 0:
        yield "The model never agrees with gold. Check that both spell the labels alike."
    if result.n_parse_failures:
        yield (
            f"The main shares leave out {counted(result.n_parse_failures, 'unit')} with no parsed "
            f"label ({result.n_audit_parse_failures:,} in the audit). The shares with unlabelled "
            "units take them in, and stay unbiased if the model fails more on one category."
        )


def _share_notes(result: Correction) -> Iterator[str]:
    for kind, table in (
        ("corrected share", result.table),
        ("share with unlabelled units", result.whole_corpus),
    ):
        if table is None:
            continue
        share = table["share_corrected"]
        if outside := table["category"][(share < -ROUNDING) | (share > 1 + ROUNDING)].tolist():
            yield (
                f"The {kind} is outside 0 to 1 for {named(outside)}, which means a noisy "
                "audit. It is not clamped, since that would bias it. Audit more units."
            )
    flat = result.table["category"][result.table["se"] == 0].tolist()
    if flat and result.interval == "wald" and result.n_audit < result.n_corpus:
        yield (
            f"The Wald interval has no width for {named(flat)}, which overstates the certainty. "
            "Use the score interval."
        )
