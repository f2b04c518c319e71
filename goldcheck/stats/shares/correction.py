"""Category shares of a coded corpus, corrected by a random human audit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from goldcheck.stats.agreement.scores import NO_ANSWER
from goldcheck.stats.counts import cross_count
from goldcheck.stats.inputs import (
    DEFAULT_SEED,
    MISSING,
    ROUNDING,
    Floats,
    Labels,
    bracketed,
    value_as_text,
)
from goldcheck.stats.linking import LinkBy
from goldcheck.stats.result import Block, Result, counted, level, named
from goldcheck.stats.shares.estimators import (
    Estimator,
    Estimators,
    Interval,
    Shares,
    check_options,
    n_findings,
)
from goldcheck.stats.shares.frames import as_two_frames, assisted_sample, link_frames
from goldcheck.stats.survey.design import implausible_labels
from goldcheck.stats.survey.intervals import bonferroni
from goldcheck.stats.survey.sample import Sample


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correction(Result):
    """Naive and corrected shares.

    `table` speaks for the `n_corpus` units with a parsed label, through `n_audit` pairs.
    `whole_corpus` also takes in the parse failures, and is None when there are none. The assisted
    estimator has them in `table` already.
    `unaudited` has the naive shares of the `n_unaudited` units that neither table speaks for.
    `estimators` sets the naive, human-only, difference and tuned estimates side by side.
    `labels_worth` is the number of random human labels that would alone match the variance of
    `best_estimator`, summed over categories. `biased` names the categories whose naive share lies
    outside its interval even after Bonferroni's adjustment for their number.
    """

    table: pd.DataFrame
    whole_corpus: pd.DataFrame | None
    unaudited: pd.DataFrame | None
    estimators: pd.DataFrame
    labels_worth: float | None
    biased: tuple[str, ...]
    implausible: bool
    n_strata: int
    n_corpus: int
    n_parse_failures: int
    n_audit: int
    n_audit_parse_failures: int
    n_unaudited: int = 0
    n_gold_unmatched: int = 0
    accuracy_audit: float | None
    protocol_hash: str | None = None
    protocol_label: str | None = None
    conf: float
    interval: Interval
    estimator: Estimator
    link_by: LinkBy = "id"
    sealed: bool = False
    notes: tuple[str, ...] = ()

    @property
    def best_estimator(self) -> str:
        """The one that `labels_worth` is for."""
        return "assisted" if self.estimator == "assisted" else "tuned"

    def _blocks(self) -> list[Block]:
        strata = f" in {self.n_strata:,} strata," if self.n_strata > 1 else ""
        kind = "" if self.estimator == "difference" else f"{self.estimator} estimator, "
        blocks: list[Block] = [
            f"Corrected shares of {counted(self.n_corpus, 'unit')}, from an audit of "
            f"{self.n_audit:,}{strata} linked by {self.link_by} "
            f"({kind}{level(self.conf)} {self.interval} intervals)",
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
                f"With the {self.best_estimator} estimator, the audit is worth about "
                f"{self.labels_worth:,.0f} human labels used alone."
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
    gold: pd.DataFrame | str,
    conf: float = 0.95,
    *,
    interval: Interval = "score",
    estimator: Estimator = "difference",
    categories: Labels | None = None,
    label: str = "label",
    hints: Sequence[str] = (),
    seed: int = DEFAULT_SEED,
) -> Correction:
    """Correct the shares in `coded` with `gold`, a random sample of its units.

    Both frames have `label`, and `id` or `text`. A missing label in `coded` is a parse failure.
    If `coded` has `stratum`, `gold` is a simple random sample of each, and a unit without one
    could not have been drawn. If `gold` has `split`, only its "test" rows count. `categories` is
    the codebook and fixes the order of the rows; by default they are the labels seen, sorted.

    `gold` may instead name a column of `coded` that is missing where a unit was not audited.
    `label` names the model's column. The assisted estimator also learns from `coded["text"]`, the
    columns in `hints` and the dev split.
    """
    coded, gold = as_two_frames(coded, gold, label)
    linked = link_frames(coded, gold, categories)
    assisted = assisted_sample(linked, coded, estimator, hints, seed)
    result = correct_sample(
        linked.sample, assisted, conf=conf, interval=interval, estimator=estimator
    )
    return replace(result, link_by=linked.by, n_gold_unmatched=linked.n_unmatched)


def correct_sample(
    sample: Sample,
    assisted: Sample | None = None,
    *,
    conf: float = 0.95,
    interval: Interval = "score",
    estimator: Estimator = "difference",
    family: int = 1,
) -> Correction:
    """`gold_correct` for aligned units. `biased` allows for `family` such results.

    The assisted estimator takes the sample `assisted`, which may have more labels.
    """
    check_options(conf, interval, estimator)

    def correct(domain: Sample, naive: Floats | None = None) -> tuple[pd.DataFrame, Estimators]:
        found = Estimators.of(domain, conf, interval)
        naive = domain.mean(domain.model) if naive is None else naive
        shares = found.shares(estimator)._asdict()
        return pd.DataFrame({"category": domain.names, "share_naive": naive, **shares}), found

    parsed = sample.parsed()
    table, found = correct(parsed)
    estimators, worth = _side_by_side(table, found, parsed)
    if assisted:
        table, found = correct(assisted, table["share_naive"].to_numpy())
        columns, worth = _assisted_beside(found, assisted)
        estimators = estimators.assign(**columns)
    main, n_parsed = assisted or parsed, int(parsed.design.sizes.sum())
    n_failures = int(sample.design.sizes.sum()) - n_parsed
    odd, biased = implausible_names(sample), misses(table)
    if biased.any():
        strict = replace(found, conf=bonferroni(conf, family * n_findings(len(table))))
        biased &= misses(table.assign(**strict.shares(estimator)._asdict()))
    result = Correction(
        table=table,
        whole_corpus=correct(sample)[0] if n_failures and not assisted else None,
        unaudited=_unaudited(assisted or sample),
        estimators=estimators,
        labels_worth=worth,
        biased=tuple(table["category"][biased]),
        implausible=bool(odd),
        n_strata=len((assisted or sample).design.sizes),
        n_corpus=int(main.design.sizes.sum()),
        n_parse_failures=n_failures,
        n_audit=len(main.audited),
        n_audit_parse_failures=len(sample.audited) - len(parsed.audited),
        n_unaudited=int((~(assisted or sample).covered).sum()),
        accuracy_audit=_accuracy(parsed) if len(parsed.audited) else None,
        conf=conf,
        interval=interval,
        estimator=estimator,
    )
    notes = (*design_notes(sample, odd), *_audit_notes(result), *_share_notes(result))
    return replace(result, notes=notes)


def could_be_moved(
    sample: Sample, unknown: float, estimator: Estimator, conf: float = 0.95
) -> bool:
    """Whether an `unknown` share of the corpus could take a share past its limits (Manski)."""
    share, _, low, high = Estimators.of(sample.parsed(), conf).shares(estimator)
    known, one_unit = share * (1 - unknown), 1 / len(sample.strata)
    return bool(((known < low - one_unit) | (known + unknown > high + one_unit)).any())


def misses(shares: pd.DataFrame) -> "pd.Series[bool]":
    """Whether the model's own share lies outside the interval of the corrected one."""
    naive = shares["share_naive"]
    return (naive < shares["ci_lo"] - ROUNDING) | (naive > shares["ci_hi"] + ROUNDING)


