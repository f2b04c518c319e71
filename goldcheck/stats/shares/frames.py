"""A user's frames of model and human labels, checked, linked and turned into a sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Bools, Ints, Labels, as_text, encode_labels
from goldcheck.stats.linking import Keys, LinkBy, link_exactly
from goldcheck.stats.result import counted, named
from goldcheck.stats.survey.sample import Sample


def link_frames(
    coded: pd.DataFrame, gold: pd.DataFrame, categories: Labels | None
) -> tuple[Sample, LinkBy, int]:
    """The sample, the column that linked it, and the number of test units that match nothing."""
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
    return sample, link.by, int((rows == MISSING).sum())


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
