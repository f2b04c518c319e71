"""The one way to the stored human labels.

A function here that returns a test unit's label has written that to the ledger first. The others
take labels in, or return dev labels, counts, or which units are labelled.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import adjudication
from goldcheck.auditing.adjudication import ITEM
from goldcheck.auditing.offers import are_outdated, with_codebooks
from goldcheck.db import ledger, sealed
from goldcheck.db.database import Database, Row
from goldcheck.stats import Reliability
from goldcheck.study.codebook import Codebook
from goldcheck.study.hashing import fingerprint
from goldcheck.study.settings import Study

STALE_IDS_LISTED = 20


@dataclass(frozen=True)
class CoderSummary:
    n_coders: int
    unsettled: pd.Index  # the units on which they disagree
    alpha: dict[str, Reliability]


def look_at_test_labels(
    db: Database,
    codebook: Codebook,
    version_id: int,
    run_id: int,
    units: pd.DataFrame,
    purpose: str,
    **subject: object,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The gold labels of both splits, and the coders' own labels, for these units."""
    with db.write() as connection:  # committed first, so that a crash cannot hide the look
        gold = sealed.get_version(connection, version_id)["hash"]
        ledger.record_look(connection, run_id, purpose, gold=gold, **subject)
    with db.read() as connection:
        labels = sealed.load_labels(connection, version_id, "dev", "test")
        return labels[labels.index.isin(units.index)], _codings(connection, codebook, units).query(
            "~settles"
        )


def disputes_after_adding(
    connection: Connection, study: Study, units: pd.DataFrame, n: int, version_id: int | None
) -> pd.DataFrame:
    """Records that `n` labels came in, and returns those that still need a ruling."""
    ledger.append(connection, "audit_added", None, n=n, version=version_id)
    return adjudication.disagreements(_codings(connection, study.codebook, units))


def dev_labels(connection: Connection, codebook: Codebook, version_id: int | None) -> pd.DataFrame:
    return codebook.codable(sealed.load_labels(connection, version_id, "dev")).dropna(how="all")


def which_are_labelled(
    connection: Connection, version_id: int | None, *, outdated: bool = False
) -> pd.DataFrame:
    """A column of booleans for each variable, indexed by unit."""
    return sealed.load_labels(connection, version_id, "dev", "test", outdated=outdated).notna()


def which_are_coded(connection: Connection) -> pd.DataFrame:
    """Who has labelled which wording of which unit, for which variable."""
    return sealed.load_codings(connection).drop(columns="label")


def ever_labelled(connection: Connection) -> "pd.Series[int]":
    return sealed.label_history(connection)["unit_id"]


def describe_version(connection: Connection, version_id: int) -> Row:
    version = sealed.get_version(connection, version_id)
    return {"version": version_id, "hash": version["hash"], **version["details"]}


def describe_coders(connection: Connection, study: Study, units: pd.DataFrame) -> CoderSummary:
    codings = _codings(connection, study.codebook, units)
    own = codings[~codings["settles"]]
    return CoderSummary(
        int(own["coder"].nunique()),
        pd.Index(adjudication.disagreements(codings)["unit_id"].unique()),
        adjudication.reliability(own, study.codebook, study.gold.ordinal, study.seed),
    )


