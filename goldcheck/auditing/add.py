"""`audit add`: take filled sheets back, keep each coder's labels, and make a gold version."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.auditing.adjudication import ITEM
from goldcheck.auditing.blank_sheets import write_blind_sheet
from goldcheck.auditing.design import by_variable, load_design
from goldcheck.auditing.filled_sheets import Sheet, read_sheets
from goldcheck.auditing.inputs import ingesting
from goldcheck.auditing.label_files import MARK, LabelFile, check_ids
from goldcheck.auditing.offers import mark_of, with_codebooks
from goldcheck.auditing.skips import skipped_cells
from goldcheck.db import audits as audit_store
from goldcheck.errors import InputError
from goldcheck.stats import Reliability, Result
from goldcheck.stats.inputs import MISSING
from goldcheck.stats.linking import Keys, find, link_rows
from goldcheck.stats.result import Block, counted
from goldcheck.study.settings import Study

SAME_CODER, FEWEST_TO_COMPARE = 0.95, 10  # two sheets this alike are probably one person's


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditReturn(Result):
    table: pd.DataFrame  # coder, labels, new, changed, blank_rows
    alpha: dict[str, Reliability]
    gold_version: int | None
    n_drawn: int
    n_gold: int
    n_unsettled: int
    n_unlabelled: int
    n_skipped: dict[str, int]  # by variable
    n_outdated: dict[str, int]
    codebook_mark: str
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
                f"{counted(self.n_unlabelled, 'unit')}. Scores stay provisional until then. "
                "`goldcheck audit draw` writes their sheet again, with today's wording."
            )
        blocks += [
            f"{name} is blank in {counted(n, 'row')} among labelled ones. Unless another coder has "
            "them, that can bias the shares: where no category fits, write `uncodable`."
            for name, n in self.n_skipped.items()
        ]
        blocks += [
            f"{name} was labelled in {counted(n, 'row')} before its categories changed. Those "
            "labels are kept and not used. If the coders had today's categories, add the sheet "
            f"again with a column `{MARK}` that holds {self.codebook_mark}."
            for name, n in self.n_outdated.items()
        ]
        if self.disagreements:
            blocks.append(
                f"The coders disagree on {counted(self.n_unsettled, 'unit')}. Settle that in "
                f"{self.disagreements}, and add that sheet. Until then, one coder's label counts."
            )
        return blocks


def add_sheets(
    study: Study, paths: Sequence[Path], coder: str | None, encoding: str | None
) -> AuditReturn:
    if not paths:
        raise InputError("Name at least one filled sheet.")
    sheets = [sheet for path in paths for sheet in read_sheets(study, path, coder, encoding)]
    counts: list[tuple[str, int, int, int, int]] = []
    store = partial(_store, study, sheets, counts)
    with ingesting(study, create=False, before_gold=store) as (connection, inputs):
        version, units = inputs.gold_version_id, inputs.units
        table = pd.DataFrame(counts, columns=["coder", "labels", "new", "changed", "blank_rows"])
        n_labels = int(table["labels"].sum())
        disputes = _describe(
            gate.disputes_after_adding(connection, study, units, n_labels, version)
        )
        to_settle = write_blind_sheet(
            connection, study, units.loc[disputes.index], "disagreements", None, disputes
        )
        design = load_design(connection, study, units, version)
        awaited = design.awaited.union(design.reworded)
        alpha = gate.describe_coders(connection, study, units).alpha
        unfinished = (
            gate.describe_version(connection, version).get("unfinished", ()) if version else ()
        )
    return AuditReturn(
        table=table,
        alpha=alpha,
        gold_version=version,
        n_drawn=len(design.sample.index.union(awaited)),
        n_gold=len(design.sample.index.difference(awaited).difference(disputes.index)),
        n_unsettled=len(disputes),
        n_unlabelled=len(awaited),
        n_skipped=by_variable(skipped_cells(study, design, units, unfinished)),
        n_outdated=by_variable(design.outdated),
        codebook_mark=mark_of(study.codebook),
        complete=awaited.empty and disputes.empty,
        disagreements=to_settle,
    )


def _store(
    study: Study,
    sheets: list[Sheet],
    counts: list[Any],
    connection: Connection,
    units: pd.DataFrame,
) -> None:
    """Adds a row to `counts` for each sheet."""
    drawn = audit_store.load_frames(connection, drawn_only=True)["text_hash"]
    given = audit_store.load_sheet_rows(connection)
    given = pd.concat([drawn.reset_index()[~drawn.index.isin(given["unit_id"])], given])
    codings = [
        with_codebooks(
            connection, study.codebook, _link(sheet.rows, units.loc[drawn.index.unique()], given)
        ).assign(coder=sheet.coder, settles=sheet.settles)
        for sheet in sheets
    ]
    everything = pd.concat(codings).drop_duplicates()
    if (twice := everything.duplicated([*ITEM, "coder", "settles", "codebook_id"])).any():
        first = everything[twice].iloc[0]
        who, remedy = f"of {first['coder']!r}", "Add each coder's sheet on its own, with `--coder`."
        if first["settles"]:
            who, remedy = "of rulings", "Agree on one ruling for each unit."
        key = units["key"][first["unit_id"]]
        raise InputError(f"Two sheets {who} label the unit {key!r} differently. {remedy}")
    for sheet, rows in zip(sheets, codings, strict=True):
        if not sheet.is_named:
            _check_guessed_name(sheet, gate.likeness_to_coders(connection, study, rows))
    counts += [
        (sheet.coder, len(rows), *gate.store_codings(connection, rows), sheet.rows.n_unlabelled)
        for sheet, rows in zip(sheets, codings, strict=True)
    ]


def _check_guessed_name(sheet: Sheet, likeness: pd.DataFrame) -> None:
    """A coder's second copy is no second coder, and another's sheet must not replace theirs."""
    is_new = sheet.coder not in likeness.index
    for other, share in likeness["mean"][likeness["size"] >= FEWEST_TO_COMPARE].items():
        if share < SAME_CODER if other == sheet.coder else share >= SAME_CODER and is_new:
            raise InputError(
                f"{sheet.rows.table.path}: {share:.0%} of its labels match those stored for the "
                f'coder {other!r}. Add it with --coder "{other}" if it is theirs, and else with '
                "--coder and another name."
            )


def _link(file: LabelFile, drawn: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """The sheet's labels in long form. `given` has the wordings that coders got, oldest first."""
    hashes = file.text_hashes(given["text_hash"])
    rows, unique = file.keys(drawn["key"], hashes), drawn.drop_duplicates("text_hash", keep=False)
    if rows.ids is not None:  # where a spreadsheet has spoilt an id, the text gives it back
        by_text = hashes.map(unique.set_index("text_hash")["key"]).fillna(rows.ids)
        rows = replace(rows, ids=rows.ids.mask(find(rows.ids, drawn["key"]) == MISSING, by_text))
    check_ids(rows, drawn["key"], "remove the id column")
    link = link_rows(rows, Keys("the audit", drawn["key"], drawn["text_hash"]))
    rows.refuse(
        link.positions == MISSING,
        "no audit of this study drew this unit. Labels for units that were chosen elsewhere belong "
        "in the [gold] file.",
    )
    rows.refuse(
        link.misplaced & hashes.isin(unique["text_hash"]),
        "this text belongs to another id. If one column was sorted alone, undo that before the "
        "labels are added.",
    )
    # A text that is missing or garbled stands for the wording that the coders were given.
    linked = drawn.iloc[link.positions]
    wordings = given.groupby("unit_id")["text_hash"].agg(["last", "nunique"]).loc[linked.index]
    wordings = wordings.set_axis(hashes.index)
    is_known = hashes.isin(given["text_hash"]) | hashes.isin(linked["text_hash"])
    rows.refuse(
        ~is_known & (wordings["nunique"] > 1),
        "this text has been edited between two sheets, and the row does not show which wording "
        "was labelled. Put the sheet's own text back.",
    )
    return file.long_labels(link, drawn, hashes.where(is_known, wordings["last"]).astype("int64"))


def _describe(codings: pd.DataFrame) -> "pd.Series[str]":
    """For each disputed unit, such as "topic: health (2), tax (1)". It names no coder."""
    votes = codings.groupby(["unit_id", "variable", "label"]).size().reset_index(name="n")
    votes["said"] = votes["label"] + " (" + votes["n"].astype("str") + ")"
    items = votes.groupby(["unit_id", "variable"])["said"].agg(", ".join).reset_index()
    lines = items["variable"] + ": " + items["said"].astype("str")
    return lines.groupby(items["unit_id"]).agg("; ".join).astype("str")
