"""Linking a gold file to the stored units, and storing it as a version."""

from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import gold as gold_store
from goldcheck.db import units as unit_store
from goldcheck.errors import InputError
from goldcheck.pipeline.ingest import ingest_outside_texts
from goldcheck.study.corpus import text_key
from goldcheck.study.gold import GoldFile
from goldcheck.study.hashing import draw
from goldcheck.study.settings import GoldSettings, Study

NO_UNIT = 0


def ingest_gold(
    connection: Connection,
    study: Study,
    settings: GoldSettings,
    file: GoldFile,
    units: pd.DataFrame,
    ingest_id: int,
) -> tuple[int, pd.DataFrame]:
    """Returns the gold version, and the units with their splits and any outside texts."""
    hashes = file.text_hashes()
    unit_ids = _link_by_text(file, hashes, units) if file.ids is None else _link_by_id(file, units)
    if settings.sample == "other" and file.texts is not None and study.model.provider != "column":
        # Its ids may be another collection's, so only the same wording makes it the same unit.
        stored = units["text_hash"].astype("Int64").reindex(unit_ids).set_axis(hashes.index)
        outside = _outside_texts(file, hashes[(stored != hashes).fillna(True)].dropna())
        units = ingest_outside_texts(connection, study, units, outside, ingest_id)
        unit_ids[outside.index] = _find(units["key"][~units["in_corpus"]], outside["key"])
    else:
        units = withdraw_outside_texts(connection, study, units, ingest_id)
    linked = unit_ids[unit_ids != NO_UNIT]
    _check_links(file, linked)
    units, n_kept = store_splits(connection, study, units, linked, file.splits)

    labels = file.labels.loc[linked.index].assign(id=linked, text=hashes)
    labels = labels.melt(["id", "text"], var_name="variable", value_name="label")
    labels = labels.dropna(subset="label").rename(columns={"id": "unit_id"})
    earlier = gold_store.wordings(connection).astype({"text_hash": "Int64"})
    labels = labels.merge(earlier, how="left")
    present = pd.Series(units["text_hash"].loc[labels["unit_id"]].to_numpy(), dtype="Int64")
    labels["text_hash"] = labels["text"].fillna(labels["text_hash"]).fillna(present)
    stale = labels["unit_id"][labels["text_hash"] != present].unique()
    if len(stale) == len(linked) > 0:
        raise InputError(
            f"{settings.path}: no text there is the corpus's text for the same id. "
            "Check the ids, or remove the text column if it was shortened."
        )
    current = units.loc[linked[~linked.isin(stale)]]
    splits = current["split"][~current["withdrawn"]]
    details: dict[str, Any] = {
        "link_by": "text" if file.ids is None else "id",
        "frame_ingest": _frame_ingest(connection, study, settings, linked, units, ingest_id),
        "n_dev": int((splits == "dev").sum()),
        "n_test": int((splits == "test").sum()),
        "n_stale": len(stale),
        "stale_ids": units["key"][stale[:20]].tolist(),
        "n_withdrawn": int(current["withdrawn"].sum()),
        "n_unmatched": len(unit_ids) - len(linked),
        "n_blank": {
            name: int(blank) + file.n_unlabelled for name, blank in file.labels.isna().sum().items()
        },
        "n_split_kept": n_kept,
    }
    return gold_store.store_version(connection, labels, details), units


def withdraw_outside_texts(
    connection: Connection, study: Study, units: pd.DataFrame, ingest_id: int
) -> pd.DataFrame:
    nothing = units[["key", "text_hash", "fields"]].iloc[:0].assign(text="")
    return ingest_outside_texts(connection, study, units, nothing, ingest_id)


def store_splits(
    connection: Connection,
    study: Study,
    units: pd.DataFrame,
    unit_ids: "pd.Series[int]",
    given: "pd.Series[str] | None" = None,
) -> tuple[pd.DataFrame, int]:
    """Give each unit its split, once. Also counts the given splits that came too late."""
    share = study.gold.test_share if study.gold else 0.7
    lots = np.array(draw(study.seed, "split", units["key"][unit_ids].tolist()))
    splits = pd.Series(np.where(lots < share, "test", "dev"), unit_ids.index, "str")
    before = units["split"][unit_ids].set_axis(unit_ids.index)
    n_kept = 0
    if given is not None:
        given = given[unit_ids.index]
        splits = given.fillna(splits)
        n_kept = int((given.notna() & before.notna() & (given != before)).sum())
    new = splits.set_axis(pd.Index(unit_ids))[before.isna().to_numpy()]
    unit_store.update_units(connection, new.to_frame("split"))
    return units.assign(split=units["split"].fillna(new)), n_kept


def _find(values: pd.Series, wanted: pd.Series) -> "pd.Series[int]":
    """The id of the unit that has each wanted value."""
    candidates = values[values.isin(wanted)]
    ids = pd.Series(candidates.index, pd.Index(candidates))
    return ids.reindex(wanted, fill_value=NO_UNIT).set_axis(wanted.index)


def _link_by_id(file: GoldFile, units: pd.DataFrame) -> "pd.Series[int]":
    assert file.ids is not None
    keys = units["key"][units["in_corpus"]]
    found = _find(keys, file.ids)
    numbers = file.ids[(found == NO_UNIT) & file.ids.str.isdigit()]
    if numbers.empty:
        return found
    # A spreadsheet drops leading zeros. Where every id has one width, they can be put back.
    if keys.str.isdigit().all() and keys.str.len().nunique() == 1:
        return _find(keys, file.ids.str.zfill(len(keys.iloc[0])))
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
    return _find(found, hashes)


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


def _check_links(file: GoldFile, linked: "pd.Series[int]") -> None:
    if linked.empty:
        by = "text" if file.ids is None else "id"
        problem = "has a label" if file.labels.empty else f"matches a unit of the corpus by {by}"
        raise InputError(
            f"{file.table.path}: no row {problem}. Check [gold] path, or remove [gold] for now."
        )
    if (repeated := linked.duplicated()).any():
        place = file.table.first_place(repeated)
        raise InputError(f"{place}: an earlier row labels the same unit. Keep one row for each.")


def _frame_ingest(
    connection: Connection,
    study: Study,
    settings: GoldSettings,
    linked: "pd.Series[int]",
    units: pd.DataFrame,
    ingest_id: int,
) -> int | None:
    """The last ingest whose units this sample could have drawn."""
    if settings.sample != "random":
        return None
    growth = [ingest for ingest in unit_store.list_ingests(connection) if ingest["n_new"]]
    newest = int(units["ingest_id"][linked].max())
    if (day := settings.drawn_from) is not None:
        # Units that came on the day itself were in the frame only if the sample shows it.
        known = [i["id"] for i in growth if (i["at"][:10], i["id"]) <= (day.isoformat(), newest)]
        # goldcheck may first have seen the corpus some time after the draw.
        frame: int = max(known, default=growth[0]["id"])
    else:
        frames = [v["details"]["frame_ingest"] for v in gold_store.list_versions(connection)]
        frame = next((f for f in reversed(frames) if f), growth[0]["id"] if len(growth) == 1 else 0)
    if newest > frame:
        arrivals = ", ".join(f"{i['n_new']:,} units on {i['at'][:10]}" for i in growth[-5:])
        problem = (
            f"it labels units that arrived after {day}"
            if day
            else "these labels appeared after the corpus grew, so their sampling frame is unknown"
        )
        raise InputError(
            f"{settings.path}: {problem}. Set [gold] drawn_from to the date of the corpus that "
            f"the whole sample was drawn from (it gained {arrivals})."
        )
    return frame
