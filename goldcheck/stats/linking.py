"""Finds the unit that each row of labels is for, and refuses a link that would be a guess."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING, Bools, Ints, as_text

LinkBy = Literal["id", "text"]


@dataclass(frozen=True)
class Keys:
    """What identifies a table's rows. Ids are distinct. Texts may be given as their hashes."""

    name: str
    ids: pd.Series | None
    texts: pd.Series | None  # missing where blank
    place: Callable[[int], str] = str  # names the row at a position, for messages

    def refuse(self, flagged: Bools | pd.Series, problem: str) -> None:
        if flagged.any():
            raise InputError(f"{self.place(int(flagged.argmax()))}: {problem}")


@dataclass(frozen=True)
class Link:
    """The arrays have an entry for each row of labels."""

    positions: Ints  # among the units, or `MISSING`
    by: LinkBy
    reworded: Bools  # its id is that of a unit with another text
    misplaced: Bools  # and its own text is that of another unit


def normalise_text(text: str) -> str:
    """The form in which two texts count as the same: NFC, with white space collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def link_rows(rows: Keys, units: Keys) -> Link:
    """By id where both have one, with the texts as a check. Otherwise by text."""
    if rows.ids is None or units.ids is None:
        positions = _link_by_text(rows, units)
        return Link(positions, "text", *np.zeros((2, len(positions)), np.bool_))
    positions = find(rows.ids, units.ids)
    reworded, misplaced = np.zeros((2, len(positions)), np.bool_)
    if rows.texts is not None and units.texts is not None:
        both = np.flatnonzero(positions != MISSING)
        shown = _comparable(rows.texts.iloc[both]).reset_index(drop=True)
        own = _comparable(units.texts.iloc[positions[both]]).reset_index(drop=True)
        reworded[both] = shown.notna() & own.notna() & (shown != own)
        if reworded.any():
            misplaced[both] = reworded[both] & shown.isin(_comparable(units.texts))
    return Link(positions, "id", reworded, misplaced)


def link_exactly(rows: Keys, units: Keys, remedy: str) -> Link:
    """For texts that cannot have been edited between the two tables."""
    found = link_rows(rows, units)
    rows.refuse(
        found.reworded,
        f"the texts differ from those of the same ids in {units.name} ({found.reworded.sum():,} of "
        f"{len(found.reworded):,} rows). If the ids are another tool's, link by text: {remedy}. "
        "If the texts were only shortened or garbled, remove their column.",
    )
    if len(found.positions) and (found.positions == MISSING).all():
        keys = (side.ids if found.by == "id" else side.texts for side in (rows, units))
        first = " and ".join(f"{k.iloc[0]!r:.60}" for k in keys if k is not None and len(k))
        raise InputError(
            f"No gold unit matches a unit of {units.name} by {found.by} (they start with {first}). "
            "Check that the audit was drawn from this corpus"
            + (f", or link by text: {remedy}." if found.by == "id" else ".")
        )
    return found


def texts_link_more(rows: Keys, units: Keys) -> bool:
    """Whether the texts find more rows than the ids do without contradicting them."""
    if rows.texts is None or units.texts is None:
        return False
    by_id = link_rows(rows, units)
    n_sound = int(((by_id.positions != MISSING) & ~by_id.reworded).sum())
    return (
        n_sound < len(rows.texts)
        and n_sound < _comparable(rows.texts).isin(_comparable(units.texts)).sum()
    )


def find(wanted: pd.Series, among: pd.Series) -> Ints:
    """The position of each wanted value, or `MISSING`. None of them may repeat in `among`."""
    candidates = np.flatnonzero(among.isin(wanted.dropna()))
    found = pd.Index(among.iloc[candidates]).get_indexer(pd.Index(wanted))
    return np.asarray(np.append(candidates, MISSING)[found])


def _link_by_text(rows: Keys, units: Keys) -> Ints:
    if rows.texts is None or units.texts is None:
        raise InputError(
            f"{rows.name} and {units.name} have no column to link by. Give both an id column, or "
            "both a text column."
        )
    wanted, texts = _comparable(rows.texts), _comparable(units.texts)
    remedy = "Supply an id column in both tables"
    rows.refuse(wanted.isna(), "this label has no text to link it by. Add the text or an id.")
    rows.refuse(
        wanted.duplicated(),
        f"{rows.name} repeats the text of an earlier row. {remedy} if they are different units, "
        "and else keep one row.",
    )
    audited = texts[texts.isin(wanted)]
    rows.refuse(
        wanted.isin(audited[audited.duplicated()]),
        f"this text occurs more than once in {units.name}. {remedy}.",
    )
    return find(wanted, texts)


def _comparable(texts: pd.Series) -> pd.Series:
    if pd.api.types.is_integer_dtype(texts):
        return texts
    # A CSV file may have an apostrophe before a text, so that no spreadsheet runs it as a formula.
    return as_text(texts).str.lstrip("'").map(normalise_text, na_action="ignore").astype("str")
