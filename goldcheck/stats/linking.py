"""Finds each gold unit's row in the coded corpus, and refuses a link that would be a guess."""

import unicodedata
from typing import Literal

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Ints, as_text

LinkBy = Literal["id", "text"]

_KEY_CHARACTERS_SHOWN = 60


def normalise_text(text: str) -> str:
    """The form in which two texts count as the same: NFC, with white space collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def link(coded: pd.DataFrame, gold: pd.DataFrame) -> tuple[Ints, LinkBy]:
    """Each gold row's position in `coded` (`MISSING` where it has none), and the column used."""
    link_by = _shared_column(coded, gold)
    coded_keys, gold_keys = _keys(coded, link_by), _keys(gold, link_by)
    _refuse_blank("gold", gold_keys, link_by)
    _refuse_repeats("gold", gold_keys, link_by)
    if link_by == "id":
        _refuse_blank("coded", coded_keys, link_by)
        _refuse_repeats("coded", coded_keys, link_by)

    audited = np.flatnonzero(coded_keys.isin(gold_keys))
    if len(gold) and not len(audited):
        raise InputError(
            f"No gold unit matches a coded unit by {link_by} (gold starts with "
            f"{_first(gold_keys)}, coded with {_first(coded_keys)}). "
            f"Check that the audit was drawn from this corpus, with the same {link_by}s."
        )
    audited_keys = coded_keys.iloc[audited]
    if len(repeated := audited_keys[audited_keys.duplicated()]):
        raise InputError(
            f"The audited text {_first(repeated)} occurs more than once in coded, so its model "
            "label is ambiguous. Supply an id column in both tables."
        )
    found = pd.Index(audited_keys).get_indexer(pd.Index(gold_keys))
    return np.where(found == MISSING, MISSING, audited[found]), link_by


def _shared_column(coded: pd.DataFrame, gold: pd.DataFrame) -> LinkBy:
    if "id" in coded and "id" in gold:
        return "id"
    if "text" in coded and "text" in gold:
        return "text"
    raise InputError(
        "coded and gold have no column to link by. Give both an 'id' column, "
        "or both a 'text' column."
    )


def _keys(frame: pd.DataFrame, link_by: LinkBy) -> pd.Series:
    keys = as_text(frame[link_by])
    if link_by == "text":
        return keys.map(normalise_text, na_action="ignore").astype("str")
    return keys


def _refuse_blank(table: str, keys: pd.Series, link_by: LinkBy) -> None:
    if len(blank := keys.index[keys.isna()]):
        raise InputError(
            f"{table} has no {link_by} at index {blank[0]} ({len(blank):,} missing in all). "
            f"Give every row its {link_by}."
        )


def _refuse_repeats(table: str, keys: pd.Series, link_by: LinkBy) -> None:
    if keys.nunique() == len(keys):
        return
    remedy = "Keep one row for each unit"
    if link_by == "text":
        remedy += ", or supply an id column in both tables if they are different units"
    raise InputError(f"{table} repeats the {link_by} {_first(keys[keys.duplicated()])}. {remedy}.")


def _first(keys: pd.Series) -> str:
    return repr(str(keys.iloc[0])[:_KEY_CHARACTERS_SHOWN]) if len(keys) else "no row"
