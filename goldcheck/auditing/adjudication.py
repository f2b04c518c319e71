"""From several coders' labels to gold: agreement, disputes and rulings."""

from collections.abc import Collection

import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats import Reliability, krippendorff_alpha
from goldcheck.study.codebook import Codebook

ITEM = ["unit_id", "variable", "text_hash"]


def settled_labels(codings: pd.DataFrame, codebook: Codebook, units: pd.DataFrame) -> pd.DataFrame:
    """The latest ruling, or else the label that every coder gave."""
    codings = as_spelt_today(codings, codebook)
    labels = codings[~_is_open(codings)].sort_values("settles", kind="stable")
    labels = labels.drop_duplicates(ITEM, keep="last")
    for name, unknown in current(labels, units).query("~is_valid").groupby("variable")["label"]:
        raise InputError(
            f"{len(unknown):,} stored gold labels, such as {unknown.iloc[0]!r}, are no longer "
            f"categories of {name}. Restore the codebook, or `audit add` the sheets relabelled."
        )
    return labels[[*ITEM, "label"]]


def disagreements(codings: pd.DataFrame, codebook: Codebook) -> pd.DataFrame:
    """The codings of every label that the coders differ on and nobody has settled."""
    codings = as_spelt_today(codings, codebook)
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
        if rows["unit_id"].duplicated().any():
            by_coder = rows.pivot(index="unit_id", columns="coder", values="label").add_prefix(
                "by "
            )
            results[name] = krippendorff_alpha(
                # In the order of entry, so that the same labels under other ids resample alike.
                by_coder.loc[rows["unit_id"].unique()],
                level="ordinal" if name in ordinal else "nominal",
                categories=variable.measures,
                seed=seed,
            )
    return results


def as_spelt_today(codings: pd.DataFrame, codebook: Codebook) -> pd.DataFrame:
    known = codings[codings["variable"].isin(list(codebook.variables))]
    labels = [
        codebook.variables[name].match(label)
        for name, label in zip(known["variable"], known["label"], strict=True)
    ]
    today = pd.Series(labels, known.index, "str")
    return known.assign(label=today.fillna(known["label"]), is_valid=today.notna())


def _is_open(codings: pd.DataFrame) -> "pd.Series[bool]":
    items = codings.groupby(ITEM)
    is_open: pd.Series[bool] = items["label"].transform("nunique") > 1
    return is_open & ~items["settles"].transform("any")
