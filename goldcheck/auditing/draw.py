"""`audit draw`: sample what no audit covers yet, and write a blind sheet."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import sampling
from goldcheck.auditing.blank_sheets import write_blind_sheet
from goldcheck.auditing.design import POOL, AuditDesign, load_design
from goldcheck.auditing.inputs import Inputs, read_files, store_inputs
from goldcheck.auditing.versions import store_splits
from goldcheck.corpus.progress import load_progress
from goldcheck.db import audits as audit_store
from goldcheck.db import ledger, runs
from goldcheck.db.access import holding
from goldcheck.errors import InputError
from goldcheck.stats import Result
from goldcheck.stats.result import Block, counted
from goldcheck.study.settings import Study

USUAL_SIZE = 300


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditDraw(Result):
    audit: int | None  # None if there was nothing new to draw
    n_frame: int
    n_drawn: int
    n_test: int
    n_on_sheet: int
    n_split_by_hand: int
    sheet: Path | None
    table: pd.DataFrame  # stratum, units, drawn, test

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = ["Every unit has had its chance to be drawn. `--n` draws more."]
        if self.audit:
            blocks = [
                f"Audit {self.audit} drew {self.n_drawn:,} of {counted(self.n_frame, 'unit')}: "
                f"{self.n_test:,} for the test split and {self.n_drawn - self.n_test:,} for dev."
            ]
        if self.n_split_by_hand:
            units = counted(self.n_split_by_hand, "unit")
            blocks.append(f"No audit can draw the {units} whose split the gold file has set.")
        if len(self.table) > 1:
            blocks.append(self.table)
        if self.sheet:
            blocks.append(
                f"{self.sheet} holds {counted(self.n_on_sheet, 'unit')} to label. Give each coder "
                "a copy, and take them back with `goldcheck audit add`."
            )
        return blocks


def draw_audit(study: Study, n: int | None, stratify: str | None, out: Path | None) -> AuditDraw:
    if n is not None and n < 1:
        raise InputError("--n must be at least 1.")
    if stratify is not None and stratify not in study.codebook.variables:
        names = ", ".join(study.codebook.variables)
        raise InputError(f"There is no variable {stratify!r} to stratify by. Use one of {names}.")
    files = read_files(study)
    with holding(study, create=True) as db, db.write() as connection:
        inputs = store_inputs(connection, study, files)
        units = inputs.units
        design = load_design(connection, study, units, inputs.gold_version_id)
        is_new = units["in_corpus"] & ~units["withdrawn"] & ~units.index.isin(design.framed.index)
        n_by_hand = int((is_new & units["split_by_hand"]).sum())
        is_new &= ~units["split_by_hand"]  # their chance to be test units is not the others'
        audit_id, frame = None, units.iloc[:0].assign(stratum="", drawn=False, given=None)
        if is_new.any():
            audit_id, frame = _draw_new(connection, study, inputs, design, is_new, n, stratify)
        elif stratify:
            raise InputError("Every unit is in a stratum already. `--n` alone draws more of each.")
        elif n:
            audit_id, frame = _top_up(connection, study, inputs, design, n)
        drawn = frame.index[frame["drawn"]]
        units, _ = store_splits(
            connection, study, units, drawn.to_series(), frame["given"].astype("str")
        )
        frame = frame.assign(test=frame["drawn"] & (units["split"][frame.index] == "test"))
        counts = {"frame": len(frame), "n": len(drawn)}
        if audit_id:
            ledger.append(connection, "audit_drawn", None, audit=audit_id, **counts)
        # With nothing new to draw, this replaces a sheet that was lost.
        wanted = drawn if audit_id else design.awaited
        name = f"audit-{audit_id}" if audit_id else "still-to-label"
        sheet = write_blind_sheet(connection, study, units.loc[wanted], name, out)
    table = frame.groupby("stratum").agg(
        units=("drawn", "size"), drawn=("drawn", "sum"), test=("test", "sum")
    )
    return AuditDraw(
        audit=audit_id,
        n_frame=len(frame),
        n_drawn=len(drawn),
        n_test=int(frame["test"].sum()),
        n_on_sheet=len(wanted),
        n_split_by_hand=n_by_hand,
        sheet=sheet,
        table=table.reset_index(),
    )


def _draw_new(
    connection: Connection,
    study: Study,
    inputs: Inputs,
    design: AuditDesign,
    is_new: "pd.Series[bool]",
    n: int | None,
    stratify: str | None,
) -> tuple[int, pd.DataFrame]:
    """Unless told a size or strata, it goes on as the last audit did, so that the two pool."""
    rates: dict[str, float] = {}
    if n is None and stratify is None and len(design.strata):
        last = design.strata["label"].iloc[-1]
        stratify = next((v for v in study.codebook.variables if last.startswith(f"{v}=")), None)
        used = design.strata[design.strata["test_rate"] > 0]
        rates = dict(zip(used["label"], used["test_rate"], strict=True))  # the latest of each
    frame = inputs.units[is_new].assign(stratum="", drawn=False, given=None)
    if stratify:
        frame["stratum"] = _model_labels(connection, frame, stratify)
    size = n or (0 if rates else USUAL_SIZE)
    audit_id = audit_store.add_audit(connection, "draw", inputs.ingest_id, stratify=stratify)
    for label, members in frame.groupby("stratum"):
        if label in rates:
            sample = sampling.at_rate(study, members, rates[str(label)])
        else:
            its_part = round(size * len(members) / len(frame)) if stratify else n or USUAL_SIZE
            fewest = sampling.TEST_UNITS_PER_LABEL if stratify else 0
            sample = sampling.of_size(study, members, its_part, fewest)
        frame.loc[sample.drawn, "drawn"] = True
        frame.loc[sample.drawn, "given"] = "test" if sample.test_rate >= 1 else None
        stratum = frame.loc[members.index]
        audit_store.add_stratum(connection, audit_id, str(label), sample.test_rate, stratum)
    return audit_id, frame


def _top_up(
    connection: Connection, study: Study, inputs: Inputs, design: AuditDesign, n: int
) -> tuple[int, pd.DataFrame]:
    """About `n` more, from every stratum in proportion to its size."""
    frame = design.framed.join(design.strata[POOL], on="stratum_id")
    frame = frame.join(inputs.units[["key", "split", "split_by_hand"]])
    frame = frame.assign(stratum=frame["label"], drawn=False, given=None)
    if frame["drawn_in"].notna().all():
        raise InputError("Every unit has been drawn already.")
    if by_hand := int(frame["split_by_hand"][frame["drawn_in"].isna()].sum()):
        raise InputError(
            f"Since the last draw, the gold file has set the split of {counted(by_hand, 'unit')}. "
            "They can no longer be drawn fairly, so more units from this corpus would be biased."
        )
    before = design.strata["test_rate"].reset_index().to_numpy(object).tolist()
    audit_id = audit_store.add_audit(connection, "top-up", inputs.ingest_id, rates_before=before)
    for (label, rate), pool in frame.groupby(POOL):
        undrawn = pool[pool["drawn_in"].isna()]
        if len(undrawn):
            drawn = sampling.of_size(study, undrawn, round(n * len(pool) / len(frame))).drawn
            frame.loc[drawn, "drawn"] = True
            audit_store.mark_drawn(connection, pool.loc[drawn], audit_id)
            same = (design.strata["label"] == label) & (design.strata["test_rate"] == rate)
            more = study.gold.test_share * len(drawn) / len(pool)
            audit_store.raise_rate(connection, design.strata.index[same], more)
    return audit_id, frame


def _model_labels(connection: Connection, units: pd.DataFrame, variable: str) -> "pd.Series[str]":
    progress = None
    if history := runs.corpus_runs(connection):
        locked = runs.get_protocol(connection, history[-1]["protocol_id"])
        progress = load_progress(connection, locked, units)
    if progress is None or variable not in progress.labels or progress.unfinished.any():
        raise InputError(
            f"Strata need the model's {variable} for every new unit. Finish `goldcheck run` "
            "first, or draw without strata, with `--n` alone."
        )
    return f"{variable}=" + progress.labels[variable].astype("str").fillna("")
