"""Finding the unit that each row of human labels is for."""

import pandas as pd

from goldcheck.auditing.label_files import GoldFile
from goldcheck.errors import InputError

NO_UNIT = 0


def link_rows(file: GoldFile, units: pd.DataFrame) -> "pd.Series[int]":
    """Each row's unit, or NO_UNIT."""
    if file.ids is None:
        return _link_by_text(file, file.text_hashes(), units)
    return _link_by_id(file, units)


def refuse_repeats(file: GoldFile, linked: "pd.Series[int]") -> None:
    if (repeated := linked.duplicated()).any():
        place = file.table.first_place(repeated)
        raise InputError(f"{place}: an earlier row labels the same unit. Keep one row for each.")


def long_labels(file: GoldFile, linked: "pd.Series[int]", hashes: pd.Series) -> pd.DataFrame:
    """A row for each label: unit_id, text_hash, variable and label."""
    wide = file.labels.loc[linked.index].assign(id=linked, text=hashes)  # reserved names
    labels = wide.melt(["id", "text"], var_name="variable", value_name="label")
    return labels.dropna(subset="label").rename(columns={"id": "unit_id", "text": "text_hash"})


def find_units(values: pd.Series, wanted: pd.Series) -> "pd.Series[int]":
    """The id of the unit that has each wanted value."""
    candidates = values[values.isin(wanted)]
    ids = pd.Series(candidates.index, pd.Index(candidates))
    return ids.reindex(wanted, fill_value=NO_UNIT).set_axis(wanted.index)


def _link_by_id(file: GoldFile, units: pd.DataFrame) -> "pd.Series[int]":
    assert file.ids is not None
    keys = units["key"][units["in_corpus"]]
    found = find_units(keys, file.ids)
    numbers = file.ids[(found == NO_UNIT) & file.ids.str.isdigit()]
    if numbers.empty:
        return found
    # A spreadsheet drops leading zeros. Where every id has one width, they can be put back.
    if keys.str.isdigit().all() and keys.str.len().nunique() == 1:
        return find_units(keys, file.ids.str.zfill(len(keys.iloc[0])))
    if (twins := numbers.str.lstrip("0").isin(keys.str.lstrip("0"))).any():
        raise InputError(
            f"{file.table.first_place(twins)}: this id is in the corpus only with other leading "
            "zeros, which spreadsheets drop. Save the ids as text in both files."
        )
    return found


def _link_by_text(
    file: GoldFile, hashes: "pd.Series[int]", units: pd.DataFrame
) -> "pd.Series[int]":
    if hashes.isna().any():
        place = file.table.first_place(hashes.isna())
        raise InputError(f"{place}: this label has no text to link it by. Add the text or an id.")
    hashes = hashes.astype("int64")
    same = units[units["in_corpus"] & ~units["withdrawn"] & units["text_hash"].isin(hashes)]
    # A copy that arrives after the audit does not unsettle a link that was already made.
    audited = same["split"].notna()
    found = same["text_hash"][audited | ~same["text_hash"].isin(same["text_hash"][audited])]
    if (ambiguous := hashes.isin(found[found.duplicated()])).any():
        raise InputError(
            f"{file.table.first_place(ambiguous)}: this text occurs more than once in the "
            "corpus. Supply an id column in both files, and name it in [corpus] id."
        )
    return find_units(found, hashes)
