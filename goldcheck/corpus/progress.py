"""Which units a protocol has labelled, and which are still to be sent."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.corpus.reading import field_values
from goldcheck.db.labels import load_labels
from goldcheck.db.runs import LockedProtocol, stopped_by
from goldcheck.labellers.outcomes import CONTENT_REASONS, Outcome, Reason
from goldcheck.study.hashing import hash64
from goldcheck.study.masking import Altered
from goldcheck.study.protocol import Protocol

OUTCOME_OF = {reason.value: reason.outcome.value for reason in Reason}


def input_hashes(units: pd.DataFrame, protocol: Protocol) -> "pd.Series[int]":
    """Changes when anything that the labeller is given about a unit changes."""
    hashes = units["text_hash"]
    for column in protocol.input_columns:
        codes, values = pd.factorize(field_values(units["fields"], column))
        salts = np.array([hash64(f"{column}\0{value}") for value in values], np.int64)
        hashes = hashes + salts[codes]  # wraps around
    return hashes


@dataclass(frozen=True)
class Progress:
    """The present units under one protocol. Both frames are indexed by unit."""

    units: pd.DataFrame  # as stored, plus input_hash, outcome, reason, final and the call
    labels: pd.DataFrame  # a column for each variable; missing where there is no answer

    @property
    def excluded(self) -> "pd.Series[bool]":
        return self.units["outcome"] == Outcome.EXCLUDED

    @property
    def unfinished(self) -> "pd.Series[bool]":
        """To be sent again: the excluded units, but for those rejected for their own content.

        While no unit is scorable, the cause is more likely the protocol, so those count too.
        """
        return self.excluded if self.excluded.all() else ~self.units["final"]

    @property
    def counts(self) -> dict[str, int]:
        outcomes, altered = self.units["outcome"].value_counts(), self.units["altered"]
        return {
            "units": len(self.units),
            **{outcome.value: int(outcomes.get(outcome, 0)) for outcome in Outcome},
            "masked": int((altered & Altered.MASKED.value).gt(0).sum()),
            "cut": int((altered & Altered.CUT.value).gt(0).sum()),
        }


def load_progress(
    connection: Connection,
    locked: LockedProtocol,
    units: pd.DataFrame,
    unsent: str = Reason.STOPPED,
) -> Progress:
    """A unit that has no stored outcome is excluded, for the reason `unsent`."""
    present = units[~units["withdrawn"]]
    present = present.assign(input_hash=input_hashes(present, locked.protocol))
    labels = {}
    for name, variable in locked.protocol.codebook.variables.items():
        stored = load_labels(connection, locked.id, name, present["input_hash"])
        labels[name] = variable.as_column(stored["label"])
        reason = stored["reason"].fillna(str(unsent))
        if "reason" in present:  # a unit's reason is the first that is not "ok"
            reason = reason.where(present["reason"] == Reason.OK, present["reason"])
        present = present.assign(
            reason=reason, **{c: stored[c] for c in ("run_id", "batch", "altered")}
        )
    outcome = present["reason"].astype("category").map(OUTCOME_OF).astype("str")
    # A run that stopped because every text was rejected says nothing about any one text.
    doubtful = present["run_id"].isin(stopped_by(connection, CONTENT_REASONS))
    own_fault = present["reason"].isin(list(CONTENT_REASONS)) & ~doubtful
    final = (outcome != Outcome.EXCLUDED) | own_fault.astype(bool)
    return Progress(present.assign(outcome=outcome, final=final), pd.DataFrame(labels))
