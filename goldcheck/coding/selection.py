"""Which units a run sends, and in what order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from goldcheck.coding.work import Suspicion
from goldcheck.corpus.ingest import batch_order
from goldcheck.corpus.progress import Progress
from goldcheck.db.database import Row
from goldcheck.errors import InputError
from goldcheck.labellers.outcomes import CONTENT_REASONS, Reason
from goldcheck.labellers.providers.faults import FATAL, TRANSIENT
from goldcheck.study.hashing import draw
from goldcheck.study.settings import Study


@dataclass(frozen=True)
class Rerun:
    """Resend excluded units: all of them, or those of one run, batch or reason."""

    run: int | None = None
    batch: int | None = None
    reason: str | None = None

    def select(self, progress: Progress, history: list[Row]) -> "pd.Series[bool]":
        units, chosen = progress.units, progress.excluded
        run_ids = units["run_id"].fillna(history[-1]["id"])
        if self.run is not None:
            if self.run not in (run["id"] for run in history):
                raise InputError(f"There is no run {self.run}. `goldcheck status` lists the runs.")
            chosen &= run_ids == self.run
        if self.batch is not None:
            chosen &= (units["batch"] == self.batch).fillna(False)
            if len(found := sorted(run_ids[chosen].unique().tolist())) > 1:
                raise InputError(
                    f"Runs {found} each have a failed batch {self.batch}. Add `--run`."
                )
        if self.reason is not None:
            chosen &= units["reason"] == self.reason
        if progress.excluded.any() and not chosen.any():
            reasons = ", ".join(units["reason"][progress.excluded].unique())
            raise InputError(f"No excluded unit matches that choice. The reasons are: {reasons}.")
        return chosen.astype(bool)


@dataclass(frozen=True)
class Pilot:
    """A random part of the units. A larger one with the same seed holds the smaller."""

    n: int
    seed: int | None = None

    def choose(self, study: Study, units: pd.DataFrame) -> pd.DataFrame:
        if self.n < 1:
            raise InputError("--sample must be at least 1.")
        present = units[~units["withdrawn"]]
        numbers = draw(
            study.seed if self.seed is None else self.seed, "pilot", present["key"].tolist()
        )
        return present.iloc[np.sort(np.argsort(numbers)[: self.n])]


def unsent_reason(run: Row) -> str:
    """For units that a run never reached: what stopped it, if that would have hit them too."""
    shared = {*FATAL, *TRANSIENT, Reason.REJECTED_REQUEST}
    return str(run["stopped"]) if run.get("stopped") in shared else Reason.STOPPED


def sending_order(
    study: Study, progress: Progress, chosen: pd.DataFrame, history: list[Row]
) -> pd.DataFrame:
    """Seeded and random. Units that failed before go last, where they can hold up no others."""
    chosen = chosen.iloc[batch_order(study, chosen["key"])]
    chosen = chosen.iloc[np.argsort(chosen["run_id"].fillna(0).to_numpy(int), kind="stable")]
    halted = {run["id"] for run in history if run["stopped"] == Reason.REJECTED_REQUEST}
    sound = set(progress.units["run_id"][~progress.excluded].unique()) - halted
    rejected = chosen["run_id"].notna() & (chosen["reason"] == Reason.REJECTED_REQUEST)
    blamed = chosen["reason"].isin(list(CONTENT_REASONS)) & (not progress.excluded.all())
    suspicion = np.select(
        [blamed | (rejected & chosen["run_id"].isin(sound).astype(bool)), rejected],
        [Suspicion.REJECTED_AMONG_ANSWERS, Suspicion.REJECTED],
    )
    return chosen[["input_hash"]].assign(
        suspicion=suspicion.astype(np.int8), set_aside=chosen["reason"] == Reason.SET_ASIDE
    )
