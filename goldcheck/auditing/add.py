"""`audit add`: take filled sheets back, keep each coder's labels, and make a gold version."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import adjudication as coders
from goldcheck.auditing.blank_sheets import write_blind_sheet
from goldcheck.auditing.design import load_design
from goldcheck.auditing.filled_sheets import DISAGREEMENT, Sheet, read_sheets
from goldcheck.auditing.inputs import read_files
from goldcheck.auditing.label_files import GoldFile
from goldcheck.auditing.links import NO_UNIT, find_units, link_rows, long_labels, refuse_repeats
from goldcheck.auditing.versions import ingest_gold
from goldcheck.corpus.ingest import ingest_corpus
from goldcheck.db import audits as audit_store
from goldcheck.db import ledger
from goldcheck.db.access import holding
from goldcheck.errors import InputError
from goldcheck.stats import Reliability, Result
from goldcheck.stats.result import Block, counted
from goldcheck.study.settings import Study
from goldcheck.tables.writing import unguarded

ONE_HAND, FEWEST_TO_COMPARE = 0.95, 10  # two sheets this alike are probably one person's


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditReturn(Result):
    table: pd.DataFrame  # coder, labels, new, changed, blank_rows
    alpha: dict[str, Reliability]
    gold_version: int | None
    n_drawn: int
    n_gold: int
    n_unsettled: int
    n_unlabelled: int
    complete: bool
    disagreements: Path | None

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self.table]
        for name, alpha in self.alpha.items():
            blocks += [f"Agreement between coders on {name}", *alpha._blocks()]
        version = f" (version {self.gold_version})" if self.gold_version else ""
        blocks.append(f"{self.n_gold:,} of the {self.n_drawn:,} drawn units are gold{version}.")
        if self.n_unlabelled:
            blocks.append(
                "The audit is unfinished: a label is missing for "
                f"{counted(self.n_unlabelled, 'unit')}. Scores stay provisional until then."
            )
        if self.disagreements:
            blocks.append(
                f"The coders disagree on {counted(self.n_unsettled, 'unit')}, which are not gold "
                f"yet. Settle them in {self.disagreements}, and add that sheet."
            )
        return blocks


def add_sheets(
    study: Study, paths: Sequence[Path], coder: str | None, encoding: str | None
) -> AuditReturn:
    if not paths:
        raise InputError("Name at least one filled sheet.")
    sheets = [sheet for path in paths for sheet in read_sheets(study, path, coder, encoding)]
    files = read_files(study)
    with holding(study, create=False) as db, db.write() as connection:
        ingest_id, units = ingest_corpus(connection, study, files.corpus)
        table = _store(connection, study, sheets, units)
        version, units = ingest_gold(connection, study, files.gold, units, ingest_id)
        ledger.append(
            connection, "audit_added", None, n=int(table["labels"].sum()), version=version
        )
        design = load_design(connection, study, units, version)
        codings = coders.current(audit_store.load_codings(connection), units)
        disputes = _describe(coders.disagreements(codings, study.codebook))
        disputed = units.loc[disputes.index]
        to_settle = write_blind_sheet(
            connection, study, disputed, "disagreements", None, **{DISAGREEMENT: disputes}
        )
    return AuditReturn(
        table=table,
        alpha=coders.reliability(codings, study.codebook, study.gold.ordinal, study.seed),
        gold_version=version,
        n_drawn=len(design.sample),
        n_gold=len(design.sample) - len(design.awaited),
        n_unsettled=len(disputes),
        n_unlabelled=len(design.awaited.difference(disputes.index)),
        complete=design.awaited.empty,
        disagreements=to_settle,
    )


def _store(
    connection: Connection, study: Study, sheets: list[Sheet], units: pd.DataFrame
) -> pd.DataFrame:
    frames = audit_store.load_frames(connection, drawn_only=True)
    stored, added, summary = audit_store.load_codings(connection), [], []
    for sheet in sheets:
        linked = _link(sheet.rows, units.loc[frames.index.unique()])
        rows = long_labels(sheet.rows, linked, _wordings(sheet.rows, linked, frames))
        rows = rows.assign(coder=sheet.coder, settles=sheet.settles)
        if not sheet.is_named:
            _check_guessed_name(sheet, rows, coders.independent(stored, study.codebook))
        earlier = rows.merge(stored.rename(columns={"label": "earlier"}), how="left")["earlier"]
        differs = (earlier != rows["label"].to_numpy()).to_numpy()
        audit_store.add_codings(connection, rows[differs])
        added.append(rows)
        changed = int((differs & earlier.notna()).sum())
        counts = (len(rows), int(earlier.isna().sum()), changed, sheet.rows.n_unlabelled)
        summary.append((sheet.coder, *counts))
    everything = pd.concat(added).drop_duplicates()
    if (twice := everything.duplicated([*coders.ITEM, "coder", "settles"])).any():
        first = everything[twice].iloc[0]
        who, remedy = f"of {first['coder']!r}", "Add each coder's sheet on its own, with `--coder`."
        if first["settles"]:
            who, remedy = "of rulings", "Agree on one ruling for each unit."
        key = units["key"][first["unit_id"]]
        raise InputError(f"Two sheets {who} label the unit {key!r} differently. {remedy}")
    return pd.DataFrame(summary, columns=["coder", "labels", "new", "changed", "blank_rows"])


def _check_guessed_name(sheet: Sheet, rows: pd.DataFrame, stored: pd.DataFrame) -> None:
    """A coder's second copy is no second coder, and another's sheet must not replace theirs."""
    both = rows.merge(stored, on=coders.ITEM, suffixes=("", "_stored"))
    alike = (both["label"] == both["label_stored"]).groupby(both["coder_stored"])
    agreement = alike.mean()[alike.size() >= FEWEST_TO_COMPARE]
    known = (stored["coder"] == sheet.coder).any()
    for other, share in agreement.items():
        if share < ONE_HAND if other == sheet.coder else share >= ONE_HAND and not known:
            raise InputError(
                f"{sheet.rows.table.path}: {share:.0%} of its labels match those stored for the "
                f'coder {other!r}. Add it with --coder "{other}" if it is theirs, and else with '
                "--coder and another name."
            )


def _link(rows: GoldFile, drawn: pd.DataFrame) -> "pd.Series[int]":
    linked, hashes = link_rows(rows, drawn), rows.text_hashes()
    by_text = find_units(drawn["text_hash"].drop_duplicates(keep=False), hashes.fillna(0))
    if rows.ids is not None:  # a CSV sheet guards an id such as "-7x" with an apostrophe
        linked = linked.mask(linked == NO_UNIT, find_units(drawn["key"], unguarded(rows.ids)))
    linked = linked.mask(linked == NO_UNIT, by_text)  # a spreadsheet rounds long ids
    if (linked == NO_UNIT).any():
        raise InputError(
            f"{rows.table.first_place(linked == NO_UNIT)}: no audit of this study drew this unit. "
            "Labels for units that were chosen elsewhere belong in the [gold] file."
        )
    if (shifted := (by_text != NO_UNIT) & (by_text != linked)).any():
        raise InputError(
            f"{rows.table.first_place(shifted)}: this text belongs to another id. If one column "
            "was sorted alone, undo that before the labels are added."
        )
    refuse_repeats(rows, linked)
    return linked


def _wordings(rows: GoldFile, linked: "pd.Series[int]", frames: pd.DataFrame) -> "pd.Series[int]":
    """The wording of the last draw, unless the sheet shows that of an earlier one."""
    last = frames["text_hash"][~frames.index.duplicated(keep="last")][linked].set_axis(linked.index)
    shown = rows.text_hashes().fillna(0).astype("int64")
    return shown.where(shown.isin(frames["text_hash"]), last)


def _describe(codings: pd.DataFrame) -> "pd.Series[str]":
    """For each disputed unit, such as "topic: health (2), tax (1)". It names no coder."""
    votes = codings.groupby(["unit_id", "variable", "label"]).size().reset_index(name="n")
    votes["said"] = votes["label"] + " (" + votes["n"].astype("str") + ")"
    items = votes.groupby(["unit_id", "variable"])["said"].agg(", ".join).reset_index()
    lines = items["variable"] + ": " + items["said"].astype("str")
    return lines.groupby(items["unit_id"]).agg("; ".join).astype("str")
