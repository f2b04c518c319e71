"""Reading the evidence from the database."""

from dataclasses import replace

import pandas as pd
from sqlalchemy import Connection

from goldcheck.analysis.assisting import dev_labels_count, with_assistance
from goldcheck.analysis.evidence import Evidence
from goldcheck.auditing import gate
from goldcheck.auditing.design import load_design
from goldcheck.auditing.summary import summarise_gold
from goldcheck.coding.job import Job
from goldcheck.corpus.periods import group_names
from goldcheck.corpus.progress import Progress
from goldcheck.corpus.reading import field_values
from goldcheck.db import runs
from goldcheck.db.units import list_ingests


def gather_evidence(job: Job, purpose: str | None = None) -> Evidence:
    """Reads the test labels, and so writes to the ledger, unless there is nothing to score."""
    study, codebook = job.study, job.locked.protocol.codebook
    summary = baseline = baseline_details = None
    with job.db.read() as connection:
        run = runs.get_run(connection, job.run_id)
        progress = job.progress(connection)
        units, version_id = progress.units, job.gold_version_id
        design = load_design(connection, study, job.units, version_id)
        changed = _changed_while_unfinished(connection, progress)
        is_assisted = study.gold.estimator == "assisted"
        with_dev = is_assisted and dev_labels_count(connection, job, design)
        early, tested = _coded_early(connection, progress), units[units["split"] == "test"]
        if version_id:
            summary = summarise_gold(connection, study, units, design, version_id)
        if job.baseline and version_id:
            baseline = job.baseline.label(connection, tested)
            baseline_details = job.baseline.describe(baseline)
    gold = pd.DataFrame(index=units.index[:0])
    codings = pd.DataFrame(columns=["unit_id", "coder", "variable", "label"])
    if version_id and (len(tested) or purpose == "bundle") and not progress.excluded.all():
        gold, codings = gate.look_at_test_labels(
            job.db,
            codebook,
            version_id,
            job.run_id,
            units,
            purpose or ("pilot" if job.kind == "pilot" else "analysis"),
            protocol=job.locked.hash,
            baseline=baseline_details and baseline_details.hash,
        )
    both = gold.reindex(columns=list(codebook.variables)).astype("str")
    is_test = both.index.isin(tested.index)
    # Beside a random sample, labels that were chosen some other way would bias every score.
    in_sample = both.where(design.labelled.reindex(both.index, fill_value=False))
    gold, drawn = both[is_test], in_sample[is_test].dropna(how="all")
    scored = drawn if len(drawn) else gold
    if summary:
        summary = replace(
            summary,
            sample="random" if len(drawn) or (gold.empty and summary.strata) else "other",
            n_undrawn=len(gold) - len(scored),
            n_coded_early=int(early.sum()),
            dev_labels="counted" if with_dev else "training" if is_assisted else "unused",
        )
    strata = {name: design.strata_of(name) for name in codebook.variables}
    groups = {
        g.name: group_names(field_values(units["fields"], g.column), g) for g in study.corpus.by
    }
    evidence = Evidence(
        codebook=codebook,
        scale=study.scale.items if study.scale else (),
        scale_model=study.scale.model if study.scale else "2pl",
        by=study.corpus.by,
        estimator=study.gold.estimator,
        inference=study.inference,
        seed=study.seed,
        protocol_hash=job.locked.hash,
        protocol_label=job.locked.label,
        stopped=run["stopped"],
        changed_while_unfinished=changed,
        gold_details=summary,
        baseline_details=baseline_details,
        progress=progress,
        gold=scored.astype("str"),
        strata=pd.DataFrame(strata, units.index, dtype="Int32")[~early].reindex(units.index),
        groups=pd.DataFrame(groups, units.index),
        baseline=baseline,
        codings=codings,
    )
    if not (is_assisted and len(drawn)):
        return evidence
    return with_assistance(
        evidence, job, in_sample.dropna(how="all") if with_dev else drawn, both[~is_test]
    )


def _coded_early(connection: Connection, progress: Progress) -> "pd.Series[bool]":
    """In a partial run, the dev units that `tune` coded make the coded part no random one."""
    trials = [run["id"] for run in runs.list_runs(connection) if run["kind"] == "tune"]
    units = progress.units
    early = units["in_corpus"] & units["run_id"].isin(trials).astype(bool) & ~progress.excluded
    return early & bool(progress.unfinished.any())


def _changed_while_unfinished(connection: Connection, progress: Progress) -> float:
    """Units are sent in random order, but those that came later have had less chance."""
    if not progress.unfinished.any():
        return 0
    used = set(progress.units["run_id"][~progress.excluded].unique())
    began = [
        r["ingest_id"]
        for r in runs.list_runs(connection)
        if r["id"] in used and r["kind"] != "tune"
    ]
    if not began:
        return 0
    then, *since = (ingest for ingest in list_ingests(connection) if ingest["id"] >= began[0])
    n_now = [then, *since][-1]["n_units"]
    # What it gained in spite of withdrawals takes in the units that have returned.
    n_changed = n_now - then["n_units"] + sum(i["n_withdrawn"] + i["n_edited"] for i in since)
    return float(min(n_changed / n_now, 1))
