"""Category shares of a coded corpus, corrected by a random human audit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from goldcheck.errors import InputError
from goldcheck.stats.cells import count_cells, count_labels
from goldcheck.stats.inputs import (
    MISSING,
    Ints,
    Labels,
    as_text,
    check_choice,
    check_conf,
    encode_labels,
)
from goldcheck.stats.linking import LinkBy, link
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.shares import ROUNDING, Interval, estimate_shares

Estimator = Literal["difference"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correction(Result):
    """Naive and corrected shares.

    `table` speaks for the `n_corpus` units with a parsed label, through `n_audit` pairs.
    `whole_corpus` also takes in the parse failures, and is None when there are none.
    """

    table: pd.DataFrame
    whole_corpus: pd.DataFrame | None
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
        blocks: list[Block] = [
            f"Corrected shares of {counted(self.n_corpus, 'unit')}, from an audit of "
            f"{self.n_audit:,} linked by {self.link_by} "
            f"({level(self.conf)} {self.interval} intervals)",
            self.table,
        ]
        if self.whole_corpus is not None:
            total = self.n_corpus + self.n_parse_failures
            blocks += [f"Whole corpus ({total:,}, with the parse failures)", self.whole_corpus]
        if self.accuracy_audit is not None:
            blocks.append(f"The model agrees with gold on {self.accuracy_audit:.1%} of the audit.")
        if self.n_unaudited:
            blocks.append(
                f"These shares leave out {counted(self.n_unaudited, 'unit')} "
                "that the audit could not have drawn."
            )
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
    """Correct the shares in `coded` with `gold`, a simple random sample of its units.

    Both frames have `label`, and `id` or `text`. A missing label in `coded` is a parse failure.
    If `gold` has `split`, only its "test" rows count. `categories` is the codebook and fixes
    the order of the rows; by default they are the labels seen, sorted.
    """
    check_conf(conf)
    check_choice("interval", interval, get_args(Interval))
    check_choice("estimator", estimator, get_args(Estimator))
    _check_frame("coded", coded)
    _check_frame("gold", gold)
    is_test = _test_rows(gold)
    names, codes = encode_labels(
        {"coded": coded["label"], "gold": gold["label"][is_test]}, categories
    )
    rows, link_by = link(coded, gold)
    rows = rows[is_test]
    matched = rows != MISSING
    audit_gold, audit_model = codes["gold"][matched], codes["coded"][rows[matched]]
    parsed = audit_model != MISSING
    corpus_counts = count_labels(codes["coded"], len(names))
    n_parsed, n_audit = int(corpus_counts.sum()), int(parsed.sum())

    def table(gold: Ints, model: Ints, n_corpus: int) -> pd.DataFrame:
        naive = corpus_counts / (n_corpus or np.nan)
        audit = count_cells(gold, model, len(names))
        shares = estimate_shares(
            audit, naive, n_audit=len(gold), n_corpus=n_corpus, conf=conf, interval=interval
        )
        columns = {"category": names, "share_naive": naive, **shares._asdict()}
        return pd.DataFrame(columns).rename(columns={"estimate": "share_corrected"})

    result = Correction(
        table=table(audit_gold[parsed], audit_model[parsed], n_parsed),
        whole_corpus=table(audit_gold, audit_model, len(coded)) if n_parsed < len(coded) else None,
        n_corpus=n_parsed,
        n_parse_failures=len(coded) - n_parsed,
        n_audit=n_audit,
        n_audit_parse_failures=len(parsed) - n_audit,
        n_gold_unmatched=int((~matched).sum()),
        accuracy_audit=int((audit_gold == audit_model).sum()) / n_audit if n_audit else None,
        conf=conf,
        interval=interval,
        estimator=estimator,
        link_by=link_by,
    )
    return replace(result, notes=(*_audit_notes(result), *_share_notes(result)))


def _check_frame(name: str, frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} is a {type(frame).__name__}. Give a pandas DataFrame.")
    columns = [str(column) for column in frame.columns]
    if "label" not in columns:
        raise InputError(
            f"{name} has no 'label' column. It has {named(columns) or 'no columns'}. "
            "Rename the column that holds the labels."
        )
    if repeated := [c for c in ("label", "id", "text", "split") if columns.count(c) > 1]:
        raise InputError(f"{name} has more than one column named {named(repeated)}. Keep one.")


def _test_rows(gold: pd.DataFrame) -> NDArray[np.bool_]:
    if "split" not in gold:
        return np.ones(len(gold), bool)
    split = as_text(gold["split"]).fillna("")
    if len(wrong := split[~split.isin(["dev", "test"])]):
        raise InputError(
            f"gold has the split {wrong.iloc[0]!r} at index {wrong.index[0]}. "
            "Write 'dev' or 'test' in every row."
        )
    return (split == "test").to_numpy()


def _audit_notes(result: Correction) -> Iterator[str]:
    if result.n_audit == 0:
        yield "No test unit has both a gold and a model label, so the audit corrects nothing."
    elif result.n_audit == result.n_corpus:
        yield "Every unit with a parsed label was audited, so these shares have no sampling error."
    elif result.n_audit == 1:
        yield "An audit of one unit has no standard error, and its correction means little."
    if result.n_audit > 1 and result.accuracy_audit == 0:
        yield "The model never agrees with gold. Check that both spell the labels alike."
    if result.n_gold_unmatched:
        yield (
            f"{counted(result.n_gold_unmatched, 'gold unit')} matched nothing in the corpus by "
            f"{result.link_by} and went unused."
        )
    if result.n_parse_failures:
        yield (
            f"The main shares leave out {counted(result.n_parse_failures, 'unit')} with no parsed "
            f"label ({result.n_audit_parse_failures:,} in the audit). The whole-corpus shares "
            "leave out none, and stay unbiased if the model fails more on one category."
        )


def _share_notes(result: Correction) -> Iterator[str]:
    for kind, table in (("corrected", result.table), ("whole-corpus", result.whole_corpus)):
        if table is None:
            continue
        share = table["share_corrected"]
        if outside := table["category"][(share < -ROUNDING) | (share > 1 + ROUNDING)].tolist():
            yield (
                f"The {kind} share is outside 0 to 1 for {named(outside)}, which means a noisy "
                "audit. It is not clamped, since that would bias it. Audit more units."
            )
    flat = result.table["category"][result.table["se"] == 0].tolist()
    if flat and result.interval == "wald" and result.n_audit < result.n_corpus:
        yield (
            f"The Wald interval has no width for {named(flat)}, which overstates the certainty. "
            "Use the score interval."
        )
