"""A coded corpus and its audit as integer codes, sorted into who could have been drawn."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.counts import cells_by_stratum, cross_count
from goldcheck.stats.inputs import MISSING, Bools, Ints, Labels, as_text, encode_labels
from goldcheck.stats.linking import LinkBy, link
from goldcheck.stats.result import counted, named
from goldcheck.stats.shares.estimators import Audit
from goldcheck.stats.shares.simple import Interval
from goldcheck.stats.survey.design import SamplingDesign


@dataclass(frozen=True, kw_only=True)
class Frame:
    """`model` and `strata` have an entry for each coded unit. An unaudited one has no stratum.

    `rows` are the positions of the audit's test units, and `gold` their human labels.
    """

    names: list[str]
    model: Ints
    strata: Ints
    n_strata: int
    rows: Ints
    gold: Ints
    link_by: LinkBy
    n_unmatched: int
    notes: tuple[str, ...]

    @cached_property
    def covered(self) -> Bools:
        return np.asarray(self.strata != MISSING)

    @cached_property
    def corpus_counts(self) -> Ints:
        return self.count(self.covered)

    @cached_property
    def design(self) -> SamplingDesign:
        return SamplingDesign.of(self.corpus_counts.sum(axis=1), self.count(self.rows).sum(axis=1))

    def count(self, units: Ints | Bools) -> Ints:
        """Covered units by stratum and model label, with no label last."""
        return cross_count(self.strata[units], self.n_strata, self.model[units], len(self.names))

    def audit(
        self, counts: Ints, pairs: Ints | Bools, conf: float, interval: Interval = "score"
    ) -> Audit:
        """The audit of a domain, from `count` of its units and its places in `rows`."""
        rows, sizes = self.rows[pairs], counts.sum(axis=1)
        strata, held = self.strata[rows], sizes > 0
        design = self.design.domain(sizes, np.bincount(strata, minlength=self.n_strata))
        places = (np.cumsum(held) - 1)[strata]
        cells = cells_by_stratum(
            places, int(held.sum()), self.gold[pairs], self.model[rows], len(self.names)
        )
        return Audit(design, cells, counts[held, :-1], conf=conf, interval=interval)


def build_frame(coded: pd.DataFrame, gold: pd.DataFrame, categories: Labels | None) -> Frame:
    _check_frame("coded", coded)
    _check_frame("gold", gold)
    is_test = _test_rows(gold)
    names, codes = encode_labels(
        {"coded": coded["label"], "gold": gold["label"][is_test]}, categories
    )
    if gold.empty and "stratum" not in coded:  # with strata, no audit leaves every unit unaudited
        raise InputError("gold has no rows. Give it the audit's labels.")
    rows, link_by = link(coded, gold)
    matched = rows[is_test] != MISSING
    rows, labels = rows[is_test][matched], codes["gold"][matched]
    strata = np.zeros(len(coded), np.int64)
    notes: list[str] = []
    if "stratum" in coded:
        strata, notes = _audited_strata(coded["stratum"], rows)
    drawn = strata[rows] != MISSING
    if outside := int((~drawn).sum()):
        notes.append(f"{counted(outside, 'gold unit')} had no stratum and went unused.")
    if unmatched := int((~matched).sum()):
        notes.append(
            f"{counted(unmatched, 'gold unit')} matched nothing in the corpus by {link_by} "
            "and went unused."
        )
    return Frame(
        names=names,
        model=codes["coded"],
        strata=strata,
        n_strata=int(strata.max()) + 1,
        rows=rows[drawn],
        gold=labels[drawn],
        link_by=link_by,
        n_unmatched=unmatched,
        notes=tuple(notes),
    )


def _audited_strata(column: pd.Series, rows: Ints) -> tuple[Ints, list[str]]:
    """Codes for the strata that hold a test unit, `MISSING` for the rest, and what to note."""
    codes, found = pd.factorize(column)
    names = as_text(pd.Series(found))
    named_at_all = names.notna().to_numpy()
    kept = named_at_all & np.isin(np.arange(len(found)), codes[rows])
    notes = []
    if len(empty := np.flatnonzero(named_at_all & ~kept)):
        units = counted(int(np.isin(codes, empty).sum()), "unit")
        notes.append(
            f"No test unit was audited in the stratum of {units} "
            f"({named(sorted(names.iloc[empty]))}), so they count as unaudited."
        )
    # factorize codes a missing value as -1, which picks the appended entry.
    return np.append(np.where(kept, np.cumsum(kept) - 1, MISSING), MISSING)[codes], notes


def _check_frame(name: str, frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} is a {type(frame).__name__}. Give a pandas DataFrame.")
    columns = [str(column) for column in frame.columns]
    if "label" not in columns:
        raise InputError(
            f"{name} has no 'label' column. It has {named(columns) or 'no columns'}. "
            "Rename the column that holds the labels."
        )
    if repeated := [c for c in ("label", "id", "text", "split", "stratum") if columns.count(c) > 1]:
        raise InputError(f"{name} has more than one column named {named(repeated)}. Keep one.")


def _test_rows(gold: pd.DataFrame) -> Bools:
    if "split" not in gold:
        return np.ones(len(gold), bool)
    split = as_text(gold["split"]).fillna("")
    if len(wrong := split[~split.isin(["dev", "test"])]):
        raise InputError(
            f"gold has the split {wrong.iloc[0]!r} at index {wrong.index[0]}. "
            "Write 'dev' or 'test' in every row."
        )
    return (split == "test").to_numpy()
