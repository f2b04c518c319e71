"""Bringing the stored gold labels in line with the study's gold file."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.auditing.design import NEARLY_ALL
from goldcheck.auditing.gold_frame import frame_gold_file
from goldcheck.auditing.label_files import LabelFile, check_ids
from goldcheck.auditing.sampling import splits_by_lot
from goldcheck.corpus.ingest import ingest_outside_texts
from goldcheck.corpus.reading import text_key
from goldcheck.db.units import set_splits, update_units
from goldcheck.errors import InputError
from goldcheck.stats.inputs import MISSING
from goldcheck.stats.linking import Keys, Link, find, link_rows
from goldcheck.study.settings import Study

NO_FILE = {
    "link_by": "id",
    "n_unmatched": 0,
    "n_blank": {},
    "n_split_kept": 0,
    "frame_assumed": None,
}


def ingest_gold(
    connection: Connection,
    study: Study,
    file: LabelFile | None,
    units: pd.DataFrame,
    ingest_id: int,
) -> tuple[int | None, pd.DataFrame]:
    """Returns the gold version, and the units with their splits and any outside texts."""
    if file is None:
        units = ingest_outside_texts(connection, study, units, None, ingest_id)
        return gate.store_gold(connection, study, units, None, NO_FILE), units
    settings, hashes = study.gold, file.text_hashes(units["text_hash"])
    link, units = _link(connection, study, file, hashes, units, ingest_id)
    is_linked = link.positions != MISSING
    if not is_linked.any():
        problem = f"matches a unit of the corpus by {link.by}" if len(hashes) else "has a label"
        raise InputError(f"{settings.path}: no row {problem}. Check [gold] path, or remove it.")
    linked = units.iloc[link.positions[is_linked]]
    given = pd.Series(
        None if file.splits is None else file.splits[is_linked].array, linked.index, "str"
    )
    n_kept = int((given.notna() & linked["split"].notna() & (given != linked["split"])).sum())
    splits = given.fillna(splits_by_lot(study, linked["key"]))
    # Splits that an earlier gold file fixed, if this one would give others.
    differs = linked["split"].notna() & (linked["split"] != splits)
    other_odds = units["split"].notna() & bool(differs.any() and linked["split"].hasnans)
    units = set_splits(
        connection, units, splits, by_hand=given.notna() & (settings.sample == "other")
    )
    labels = gate.with_wordings(connection, file.long_labels(link, units, hashes), units)
    is_fresh = labels["text_hash"] == units["text_hash"][labels["unit_id"]].to_numpy()
    if not is_fresh.any() or link.misplaced.sum() > is_linked.sum() / 2:
        raise InputError(
            f"{settings.path}: the texts differ from those of the same ids in the corpus. If the "
            "ids are another tool's, remove their column. If the texts were cut, remove theirs."
        )
    assumed = None
    if settings.sample == "random":
        by_hand = units.index[units["split_by_hand"]]
        if len(by_hand) and by_hand.isin(linked.index).mean() >= NEARLY_ALL:  # by this very file
            update_units(connection, pd.DataFrame({"split_by_hand": False}, by_hand))
            units = units.assign(split_by_hand=False)
        assumed = frame_gold_file(connection, study, linked.index, units.assign(apart=other_odds))
    blank = file.labels.isna().sum() + file.n_unlabelled
    details: dict[str, object] = {
        "link_by": link.by,
        "n_unmatched": int((~is_linked).sum()),
        "n_blank": {name: int(count) for name, count in blank.items()},
        "n_split_kept": n_kept,
        "frame_assumed": assumed,
    }
    if settings.sample == "random":
        n_units = int((units["ingest_id"] <= linked["ingest_id"].max()).sum())
        if file.unfinished:
            details["unfinished"] = file.unfinished
        if file.n_unlabelled:
            details["n_rows_skipped"] = file.n_skipped_rows(n_units)
            details["n_empty_rows"] = file.n_unlabelled
    return gate.store_gold(connection, study, units, labels, details), units


def _link(
    connection: Connection,
    study: Study,
    file: LabelFile,
    hashes: "pd.Series[int]",
    units: pd.DataFrame,
    ingest_id: int,
) -> tuple[Link, pd.DataFrame]:
    """The rows' positions among the units, which gain the file's texts from outside the corpus."""
    corpus = units[units["in_corpus"]]
    if file.ids is None:
        corpus = corpus[~corpus["withdrawn"] & corpus["text_hash"].isin(hashes.dropna())]
        # A copy that arrives after the audit does not unsettle a link that was already made.
        audited = corpus["split"].notna()
        corpus = corpus[audited | ~corpus["text_hash"].isin(corpus["text_hash"][audited])]
    rows = file.keys(corpus["key"], hashes)
    check_ids(rows, corpus["key"], "remove the id column")
    link = link_rows(rows, Keys("the corpus", corpus["key"], corpus["text_hash"]))
    positions = np.append(units.index.get_indexer(corpus.index), MISSING)[link.positions]
    if study.gold.sample != "other" or file.texts is None or study.model.provider == "column":
        units = ingest_outside_texts(connection, study, units, None, ingest_id)
        return replace(link, positions=positions), units
    # Its ids may be another collection's, so only the same wording makes it the same unit.
    is_outside = hashes.notna().to_numpy() & (link.reworded | (positions == MISSING))
    hashes = hashes[is_outside].astype("int64")
    names = hashes.map(text_key).astype("str") if file.ids is None else file.ids[is_outside]
    texts = file.texts[is_outside].str.replace("\0", " ")
    outside = pd.DataFrame({"key": "gold:" + names, "text": texts, "text_hash": hashes})
    units = ingest_outside_texts(connection, study, units, outside.assign(fields="{}"), ingest_id)
    positions[is_outside] = find(outside["key"], units["key"].mask(units["in_corpus"]))
    return replace(link, positions=positions, misplaced=link.misplaced & False), units