def likeness_to_coders(connection: Connection, study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """For each stored coder: the `size` of their overlap with these codings, and `mean` match."""
    stored = adjudication.as_spelt_today(sealed.load_codings(connection), study.codebook)
    stored = stored.query("is_valid and not settles")
    both = stored.merge(rows, on=[*ITEM, "codebook_id"], suffixes=("", "_new"))
    alike = (both["label"] == both["label_new"]).groupby(both["coder"]).agg(["size", "mean"])
    return alike.reindex(stored["coder"].unique(), fill_value=0)


def store_codings(connection: Connection, rows: pd.DataFrame) -> tuple[int, int]:
    """Returns how many are new, and how many change a coder's earlier label."""
    stored = sealed.load_codings(connection).rename(columns={"label": "earlier"})
    earlier = rows.merge(stored, how="left")["earlier"]
    differs = earlier != rows["label"].to_numpy()
    sealed.add_codings(connection, rows[differs.to_numpy()])
    return int(earlier.isna().sum()), int((differs & earlier.notna()).sum())


def with_wordings(
    connection: Connection, labels: pd.DataFrame, units: pd.DataFrame
) -> pd.DataFrame:
    """Where a file shows no text, a label is for the wording at the time it first appeared."""
    earlier = sealed.label_history(connection).astype({"text_hash": "Int64"})
    labels = labels.merge(earlier.rename(columns={"text_hash": "earlier"}), how="left")
    present = pd.Series(units["text_hash"].loc[labels["unit_id"]].to_numpy(), dtype="Int64")
    hashes = labels["text_hash"].fillna(labels.pop("earlier")).fillna(present)
    return labels.assign(text_hash=hashes.astype("int64"))


def store_gold(
    connection: Connection,
    study: Study,
    units: pd.DataFrame,
    from_file: pd.DataFrame | None,
    details: Row,
) -> int | None:
    """The version that holds the file's labels and the coders'. New if they are."""
    codings = _standing(connection, study.codebook)
    parts = [
        codings[codings["outdated"]],
        adjudication.gold_of(codings[~codings["outdated"]], units, study.seed),
    ]
    if from_file is not None:
        from_file = with_codebooks(connection, study.codebook, from_file)
        parts.append(_as_of_today(connection, study.codebook, from_file))
    labels = pd.concat(parts, ignore_index=True)
    if labels.empty:
        return None
    # A label for the present wording comes first, then one for today's categories, then the file's.
    labels["fresh"] = labels["text_hash"] == units["text_hash"][labels["unit_id"]].to_numpy()
    labels = labels.sort_values(["fresh", "outdated"], ascending=[True, False], kind="stable")
    labels = labels.drop_duplicates(["unit_id", "variable"], keep="last")
    stale = np.unique(labels["unit_id"][~labels["fresh"]])
    current = units.loc[np.setdiff1d(labels["unit_id"], stale)]
    splits = current["split"][~current["withdrawn"]]
    details = details | {
        "n_dev": int((splits == "dev").sum()),
        "n_test": int((splits == "test").sum()),
        "n_stale": len(stale),
        "stale_ids": units["key"][stale[:STALE_IDS_LISTED]].tolist(),
        "n_withdrawn": int(current["withdrawn"].sum()),
    }
    labels = labels[[*sealed.LABEL, "outdated"]].sort_values(["unit_id", "variable"])
    content = labels if labels["outdated"].any() else labels[list(sealed.LABEL)]
    gold, latest = fingerprint(content.to_numpy().tolist()), sealed.get_version(connection)
    if (latest.get("hash"), latest.get("details")) == (gold, details):
        return int(latest["id"])
    version_id = sealed.add_version(connection, labels, hash=gold, details=details)
    n_units = labels["unit_id"].nunique()
    ledger.append(connection, "gold_stored", None, version=version_id, gold=gold, units=n_units)
    return version_id


def _as_of_today(connection: Connection, codebook: Codebook, labels: pd.DataFrame) -> pd.DataFrame:
    labels = adjudication.as_spelt_today(labels, codebook)
    return labels.assign(outdated=are_outdated(connection, codebook, labels))


def _standing(connection: Connection, codebook: Codebook) -> pd.DataFrame:
    """Each coder's latest label for each wording, of those for today's categories if any are."""
    codings = _as_of_today(connection, codebook, sealed.load_codings(connection))
    codings = codings.sort_values("outdated", ascending=False, kind="stable")
    return codings.drop_duplicates([*ITEM, "coder", "settles"], keep="last")


def _codings(connection: Connection, codebook: Codebook, units: pd.DataFrame) -> pd.DataFrame:
    codings = _standing(connection, codebook)
    usable = codings["unit_id"].isin(units.index) & ~codings["outdated"]
    return adjudication.current(codings[usable], units)
