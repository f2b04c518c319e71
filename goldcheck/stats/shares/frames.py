"""A user's frames of model and human labels, checked, linked and turned into a sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Bools, Ints, Labels, as_text, check_count, encode_labels
from goldcheck.stats.linking import Keys, LinkBy, link_exactly
from goldcheck.stats.result import counted, named
from goldcheck.stats.survey.sample import Sample


class Linked(NamedTuple):
    sample: Sample
    by: LinkBy
    n_unmatched: int  # test units that match nothing
    dev: Ints  # each unit's label in the dev split, or `MISSING`


def as_two_frames(
    coded: pd.DataFrame, gold: pd.DataFrame | str, label: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`gold` may name a column of `coded`, and `label` names that of the model."""
    if isinstance(gold, str):
        _check_frame("coded", coded, gold)
        if gold == label:
            raise InputError(f"The human's and the model's labels are both in {gold!r}. Name each.")
        coded = coded.reset_index(drop=True).assign(id=lambda frame: frame.index)
        rows = coded[as_text(coded[gold]).notna()]
        coded, gold = (
            coded.drop(columns=gold),
            rows.filter(["id", "split"]).assign(label=rows[gold]),
        )
    if label != "label":
        _check_frame("coded", coded, label)
        coded = coded.assign(label=coded[label])
    return coded, gold


def link_frames(coded: pd.DataFrame, gold: pd.DataFrame, categories: Labels | None) -> Linked:
    _check_frame("coded", coded)
    _check_frame("gold", gold)
    is_test = _test_rows(gold)
    names, codes = encode_labels(
        {"coded": coded["label"], "gold": gold["label"][is_test]}, categories
    )
    strata = coded.get("stratum")
    if gold.empty and strata is None:  # with strata, no audit leaves every unit unaudited
        raise InputError("gold has no rows. Give it the audit's labels.")
    by_id = "id" in coded and "id" in gold
    keys = _keys("gold", gold, by_id), _keys("coded", coded, by_id)
    link = link_exactly(*keys, "drop the id column")
    rows = link.positions[is_test]
    sample = linked_sample(names, codes["coded"], codes["gold"], rows, strata, link.by)
    dev = dev_codes(names, len(coded), link.positions[~is_test], gold["label"][~is_test])
    return Linked(sample, link.by, int((rows == MISSING).sum()), dev)


def dev_codes(names: list[str], n_units: int, rows: Ints, labels: pd.Series) -> Ints:
    codes = np.full(n_units + 1, MISSING)  # a row that matches nothing lands on the extra one
    codes[rows] = pd.Index(names).get_indexer(pd.Index(as_text(labels)))
    return codes[:-1]


def assisted_sample(
    linked: Linked, coded: pd.DataFrame, estimator: str, hints: Sequence[str], seed: int, *by: str
) -> Sample | None:
    """None for another estimator."""
    if estimator != "assisted":
        if len(hints):
            raise InputError('Only estimator="assisted" uses hints. Choose it, or give none.')
        return None
    from goldcheck.stats.assistant.assist import assist, reader_of  # slow to import

    check_count("seed", seed, 0)
    columns = [hints] if isinstance(hints, str) else hints
    if unknown := [name for name in columns if list(coded.columns).count(name) != 1]:
        raise InputError(
            f"coded needs one column for each hint, besides the human's: {named(unknown)}."
        )
    given = {name: coded[name] for name in columns}
    return assist(
        [linked.sample],
        reader_of(coded.get("text")),
        given,
        seed,
        [linked.dev],
        [coded[name] for name in by],
    )[0]


def linked_sample(
    names: list[str], model: Ints, gold: Ints, rows: Ints, strata: pd.Series | None, link_by: LinkBy
) -> Sample:
    """`rows` has each gold label's position among the model's. Those with no use are noted."""
    matched = rows != MISSING
    rows, labels = rows[matched], gold[matched]
    notes = []
    if strata is not None and not (drawn := as_text(strata.iloc[rows]).notna().to_numpy()).all():
        notes.append(f"{counted(int((~drawn).sum()), 'gold unit')} had no stratum and went unused.")
        rows, labels = rows[drawn], labels[drawn]
    if unmatched := int((~matched).sum()):
        notes.append(
            f"{counted(unmatched, 'gold unit')} matched nothing in the corpus by {link_by} "
            "and went unused."
        )
    return replace(Sample.of(names, model, rows, labels, strata), notes=tuple(notes))


def _check_frame(name: str, frame: pd.DataFrame, label: str = "label") -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} is a {type(frame).__name__}. Give a pandas DataFrame.")
    columns = [str(column) for column in frame.columns]
    if label not in columns:
        raise InputError(
            f"{name} has no {label!r} column. It has {named(columns) or 'no columns'}. "
            "Rename the column that holds the labels."
        )
    if repeated := [c for c in (label, "id", "text", "split", "stratum") if columns.count(c) > 1]:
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


def _keys(name: str, frame: pd.DataFrame, by_id: bool) -> Keys:
    ids = as_text(frame["id"]) if by_id else None
    if ids is not None and len(blank := ids.index[ids.isna()]):
        raise InputError(
            f"{name} has no id at index {blank[0]} ({len(blank):,} missing in all). "
            "Give every row its id."
        )
    if ids is not None and ids.nunique() < len(ids):
        repeated = ids[ids.duplicated()].iloc[0]
        raise InputError(f"{name} repeats the id {repeated!r:.60}. Keep one row for each unit.")
    texts = frame.get("text")
    if texts is not None and pd.api.types.is_integer_dtype(texts):  # else taken for hashes
        texts = as_text(texts)
    return Keys(name, ids, texts, lambda row: f"{name}, index {frame.index[row]}")
