"""Training the assistant on a study's human labels, and deciding which of them may count."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from goldcheck.analysis.evidence import PARTS, Assistance, Evidence
from goldcheck.auditing.design import AuditDesign
from goldcheck.auditing.sampling import splits_by_lot
from goldcheck.coding.job import Job
from goldcheck.corpus.reading import field_values
from goldcheck.db import ledger
from goldcheck.db.units import load_texts
from goldcheck.stats.inputs import MISSING, Floats, Ints


def dev_labels_count(connection: Connection, job: Job, design: AuditDesign) -> bool:
    """Sheets are blind to the split, so until someone reads them, dev and test units are alike."""
    could_tell_them_apart = False
    for entry in ledger.entries(connection):
        event, details = entry["event"], entry["details"]
        if event == "dev_read" or details.get("kind") == "tune":
            return False
        # An export shows the split, which matters only to a protocol that is written after it.
        could_tell_them_apart |= details.get("purpose") in ("export", "bundle")
        if (
            event == "protocol_locked"
            and details["protocol"] == job.locked.hash
            and could_tell_them_apart
        ):
            return False
    # Splits that are not today's lots were set by hand, or at other odds than the rest.
    drawn = design.units.loc[design.sample.index]
    units = job.units.loc[drawn.index[~drawn.groupby("stratum")["test"].transform("all")]]
    return bool((units["split"] == splits_by_lot(job.study, units["key"])).all())


def with_assistance(
    evidence: Evidence, job: Job, counted: pd.DataFrame, dev: pd.DataFrame
) -> Evidence:
    """`counted` has the labels that the estimate rests on. All of `dev` train the assistant."""
    from goldcheck.stats.assistant.assist import assist  # SciPy's linear algebra is slow to import

    evidence = replace(evidence, assistance=Assistance(counted, {}))
    units = evidence.progress.units[evidence.progress.units["in_corpus"]]
    samples = {name: evidence.sample(name, of=counted) for name in evidence.codebook.variables}
    if not (samples := {name: sample for name, sample in samples.items() if len(sample.audited)}):
        return evidence

    def read_texts(rows: Ints) -> list[str]:
        with job.db.read() as connection:
            texts = load_texts(connection, units.index[rows].tolist())
        return [texts[unit][0] for unit in units.index[rows]]

    assisted = assist(
        list(samples.values()),
        read_texts,
        {name: field_values(units["fields"], name) for name in job.study.gold.hints},
        evidence.seed,
        dev=[
            pd.Index(s.names).get_indexer(pd.Index(dev[name].reindex(units.index)))
            for name, s in samples.items()
        ],
        groups=[column[units.index] for _, column in evidence.groups.items()],
    )
    predictions = {}
    for name, sample in zip(samples, assisted, strict=True):
        assert sample.assistance
        known = sample.assistance.places != MISSING
        chances = sample.assistance.values[sample.assistance.places[known]]
        predictions[name] = pd.DataFrame(_in_parts(chances), units.index[known]).rename(columns=str)
    return replace(evidence, assistance=Assistance(counted, predictions))


def _in_parts(chances: Floats) -> Ints:
    """Whole numbers that sum to `PARTS`, which a bundle holds exactly and in little room."""
    return np.asarray(np.diff(np.round(chances.cumsum(axis=1) * PARTS), prepend=0), np.int64)
