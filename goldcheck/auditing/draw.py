"""`audit draw` and `audit cancel`: sample the corpus, record each unit's chance, write a sheet."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.auditing.blank_sheets import write_blind_sheet
from goldcheck.auditing.design import AuditDesign, leave_absent_behind, load_design, record_stratum
from goldcheck.auditing.inputs import Inputs, holding, ingesting
from goldcheck.auditing.sampling import Lottery, Selection, splits_by_lot
from goldcheck.auditing.summary import stratum_name
from goldcheck.corpus.progress import load_progress
from goldcheck.db import audits as audit_store
from goldcheck.db import ledger, runs
from goldcheck.db.units import load_units, set_splits, update_units
from goldcheck.errors import InputError
from goldcheck.stats.result import Block, Result, counted
from goldcheck.study.settings import Study

USUAL_SIZE = 300
FEWEST_TO_SET_RATE = 20  # the chance in a smaller stratum says little about the rate that is wanted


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
    with ingesting(study) as (connection, inputs):
        design = load_design(connection, study, inputs.units, inputs.gold_version_id)
        draw = _Draw(connection, inputs, design)
        is_top_up = n and not stratify and draw.uncovered["stratum"].notna().all()
        if len(draw.uncovered) and not is_top_up:
            draw.from_uncovered(n, stratify)
        elif stratify:
            raise InputError("Every unit is in a stratum already. `--n` alone draws more of each.")
        elif n:
            draw.top_up(n)
        table = pd.DataFrame(draw.counts, columns=["stratum", "units", "drawn", "test"])
        table = table.groupby("stratum", as_index=False).sum()
        n_frame, n_drawn, n_test = (int(table[name].sum()) for name in table.columns[1:])
        # With nothing new to draw, the sheet replaces one that was lost.
        wanted, name = design.awaited, "still-to-label"
        if draw.audit_id:
            wanted, name = draw.drawn, f"audit-{draw.audit_id}"
            ledger.append(
                connection, "audit_drawn", None, audit=draw.audit_id, frame=n_frame, n=n_drawn
            )
        wanted = wanted.union(design.reworded).union(
            design.sample.index[design.outdated.any(axis=1)]
        )
        sheet = write_blind_sheet(connection, study, inputs.units.loc[wanted], name, out)
    return AuditDraw(
        audit=draw.audit_id or None,
        n_frame=n_frame,
        n_drawn=n_drawn,
        n_test=n_test,
        n_on_sheet=len(wanted),
        n_split_by_hand=draw.n_split_by_hand,
        sheet=sheet,
        table=table,
    )


def cancel_audit(study: Study) -> dict[str, Any]:
    """Take back the last draw, with the splits that it gave."""
    with holding(study, create=False) as db, db.write() as connection:
        last = audit_store.standing_audits(connection)[-1:]
        if not last or last[0]["kind"] == "file":
            raise InputError("The last audit is not one that `audit draw` made, or there is none.")
        audit_id, frame = last[0]["id"], audit_store.load_frames(connection, drawn_only=True)
        drawn = frame.index[frame["drawn_in"] == audit_id]
        if drawn.isin(gate.which_are_coded(connection)["unit_id"]).any():
            raise InputError(f"Labels have been added for audit {audit_id}, so it stands.")
        audit_store.cancel_audit(connection, last[0])
        # A unit that a gold file has labelled since keeps its split, unless the draw forced it.
        units = load_units(connection).loc[drawn].query("not split_by_hand")
        forced = (units["split"] == "test") & (splits_by_lot(study, units["key"]) == "dev")
        freed = units.index[forced | ~units.index.isin(gate.ever_labelled(connection))]
        update_units(connection, pd.DataFrame({"split": None}, freed))
        ledger.append(connection, "audit_cancelled", None, audit=audit_id, n=len(drawn))
    return {"audit": audit_id, "n_drawn": len(drawn)}


class _Draw:
    """One audit, recorded stratum by stratum as it is drawn."""

    def __init__(self, connection: Connection, inputs: Inputs, design: AuditDesign) -> None:
        self._connection, self._study, self._design = connection, inputs.study, design
        self._ingest_id, units = inputs.ingest_id, inputs.units
        self._lottery = Lottery(self._study, rank=len(audit_store.standing_audits(connection)) + 1)
        self.audit_id, self.drawn = 0, units.index[:0]
        self.counts: list[tuple[str, int, int, int]] = []
        self._units = units = units[units["in_corpus"] & ~units["withdrawn"]].join(design.units)
        units["test"] = units["test"].eq(True)  # missing outside the frame
        # A stratum without a test unit speaks for nobody, so its units start afresh.
        can_gain = units["drawn_in"].isna() & ~units["split_by_hand"]
        self._tested = units["stratum"][units["test"]].unique()
        self._untested = (
            units["stratum"][can_gain & ~units["stratum"].isin(self._tested)].dropna().unique()
        )
        uncovered = units[units["stratum"].isna() | units["stratum"].isin(self._untested)]
        self.n_split_by_hand = int(uncovered["split_by_hand"].sum())
        self.uncovered = uncovered[~uncovered["split_by_hand"]]  # they have no fair chance

    def from_uncovered(self, n: int | None, variable: str | None) -> None:
        """Unless told a size or strata, it goes on with the last audit's strata and chances."""
        cohorts, sizes = self._design.cohorts, self._units["stratum"].value_counts()
        is_sizeable = (cohorts["stratum"].map(sizes) >= FEWEST_TO_SET_RATE) | (
            cohorts["variable"] != ""
        )
        cohorts = cohorts.assign(sizeable=is_sizeable).sort_values(["sizeable", "audit_id"])
        going = cohorts[cohorts["stratum"].isin(self._tested) & (n is None and variable is None)]
        if len(going) and going["variable"].iloc[-1] in self._study.codebook.variables:
            variable = going["variable"].iloc[-1]
        going = going[going["variable"] == (variable or "")].drop_duplicates("label", keep="last")
        earlier = {cohort["label"]: cohort for _, cohort in going.iterrows()}
        labels = self._model_labels(variable) if variable else ""
        frame = self.uncovered.assign(variable=variable or "", label=labels)
        self._begin("draw")
        for stratum in self._untested:
            leave_absent_behind(self._connection, self.audit_id, self._design.members(stratum))
        for label, units in frame.groupby("label"):
            stratum = None
            if label in earlier:
                selection = self._lottery.at_chance(units, earlier[label]["test_chance"])
                stratum = earlier[label]["stratum"] if selection.test_chance else None
            elif variable:
                size = n or (0 if earlier else USUAL_SIZE)
                selection = self._lottery.of_label(units, round(size * len(units) / len(frame)))
            else:
                selection = self._lottery.of_size(units, n or USUAL_SIZE)
            apart = self._have_other_odds(units, selection)
            units = self._take(units, selection)
            for part, recorded in (
                (units[apart], ()),
                (units[~apart], (selection.test_chance, stratum)),
            ):
                if len(part):
                    part = part.assign(cohort=audit_store.add_cohort(self._connection, part))
                    record_stratum(self._connection, self.audit_id, part, *recorded)

    def top_up(self, n: int) -> None:
        """About `n` more, from every stratum in proportion to its present units."""
        frame = self._units[self._units["stratum"].notna()]
        if frame["drawn_in"].notna().all():
            raise InputError("Every unit has been drawn already.")
        self._begin("top-up")
        for stratum, units in frame.groupby("stratum"):
            selection = self._lottery.of_size(units, round(n * len(units) / len(frame)))
            apart = self._have_other_odds(units, selection)
            is_biased = (
                apart.any() and units["split"].hasnans and self._study.gold.sample != "random"
            )
            if units["split_by_hand"].any() or is_biased:
                raise InputError(
                    "The gold file has fixed the split of units that no audit drew, by hand or "
                    "under another [gold] test_share or seed. They can no longer be drawn fairly, "
                    "so a top-up would be biased. If a setting has changed, restore it."
                )
            units = self._take(units, selection)
            if len(selection.splits):
                leave_absent_behind(self._connection, self.audit_id, self._design.members(stratum))
                audit_store.mark_drawn(
                    self._connection, units.loc[selection.splits.index], self.audit_id
                )
                chance = None if apart.any() else selection.test_chance
                record_stratum(self._connection, self.audit_id, units, chance)

    def _begin(self, kind: str) -> None:
        self.audit_id = audit_store.add_audit(self._connection, kind, self._ingest_id)

    def _have_other_odds(self, units: pd.DataFrame, selection: Selection) -> "pd.Series[bool]":
        """The undrawn units that already have a split, unless this draw would give the same."""
        fixed = units["split"].notna() & units["drawn_in"].isna()
        given = "test" if selection.all_test else splits_by_lot(self._study, units["key"][fixed])
        return fixed & bool((units["split"][fixed] != given).any())

    def _take(self, units: pd.DataFrame, selection: Selection) -> pd.DataFrame:
        """Store the splits, and return the stratum's units as they then stand."""
        units, drawn = set_splits(self._connection, units, selection.splits), selection.splits.index
        units.loc[drawn, "drawn_in"] = self.audit_id
        units.loc[drawn, "test"] = units["split"][drawn] == "test"
        name = stratum_name(units["variable"].iloc[0], units["label"].iloc[0])
        self.counts.append((name, len(units), len(drawn), int(units["test"][drawn].sum())))
        self.drawn = self.drawn.append(drawn)
        return units

    def _model_labels(self, variable: str) -> "pd.Series[str]":
        progress = None
        if history := runs.corpus_runs(self._connection):
            locked = runs.get_protocol(self._connection, history[-1]["protocol_id"])
            progress = load_progress(self._connection, locked, self.uncovered)
        if progress is None or variable not in progress.labels or progress.unfinished.any():
            raise InputError(
                f"Strata need the model's {variable} for every new unit. Finish `goldcheck run` "
                "first, or draw without strata, with `--n` alone."
            )
        return progress.labels[variable].astype("str").fillna("")
