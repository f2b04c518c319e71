"""The sampling design: which units the audits speak for, and in which strata."""

from dataclasses import dataclass

import pandas as pd
from sqlalchemy import Connection

from goldcheck.db import audits as audit_store
from goldcheck.db.gold import which_are_labelled
from goldcheck.study.settings import Study

NEARLY_ALL = 0.95
POOL = ["label", "test_rate"]  # units alike in these had the same chance, whenever they arrived


@dataclass(frozen=True)
class AuditDesign:
    strata: pd.DataFrame  # by stratum: audit_id, label, test_rate, kind
    framed: pd.DataFrame  # by present unit that an audit could have drawn: stratum_id, drawn_in
    sample: pd.DataFrame  # by drawn unit: stratum_id, drawn_in, split
    labelled: pd.DataFrame  # by drawn unit: whether it has a gold label, for each variable

    @property
    def table(self) -> pd.DataFrame:
        """The strata as they were drawn, with their present units."""
        counts = {
            "units": self.framed["stratum_id"].value_counts(),
            "drawn": self.sample["stratum_id"].value_counts(),
            "test": self.sample["stratum_id"][self.sample["split"] == "test"].value_counts(),
        }
        counted = pd.DataFrame(counts, self.strata.index).fillna(0).astype(int)
        return (
            self.strata.join(counted).rename(columns={"audit_id": "audit"}).reset_index(drop=True)
        )

    @property
    def from_file(self) -> "pd.Series[bool]":
        return self.sample["drawn_in"].isin(self.strata["audit_id"][self.strata["kind"] == "file"])

    @property
    def awaited(self) -> pd.Index:
        """The drawn units that still lack a label."""
        return self.labelled.index[~self.labelled.all(axis="columns")]

    def strata_of(self, variable: str) -> "pd.Series[int]":
        """The stratum of each unit that a test label for this variable speaks for.

        Arrivals join the earlier units that were sampled at the same rate, so that they never
        make a thin stratum. They do so only once their own sample has come back.
        """
        returned = self.labelled[variable].groupby(self.sample["drawn_in"]).mean()
        audit_ids = self.strata["audit_id"]
        # A top-up that is still out has raised the rates of the strata before it on paper only.
        out = returned.index[(returned < NEARLY_ALL) & ~returned.index.isin(audit_ids)]
        lag = [int((out > audit_id).sum()) for audit_id in audit_ids]
        pools = self.strata.assign(lag=lag).groupby([*POOL, "lag"]).ngroup()
        # An arrival from which the lot drew nobody fares as the one before it.
        own = returned.reindex(audit_ids).set_axis(self.strata.index)
        done = own.groupby(pools).ffill().fillna(0) >= NEARLY_ALL
        pools = pools.where(done, len(pools) + self.strata.index.to_series())
        tested = self.sample[self.labelled[variable] & (self.sample["split"] == "test")]
        pools = pools[pools.isin(pools[tested["stratum_id"]])]
        return self.framed["stratum_id"].map(pools).dropna().astype("int32")


def load_design(
    connection: Connection, study: Study, units: pd.DataFrame, version_id: int | None
) -> AuditDesign:
    strata = audit_store.load_strata(connection)
    if study.gold.path is None or study.gold.sample != "random":
        strata = strata[strata["kind"] != "file"]
    framed = audit_store.load_frames(connection)
    present = units[~units["withdrawn"]]
    framed = framed[framed["stratum_id"].isin(strata.index) & framed.index.isin(present.index)]
    labelled = which_are_labelled(connection, version_id)
    edited = framed["text_hash"] != present["text_hash"].reindex(framed.index)
    # If an edit cost an audit one of its labels, its sample no longer stands for edited units.
    audit_ids = framed["stratum_id"].map(strata["audit_id"])
    lost = edited & framed["drawn_in"].notna() & ~framed.index.isin(labelled.index)
    framed = framed[~(edited & audit_ids.isin(audit_ids[lost]))]
    framed = framed[~framed.index.duplicated(keep="last")].drop(columns="text_hash")
    sample = framed[framed["drawn_in"].notna()].join(units["split"])
    variables = list(study.codebook.variables)
    labelled = labelled.reindex(index=sample.index, columns=variables, fill_value=False)
    if study.gold.sample == "other":
        # Until a sheet is back, the drawn units that such a file labels are no random part of it.
        coded = audit_store.load_codings(connection).groupby(["unit_id", "variable"]).size()
        labelled &= coded.unstack().reindex_like(labelled).notna()
    return AuditDesign(strata, framed, sample, labelled.astype(bool))