def _side_by_side(
    main: pd.DataFrame, found: Estimators, sample: Sample
) -> tuple[pd.DataFrame, float | None]:
    human, (tuned, lam) = found.at(0.0), found.tuned
    columns: dict[str, Any] = {name: main[name] for name in ("category", "share_naive")}
    for name, shares in {"human": human, "corrected": found.difference, "tuned": tuned}.items():
        columns |= _columns(name, shares)
    worth, overall = _labels_worth(human, tuned, sample)
    return pd.DataFrame(columns | {"lambda_tuned": lam, "labels_worth": worth}), overall


def _assisted_beside(found: Estimators, sample: Sample) -> tuple[dict[str, Floats], float | None]:
    worth, overall = _labels_worth(found.at(0.0), found.difference, sample)
    return _columns("assisted", found.difference) | {"labels_worth": worth}, overall


def _columns(name: str, shares: Shares) -> dict[str, Floats]:
    return {
        f"share_{name}": shares.share_corrected,
        f"ci_lo_{name}": shares.ci_lo,
        f"ci_hi_{name}": shares.ci_hi,
    }


def _labels_worth(human: Shares, shares: Shares, sample: Sample) -> tuple[Floats, float | None]:
    """The size of the simple random sample of human labels that is as precise, and overall.

    Missing where the audit shows no variance: it cannot tell then.
    """
    n, n_corpus = len(sample.audited), max(sample.design.sizes.sum(), 1)
    by_unit = human.share_corrected * (1 - human.share_corrected) * (n / max(n - 1, 1))
    by_unit, variance = (np.append(each, each.sum()) for each in (by_unit, shares.se**2))
    known = (by_unit > ROUNDING) & (variance > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        worth = np.where(known, 1 / (variance / by_unit + 1 / n_corpus), np.nan)
    return worth[:-1], float(worth[-1]) if known[-1] else None


def _accuracy(sample: Sample) -> float:
    """The weighted share of the audit on which the model agrees with gold in every column."""
    agrees = (sample.human == sample.model[sample.audited]).reshape(len(sample.audited), -1)
    design, strata = sample.design, sample.strata[sample.audited]
    weights = design.relative_weights
    right = np.bincount(strata, agrees.all(axis=1), len(weights))
    return float(weights @ right / (weights @ design.audited))


def _unaudited(sample: Sample) -> pd.DataFrame | None:
    if sample.covered.all():
        return None
    group = np.where(sample.answered & ~sample.covered, 0, MISSING)
    counts, shares = sample.totals(sample.model, group, 1), sample.means(sample.model, group, 1)
    return pd.DataFrame({"category": sample.names, "n": counts[0], "share_naive": shares[0]})


def implausible_names(sample: Sample) -> list[str]:
    """The model's labels that the audit has too many or too few of, where a unit has just one."""
    if sample.model.ndim > 1 or not len(sample.audited):
        return []
    corpus, audit = (
        cross_count(
            sample.strata[units], len(sample.design.sizes), sample.model[units], len(sample.names)
        )
        for units in (slice(None), sample.audited)
    )
    names = [*sample.names, bracketed(NO_ANSWER, sample.names)]
    return [names[i] for i in np.flatnonzero(implausible_labels(corpus, audit))]


def design_notes(sample: Sample, implausible: list[str]) -> Iterator[str]:
    """What is doubtful about the way that the audit was drawn."""
    if implausible:
        yield (
            "The audit does not look like a random draw: it has too many or too few units that "
            f"the model labelled {named(implausible)}. If it was picked by hand, by label or from "
            "part of the corpus, the corrected shares are wrong. Declare its strata, or draw a new "
            "one."
        )
    # A blank is no stratum at all.
    if empty := [stratum for stratum in sample.left_out if str(stratum).strip()]:
        units = counted(sum(sample.left_out[stratum] for stratum in empty), "unit")
        yield (
            f"No test unit was audited in the stratum of {units} "
            f"({named(sorted(map(value_as_text, empty)))}), so they count as unaudited."
        )
    yield from sample.notes
    design = sample.design
    if len(design.sizes) > 1 and (alone := (design.audited == 1) & (design.sizes > 1)).any():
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
    if result.n_parse_failures and result.estimator == "assisted":
        yield (
            f"The corrected shares take in {counted(result.n_parse_failures, 'unit')} with no "
            "parsed label. The naive shares and the other estimators leave them out."
        )
    elif result.n_parse_failures:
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
