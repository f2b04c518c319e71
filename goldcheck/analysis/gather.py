"""Reading the evidence from the database."""

from typing import Any

import pandas as pd
from sqlalchemy import Connection

from goldcheck.analysis.evidence import Evidence
from goldcheck.auditing import adjudication as coders
from goldcheck.auditing.design import AuditDesign, load_design
from goldcheck.auditing.summary import GoldSummary, StratumSummary
from goldcheck.coding.job import Job
from goldcheck.coding.selection import unsent_reason
from goldcheck.corpus.periods import group_names
from goldcheck.corpus.progress import Progress, load_progress
from goldcheck.corpus.reading import field_values
from goldcheck.db import audits as audit_store
from goldcheck.db import gold as gold_store
from goldcheck.db import runs
from goldcheck.stats import plain


def gather_evidence(job: Job, purpose: str | None = None) -> Evidence:
    """Reads the test labels, and so writes to the ledger, unless there is nothing to score."""
    study, codebook = job.study, job.locked.protocol.codebook
    with job.db.read() as connection:
        run = runs.get_run(connection, job.run_id)
        progress = load_progress(connection, job.locked, job.units, unsent_reason(run))
        version_id = run["gold_version_id"]
        design = load_design(connection, study, job.units, version_id)
        units, baseline, baseline_details = progress.units, None, None
        tested = units[units["split"] == "test"]
        if job.baseline and version_id:
            baseline = job.baseline.label(connection, tested)
            baseline_details = job.baseline.describe(baseline)
    gold = pd.DataFrame(index=units.index[:0])
    if version_id and len(tested) and not progress.excluded.all():
        gold = gold_store.look_at_test_labels(
            job.db,
            version_id,
            job.run_id,
            purpose or ("pilot" if job.kind == "pilot" else "analysis"),
            protocol=job.locked.hash,
            baseline=baseline_details and baseline_details.hash,
        )
    gold = gold[gold.index.isin(units.index)].reindex(columns=list(codebook.variables))
    # Beside a random sample, labels that were chosen some other way would bias every score.
    drawn = gold.where(design.labelled.reindex(gold.index, fill_value=False)).dropna(how="all")
    scored = drawn if len(drawn) else gold
    strata = pd.DataFrame(
        {name: design.strata_of(name) for name in codebook.variables}, units.index, dtype="Int32"
    )
    details = None
    with job.db.read() as connection:
        early = _coded_early(connection, progress)
        if version_id:
            by_hand = units["in_corpus"] & units["split_by_hand"]
            labellers = ("model", "baseline") if job.baseline else ("model",)
            declared = study.gold.independent_of
            facts: dict[str, Any] = _describe_gold(connection, job, design, version_id) | {
                **study.gold.model_dump(include={"labelled_by", "status", "independent_of"}),
                "not_independent_of": tuple(who for who in labellers if who not in declared),
                "sample": "random"
                if len(drawn) or (gold.empty and len(design.strata))
                else "other",
                "n_undrawn": len(gold) - len(scored),
                "n_split_by_hand": int((by_hand & ~units.index.isin(design.framed.index)).sum()),
                "n_coded_early": int(early.sum()),
            }
            details = GoldSummary(**facts)
    return Evidence(
        codebook=codebook,
        scale=study.scale.items if study.scale else (),
        scale_model=study.scale.model if study.scale else "2pl",
        by=study.corpus.by,
        estimator=study.gold.estimator,
        seed=study.seed,
        protocol_hash=job.locked.hash,
        protocol_label=job.locked.label,
        stopped=run["stopped"],
        gold_details=details,
        baseline_details=baseline_details,
        progress=progress,
        gold=scored.astype("str"),
        strata=strata[~early].reindex(units.index),
        groups=pd.DataFrame(
            {
                g.name: group_names(field_values(units["fields"], g.column), g)
                for g in study.corpus.by
            },
            units.index,
        ),
        baseline=baseline,
    )


def _coded_early(connection: Connection, progress: Progress) -> "pd.Series[bool]":
    """In a partial run, the dev units that `tune` coded make the coded part no random one."""
    trials = [run["id"] for run in runs.list_runs(connection) if run["kind"] == "tune"]
    units = progress.units
    early = units["in_corpus"] & units["run_id"].isin(trials).astype(bool) & ~progress.excluded
    return early & bool(progress.unfinished.any())


def current_codings(connection: Connection, job: Job) -> pd.DataFrame:
    """Call only after a look at the test labels."""
    codings = audit_store.load_codings(connection)
    return coders.current(codings[codings["unit_id"].isin(job.units.index)], job.units)


def _describe_gold(
    connection: Connection, job: Job, design: AuditDesign, version_id: int
) -> dict[str, Any]:
    version = gold_store.get_version(connection, version_id)
    codings = current_codings(connection, job)
    unsettled = pd.Index(coders.disagreements(codings, job.study.codebook)["unit_id"].unique())
    awaited = design.awaited.difference(design.sample.index[design.from_file])
    return {
        "version": version_id,
        "hash": version["hash"],
        **version["details"],
        "n_drawn": len(design.sample),
        "n_unsettled": len(unsettled),
        "n_awaited": len(awaited.difference(unsettled)),
        "n_coders": int(codings["coder"][~codings["settles"]].nunique()),
        "alpha": coders.reliability(
            codings, job.study.codebook, job.study.gold.ordinal, job.study.seed
        ),
        "strata": [
            StratumSummary(**row, variable=row["label"].partition("=")[0] or None)
            for row in plain(design.table)
        ],
    }
