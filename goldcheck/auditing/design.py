"""The recorded sampling design, as it applies to today's corpus.

A cohort is a set of units with the same history: one audit took them into its frame, and every
later one treated them alike. Each audit records the stratum and the chance of the cohorts that it
touches. Cohorts are pooled because they were recorded in one stratum, and for no other reason.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from sqlalchemy import Connection

from goldcheck.auditing import gate
from goldcheck.db import audits as audit_store
from goldcheck.study.settings import Study

NEARLY_ALL = 0.95  # of a sheet, for it to count as returned


@dataclass(frozen=True)
class AuditDesign:
    history: pd.DataFrame  # the recorded chances, oldest first
    # By unit, withdrawn ones too: cohort, audit_id, drawn_in, present, covered and test.
    frame: pd.DataFrame
    labelled: pd.DataFrame  # by covered, drawn unit: whether it has a gold label, by variable
    outdated: pd.DataFrame  # likewise: whether it has one for other categories only
    reworded: pd.Index  # the drawn units that an edit has left without a label

    @cached_property
    def cohorts(self) -> pd.DataFrame:
        """Each one's latest stratum and chance, with the audit that first framed it."""
        first = self.history.drop_duplicates("cohort").set_index("cohort")
        latest = self.history.drop_duplicates("cohort", keep="last").set_index("cohort")
        return latest.assign(audit_id=first["audit_id"], kind=first["kind"])

    @cached_property
    def units(self) -> pd.DataFrame:
        """The frame, with each unit's `stratum`, `variable`, `label` and `test_chance`."""
        return self.frame.join(self.cohorts.drop(columns=["audit_id", "kind"]), on="cohort")

    def members(self, stratum: Hashable) -> pd.DataFrame:
        return self.units[self.units["stratum"] == stratum]

    @cached_property
    def sample(self) -> pd.DataFrame:
        return self.frame.loc[self.labelled.index]

    @property
    def awaited(self) -> pd.Index:
        """The drawn units that still lack a label."""
        return self.labelled.index[~self.labelled.all(axis="columns")]

    def strata_of(self, variable: str) -> "pd.Series[int]":
        """The stratum of each unit that a test label for this variable speaks for.

        Cohorts of one recorded stratum had the same chance only once their sheets are back.
        Until then they stand apart.
        """
        returned = self.labelled[variable].groupby(self.sample["drawn_in"]).mean()
        out = self.history["audit_id"].isin(returned.index[returned < NEARLY_ALL])
        top_ups_out = (out & (self.history["kind"] == "top-up")).groupby(self.history["cohort"])
        cohorts = self.cohorts.assign(top_ups_out=top_ups_out.sum()).sort_index()
        cohorts = cohorts.assign(number=cohorts.index).sort_values("audit_id", kind="stable")
        strata = cohorts.groupby(["stratum", "top_ups_out"]).ngroup()
        # An audit that drew nobody has no sheet, so it waits for that of the audit before it.
        is_back = cohorts["audit_id"].map(returned).groupby(strata).ffill() >= NEARLY_ALL
        apart = cohorts["number"].groupby([strata, cohorts["audit_id"]]).transform("min")
        strata = strata.where(is_back, len(strata) + apart)
        tested = self.sample["cohort"][self.labelled[variable] & self.sample["test"]]
        strata = strata[strata.isin(strata[tested])]
        return self.frame["cohort"][self.frame["covered"]].map(strata).dropna().astype("int32")


def load_design(
    connection: Connection, study: Study, units: pd.DataFrame, version_id: int | None
) -> AuditDesign:
    history, frame = audit_store.load_chances(connection), audit_store.load_frames(connection)
    first = history.drop_duplicates("cohort").set_index("cohort")
    if study.gold.path is None or study.gold.sample != "random":
        first = first[first["kind"] != "file"]
    frame = frame[frame["cohort"].isin(first.index) & frame.index.isin(units.index)]
    audit_ids, today = frame["cohort"].map(first["audit_id"]), units.loc[frame.index]
    labelled = gate.which_are_labelled(connection, version_id)
    # If an edit has cost an audit a label, its sample does not speak for its edited units.
    edited = (frame.pop("text_hash") != today["text_hash"]) & ~today["withdrawn"]
    lost = edited & frame["drawn_in"].notna() & ~frame.index.isin(labelled.index)
    frame = frame.assign(
        audit_id=audit_ids,
        present=~today["withdrawn"],
        covered=~today["withdrawn"] & ~(edited & audit_ids.isin(audit_ids[lost])),
        test=frame["drawn_in"].notna() & (today["split"] == "test"),
    )
    if frame.index.has_duplicates:  # the latest frame that covers a unit counts
        frame = frame.sort_values(["covered", "audit_id"], kind="stable")
        frame = frame[~frame.index.duplicated(keep="last")]
    uncovering = frame["audit_id"][frame["present"] & ~frame["covered"]]
    reworded = lost.index[lost & audit_ids.isin(uncovering)].unique()
    sample, variables = (
        frame.index[frame["covered"] & frame["drawn_in"].notna()],
        study.codebook.variables,
    )
    labelled = labelled.reindex(index=sample, columns=list(variables), fill_value=False)
    if study.gold.sample == "other":
        # Until a sheet is back, the drawn units that such a file labels are no random part of it.
        coded = gate.which_are_coded(connection).groupby(["unit_id", "variable"]).size()
        labelled &= coded.unstack().reindex_like(labelled).notna()
    history = history[history["cohort"].isin(first.index)]
    outdated = gate.which_are_labelled(connection, version_id, outdated=True)
    outdated = outdated.reindex(index=sample, columns=list(variables), fill_value=False)
    return AuditDesign(history, frame, labelled.astype(bool), outdated.astype(bool), reworded)


def by_variable(cells: pd.DataFrame) -> dict[str, int]:
    """The count of true cells in each column that has any."""
    return {str(name): int(n) for name, n in cells.sum().items() if n}


def record_stratum(
    connection: Connection,
    audit_id: int,
    units: pd.DataFrame,
    test_chance: float | None = None,
    stratum: int | None = None,
) -> None:
    """Put these units, which are whole cohorts, in a stratum: a new one, unless it is named.

    Without a chance, it is their share of test units: given their number, those are a simple
    random sample.
    """
    audit_store.record_chance(
        connection,
        units["cohort"].unique(),
        stratum,
        audit_id=audit_id,
        test_chance=float(test_chance or units["test"].mean()),
        **{name: units[name].iloc[0] for name in ("variable", "label")},
    )


def leave_absent_behind(connection: Connection, audit_id: int, stratum: pd.DataFrame) -> None:
    """Call before a stratum's present units get a further chance, which the withdrawn do not."""
    absent, present = stratum[~stratum["present"]], stratum[stratum["present"]]
    for cohort in set(absent["cohort"]) & set(present["cohort"]):
        own = absent["cohort"] == cohort
        absent.loc[own, "cohort"] = audit_store.split_cohort(connection, cohort, absent[own])
    if len(absent):
        record_stratum(connection, audit_id, absent)
