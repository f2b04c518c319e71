"""The gold labels of today: those of the gold file, and those that the coders have settled."""

from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing.adjudication import settled_labels
from goldcheck.auditing.gold_frame import frame_gold_file
from goldcheck.auditing.label_files import GoldFile
from goldcheck.auditing.links import NO_UNIT, find_units, link_rows, long_labels, refuse_repeats
from goldcheck.corpus.ingest import ingest_outside_texts
from goldcheck.corpus.reading import text_key
from goldcheck.db import audits as audit_store
from goldcheck.db import gold as gold_store
from goldcheck.db import units as unit_store
from goldcheck.errors import InputError
from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study

NO_FILE = {
    "link_by": "id",
    "n_unmatched": 0,
    "n_blank": {},
    "n_split_kept": 0,
    "frame_assumed": None,
}


def ingest_gold(
    connection: Connection, study: Study, file: GoldFile | None, units: pd.DataFrame, ingest_id: int
) -> tuple[int | None, pd.DataFrame]:
    """Returns the gold version, and the units with their splits and any outside texts."""
    labels = settled_labels(audit_store.load_codings(connection), study.codebook, units)
    details: dict[str, Any] = NO_FILE
    if file:
        from_file, details, units = _ingest_file(connection, study, file, units, ingest_id)
        labels = pd.concat([labels, from_file], ignore_index=True)
    else:
        units = withdraw_outside_texts(connection, study, units, ingest_id)
    if labels.empty:
        return None, units
    # A label for the present wording comes first, and then the file's.
    labels = labels.assign(fresh=_is_fresh(labels, units)).sort_values("fresh", kind="stable")
    labels = labels.drop_duplicates(["unit_id", "variable"], keep="last")
    stale = np.unique(labels["unit_id"][~labels["fresh"]])
    current = units.loc[np.setdiff1d(labels["unit_id"], stale)]
    splits = current["split"][~current["withdrawn"]]
    details = details | {
        "n_dev": int((splits == "dev").sum()),
        "n_test": int((splits == "test").sum()),
        "n_stale": len(stale),
        "stale_ids": units["key"][stale[:20]].tolist(),
        "n_withdrawn": int(current["withdrawn"].sum()),
    }
    return gold_store.store_version(connection, labels, details), units


def _is_fresh(labels: pd.DataFrame, units: pd.DataFrame) -> "pd.Series[bool]":
    return labels["text_hash"] == units["text_hash"][labels["unit_id"]].to_numpy()


def _ingest_file(
    connection: Connection, study: Study, file: GoldFile, units: pd.DataFrame, ingest_id: int
) -> tuple[pd.DataFrame, dict[str, Any], pd.DataFrame]:
    settings, hashes, unit_ids = study.gold, file.text_hashes(), link_rows(file, units)
    link_by = "text" if file.ids is None else "id"
    if settings.sample == "other" and file.texts is not None and study.model.provider != "column":
        # Its ids may be another collection's, so only the same wording makes it the same unit.
        stored = units["text_hash"].astype("Int64").reindex(unit_ids).set_axis(hashes.index)
        outside = _outside_texts(file, hashes[(stored != hashes).fillna(True)].dropna())
        units = ingest_outside_texts(connection, study, units, outside, ingest_id)
        unit_ids[outside.index] = find_units(units["key"][~units["in_corpus"]], outside["key"])
    else:
        units = withdraw_outside_texts(connection, study, units, ingest_id)
    linked = unit_ids[unit_ids != NO_UNIT]
    if linked.empty:
        problem = (
            "has a label" if file.labels.empty else f"matches a unit of the corpus by {link_by}"
        )
        raise InputError(f"{settings.path}: no row {problem}. Check [gold] path, or remove it.")
    refuse_repeats(file, linked)
    units, n_kept = store_splits(
        connection, study, units, linked, file.splits, by_hand=settings.sample == "other"
    )
    labels = _with_wordings(connection, long_labels(file, linked, hashes), units)
    if not _is_fresh(labels, units).any():
        raise InputError(
            f"{settings.path}: no text there is the corpus's text for the same id. "
            "Check the ids, or remove the text column if it was shortened."
        )
    assumed = None
    if settings.sample == "random":
        assumed = frame_gold_file(connection, settings, pd.Index(linked), units)
    blank = file.labels.isna().sum() + file.n_unlabelled
    details = {
        "link_by": link_by,
        "n_unmatched": len(unit_ids) - len(linked),
        "n_blank": {name: int(count) for name, count in blank.items()},
        "n_split_kept": n_kept,
        "frame_assumed": assumed,
    }
    return labels, details, units


def _with_wordings(
    connection: Connection, labels: pd.DataFrame, units: pd.DataFrame
) -> pd.DataFrame:
    """Where the file shows no text, a label is for the wording at the time it first appeared."""
    earlier = gold_store.wordings(connection).astype({"text_hash": "Int64"})
    labels = labels.merge(earlier.rename(columns={"text_hash": "earlier"}), how="left")
    present = pd.Series(units["text_hash"].loc[labels["unit_id"]].to_numpy(), dtype="Int64")
    hashes = labels["text_hash"].fillna(labels.pop("earlier")).fillna(present)
    return labels.assign(text_hash=hashes.astype("int64"))


def withdraw_outside_texts(
    connection: Connection, study: Study, units: pd.DataFrame, ingest_id: int
) -> pd.DataFrame:
    nothing = units[["key", "text_hash", "fields"]].iloc[:0].assign(text="")
    return ingest_outside_texts(connection, study, units, nothing, ingest_id)


def splits_by_lot(study: Study, keys: "pd.Series[str]") -> "pd.Series[str]":
    lots = np.array(draw(study.seed, "split", keys.tolist()))
    return pd.Series(np.where(lots < study.gold.test_share, "test", "dev"), keys.index, "str")


def store_splits(
    connection: Connection,
    study: Study,
    units: pd.DataFrame,
    unit_ids: "pd.Series[int]",
    given: "pd.Series[str] | None" = None,
    *,
    by_hand: bool = False,
) -> tuple[pd.DataFrame, int]:
    """Give each unit its split, once. Also counts the given splits that came too late."""
    splits = splits_by_lot(study, units["key"][unit_ids]).set_axis(unit_ids.index)
    before = units["split"][unit_ids].set_axis(unit_ids.index)
    n_kept = 0
    if given is not None:
        given = given[unit_ids.index]
        splits = given.fillna(splits)
        n_kept = int((given.notna() & before.notna() & (given != before)).sum())
    chosen = by_hand and given is not None and given.notna()
    new = pd.DataFrame({"split": splits, "split_by_hand": chosen}).set_axis(pd.Index(unit_ids))
    new = new[before.isna().to_numpy()]
    unit_store.update_units(connection, new)
    flagged = units["split_by_hand"] | units.index.isin(new.index[new["split_by_hand"]])
    return units.assign(split=units["split"].fillna(new["split"]), split_by_hand=flagged), n_kept


def _outside_texts(file: GoldFile, hashes: "pd.Series[int]") -> pd.DataFrame:
    assert file.texts is not None
    names = hashes.map(text_key).astype("str") if file.ids is None else file.ids[hashes.index]
    if (repeated := names.duplicated()).any():
        place = file.table.first_place(repeated)
        raise InputError(f"{place}: an earlier row has the same text. Keep one row for each unit.")
    return pd.DataFrame(
        {
            "key": "gold:" + names,
            "text": file.texts[hashes.index].str.replace("\0", " "),
            "text_hash": hashes.astype("int64"),
            "fields": "{}",
        }
    )
