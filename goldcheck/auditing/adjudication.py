"""From several coders' labels to gold: agreement, disputes and rulings."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from goldcheck.stats import Reliability, krippendorff_alpha
from goldcheck.study.codebook import Codebook
from goldcheck.study.hashing import draw
from goldcheck.study.variables import UNCODABLE

ITEM = ["unit_id", "variable", "text_hash"]


def gold_of(codings: pd.DataFrame, units: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The latest ruling, or else the coders' label. Where they differ, it is one's, by lot.

    To leave a dispute out would take the hard cases out of the sample.
    """
    is_open = _is_open(codings)
    disputed = codings[is_open].sort_values("label", kind="stable")
    items = disputed.groupby(ITEM)["label"]
    keys = disputed["unit_id"].map(units["key"]).astype("str") + "\0" + disputed["variable"]
    lots = items.transform("size") * np.array(draw(seed, "dispute", keys)) // 1
    settled = codings[~is_open].sort_values("settles", kind="stable")
    return pd.concat(
        [settled.drop_duplicates(ITEM, keep="last"), disputed[items.cumcount() == lots]]
    )


def disagreements(codings: pd.DataFrame) -> pd.DataFrame:
    """The codings of every label that the coders differ on and nobody has settled."""
    return codings[_is_open(codings)]


def current(codings: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Those for the present wording of a unit that is still there."""
    unit = units.loc[codings["unit_id"]].set_axis(codings.index)
    return codings[(codings["text_hash"] == unit["text_hash"]) & ~unit["withdrawn"]]


def reliability(
    codings: pd.DataFrame, codebook: Codebook, ordinal: Collection[str], seed: int
) -> dict[str, Reliability]:
    """For each variable that some unit has two codings of. Rulings must be left out."""
    results = {}
    own = as_spelt_today(codings, codebook).query("is_valid")
    for name, variable in codebook.variables.items():
        rows = own[own["variable"] == name]
        uncodable = variable.are_uncodable(rows["label"])
        if name in ordinal:  # it has no place in the order
            rows, uncodable = rows[~uncodable], uncodable[:0]
        if rows["unit_id"].duplicated().any():
            by_coder = rows.pivot(index="unit_id", columns="coder", values="label").add_prefix(
                "by "
            )
            results[name] = krippendorff_alpha(
                # In the order of entry, so that the same labels under other ids resample alike.
                by_coder.loc[rows["unit_id"].unique()],
                level="ordinal" if name in ordinal else "nominal",
                categories=variable.measures + [UNCODABLE] * bool(uncodable.any()),
                seed=seed,
            )
    return results


def as_spelt_today(codings: pd.DataFrame, codebook: Codebook) -> pd.DataFrame:
    known = codings[codings["variable"].isin(list(codebook.variables))]
    labels = [
        codebook.variables[name].match_coder(label)
        for name, label in zip(known["variable"], known["label"], strict=True)
    ]
    today = pd.Series(labels, known.index, "str")
    return known.assign(label=today.fillna(known["label"]), is_valid=today.notna())


def _is_open(codings: pd.DataFrame) -> "pd.Series[bool]":
    items = codings.groupby(ITEM)
    is_open: pd.Series[bool] = items["label"].transform("nunique") > 1
    return is_open & ~items["settles"].transform("any")
