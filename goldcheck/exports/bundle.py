"""Writing the replication bundle of the last run."""

import platform
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from sqlalchemy import Connection

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.gather import current_codings, gather_evidence
from goldcheck.analysis.results import analyse
from goldcheck.coding.job import Job, last_job
from goldcheck.db import ledger, runs
from goldcheck.db.units import load_texts
from goldcheck.errors import InputError
from goldcheck.exports import archive
from goldcheck.exports.publish import results_folder
from goldcheck.exports.verify import check_numbers
from goldcheck.report.html import render_report
from goldcheck.study.settings import Study
from goldcheck.tables.writing import guarded_csv, json_lines, writing

LIBRARIES = ("goldcheck", "numpy", "pandas", "scipy")
README = """A replication bundle of one goldcheck run. `goldcheck verify` checks it, offline.

report.html, results.json   what the run published
protocol.json               the codebook, prompt and model settings
labels.csv                  the model's labels, which are {source}
units.csv                   each unit's outcome; `altered` is 1 if masked, plus 2 if cut
gold.csv                    the gold labels of the test split
codings.csv                 each coder's own labels, without names
strata.csv, groups.csv      each unit's sampling stratum, and its groups
baseline.csv                the baseline's labels for the test split, if there is one
texts.csv                   the corpus, if it was included
analysis.json               the seed, and the other settings of the analyses
ledger.jsonl                what was done and looked at; its last entry seals these files
versions.json, SHA256SUMS   the software, and a checksum for each file

In the CSV files, an apostrophe stands before any cell that a spreadsheet could run as a formula.
"""


def write_bundle(study: Study, out: Path | None, *, texts: bool) -> dict[str, Any]:
    if out and out.suffix.lower() != ".zip":
        raise InputError(f"{out}: a bundle is a .zip file. Change the ending.")
    with last_job(study, with_gold=True) as job:
        out = out or job.folder / "results" / f"bundle-run-{job.run_id}.zip"
        results = _published(job, texts)
        evidence = gather_evidence(job, "bundle")
        with job.db.read() as connection:
            files = _contents(connection, job, evidence, results, texts)
        evidence = archive.unpack(files)
        if differences := check_numbers(files, evidence, analyse(evidence)).differences:
            raise InputError(
                f"The study has changed since run {job.run_id} ({differences[0]}). "
                "`goldcheck run` it, then export again."
            )
        with job.db.write() as connection, writing(out) as draft:
            ledger.append(connection, "bundled", job.run_id, files=archive.checksums(files))
            entries = ledger.entries(connection)
            files[archive.LEDGER] = json_lines(entries)
            files[archive.CHECKSUMS] = archive.checksum_list(files)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle:
                for name, content in files.items():
                    bundle.writestr(name, content)
    return {"path": str(out), "run": job.run_id, "seal": entries[-1]["hash"], "texts": texts}


def _published(job: Job, texts: bool) -> dict[str, Any]:
    with job.db.read() as connection:
        path = (
            results_folder(job, runs.get_run(connection, job.run_id)["started_at"]) / "results.json"
        )
    try:
        results: dict[str, Any] = orjson.loads(path.read_bytes())
    except (OSError, orjson.JSONDecodeError):
        raise InputError(
            f"{path} cannot be read. `goldcheck run` writes the results anew."
        ) from None
    run = results["run"]
    if run["status"] == "failed" or results["errors"]:
        raise InputError(f"Run {job.run_id} failed, so it has no results to replicate.")
    if not texts:  # a provider's message can quote a text
        run["table"] = [row | {"example": None} for row in run["table"]]
        if message := run["stop_message"]:
            run["stop_message"] = None
            for notice in results["notices"]:
                notice["text"] = notice["text"].replace(f" {message}", "")
    return results | {"folder": path.parent.name}


def _contents(
    connection: Connection, job: Job, evidence: Evidence, results: dict[str, Any], texts: bool
) -> dict[str, bytes]:
    keys, protocol = evidence.progress.units["key"], job.locked.protocol
    codings = current_codings(connection, job).query("~settles")
    codings = codings.assign(
        id=keys[codings["unit_id"]].to_numpy(),
        coder=pd.factorize(codings["coder"], sort=True)[0] + 1,
    )
    versions = {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}
    files = archive.pack(evidence) | {
        "README.txt": README.format(source=protocol.source).encode(),
        "report.html": render_report(results).encode(),
        "results.json": orjson.dumps(results, option=orjson.OPT_INDENT_2),
        "protocol.json": protocol.model_dump_json(indent=2).encode(),
        "codings.csv": guarded_csv(codings[["id", "coder", "variable", "label"]]),
        "versions.json": orjson.dumps({"format": archive.FORMAT, **versions}),
    }
    if texts:
        stored = load_texts(connection, keys.index.tolist())
        corpus = pd.DataFrame({"id": keys, "text": [stored[unit][0] for unit in keys.index]})
        files["texts.csv"] = guarded_csv(corpus)
    return files
