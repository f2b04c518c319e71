"""Writing the replication bundle of the last run."""

import platform
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from pydantic import TypeAdapter
from sqlalchemy import Connection

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.gather import gather_evidence
from goldcheck.analysis.results import StudySummary, analyse, collect_results
from goldcheck.auditing.summary import GoldSummary
from goldcheck.coding.job import Job
from goldcheck.coding.summary import FAILURE_COLUMNS, RunSummary
from goldcheck.corpus.reading import refuse_as_output
from goldcheck.db import ledger, runs
from goldcheck.db.units import list_ingests, load_texts
from goldcheck.errors import InputError
from goldcheck.exports import archive
from goldcheck.exports.last_run import last_job
from goldcheck.exports.publish import result_files, results_folder
from goldcheck.exports.verify import DECLARED, check_numbers
from goldcheck.study.hashing import fingerprint
from goldcheck.study.masking import Mask
from goldcheck.study.settings import Study
from goldcheck.tables.writing import json_lines, writing

LIBRARIES = ("goldcheck", "numpy", "pandas", "scipy")
README = """A replication bundle of one goldcheck run. `goldcheck verify` checks it, offline.

report.html, results.json   what the run published
protocol.json               the codebook, prompt and model settings
labels.csv                  the model's labels, which are {source}
units.csv                   each unit's outcome; `altered` is 1 if masked, plus 2 if cut
gold.csv                    the gold labels of the test split
gold-assisted.csv           the gold labels that the assisted estimator counts, if it is used
predictions-N.csv           its chances out of 10,000, for the categories of variable N in order
codings.csv                 each coder's own labels, without names
strata.csv, groups.csv      each unit's sampling stratum, and its groups
baseline.csv                the baseline's labels for the test split, if there is one
texts.csv                   the corpus with its names masked, if it was included
analysis.json               the seed, and the other settings of the analyses
ledger.jsonl                what was done and looked at; its last entry seals these files
versions.json, SHA256SUMS   the software, and a checksum for each file

In the CSV files, an apostrophe stands before any cell that a spreadsheet could run as a formula.
Units that had no id of their own are numbered at random. Masked names are withheld.
"""


def write_bundle(study: Study, out: Path | None, *, texts: bool) -> dict[str, Any]:
    """What can be refused without the test labels is refused before the ledger records a look."""
    if out and out.suffix.lower() != ".zip":
        raise InputError(f"{out}: a bundle is a .zip file. Change the ending.")
    with last_job(study, with_gold=True) as job, ExitStack() as unfinished:
        out = out or job.study.path.parent / "results" / f"bundle-run-{job.run_id}.zip"
        refuse_as_output(study, out)
        _refuse_broken_ledger(job)
        published = _published(job)
        draft = unfinished.enter_context(writing(out, private=texts))
        files = _contents(job, published, texts)
        with job.db.write() as connection:
            ledger.append(connection, "bundled", job.run_id, files=archive.checksums(files))
            entries = ledger.entries(connection)
            files[archive.LEDGER] = json_lines(entries)
            files[archive.CHECKSUMS] = archive.checksum_list(archive.checksums(files))
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle:
                for name, content in files.items():
                    bundle.writestr(name, content)
            unfinished.close()  # the entry is kept only if the draft takes the file's place
    return {"path": str(out), "run": job.run_id, "seal": entries[-1]["hash"], "texts": texts}


def _refuse_broken_ledger(job: Job) -> None:
    with job.db.read() as connection:
        entry = ledger.first_broken(ledger.entries(connection))
    if entry is not None:
        raise InputError(
            f"The ledger's chain is broken at entry {entry}, so a bundle would fail `verify`. "
            f"Restore {job.db.name} from a backup."
        )


def _published(job: Job) -> dict[str, Any]:
    """The run's results, exactly as it wrote them."""
    with job.db.read() as connection:
        run = runs.get_run(connection, job.run_id)
    folder = results_folder(job, run["started_at"])
    try:
        results: dict[str, Any] = orjson.loads((folder / "results.json").read_bytes())
    except (OSError, orjson.JSONDecodeError):
        raise InputError(
            f"{folder / 'results.json'} cannot be read. `goldcheck run` writes the results anew."
        ) from None
    if "results" not in (run["summary"] or {}):
        raise InputError(
            f"Run {job.run_id} left no record of its results, as runs of goldcheck 0.1.0 do not. "
            "`goldcheck run` writes them anew, from the stored labels."
        )
    if fingerprint(results) != run["summary"]["results"]:
        raise InputError(
            f"{folder / 'results.json'} has been edited since the run. `goldcheck run` writes the "
            "results anew."
        )
    if results["run"]["status"] == "failed" or results["errors"]:
        raise InputError(f"Run {job.run_id} failed, so it has no results to replicate.")
    return results


def _contents(job: Job, published: dict[str, Any], texts: bool) -> dict[str, bytes]:
    """The results are made from the bundle's own data, and must agree with the published ones."""
    evidence = gather_evidence(job, "bundle")
    if gold := evidence.gold_details:  # as the study file stood at the run
        then = TypeAdapter(GoldSummary).validate_python(published["gold"])
        gold = replace(gold, **{name: getattr(then, name) for name in DECLARED})
    with job.db.read() as connection:
        files = _data(connection, job, replace(evidence, gold_details=gold), texts)
    evidence = archive.unpack(files)
    done = analyse(evidence)
    for comparison in published["comparison"].values():  # the bundle may have its own ids
        del comparison["excluded_ids"]
    if published["gold"]:
        del published["gold"]["stale_ids"]
    if differences := check_numbers(published, files, evidence, done).differences:
        raise InputError(
            f"The study has changed since run {job.run_id} ({differences[0]}). "
            "`goldcheck run` it, then export again."
        )
    failures = pd.DataFrame(published["run"]["table"], columns=FAILURE_COLUMNS)
    run = RunSummary(**published["run"] | {"table": failures})
    if not texts:  # a provider's message can quote a text
        run = replace(run, stop_message=None, table=failures.assign(example=None))
    results = collect_results(
        evidence,
        done,
        errors={},
        study=StudySummary(**published["study"] | {"by": evidence.by}),
        run=run,
        locked=job.locked,
        ledger=published["ledger"],
        folder=Path(results_folder(job, run.started_at).name),
    )
    return files | result_files(results)


def _data(connection: Connection, job: Job, evidence: Evidence, texts: bool) -> dict[str, bytes]:
    units, protocol = evidence.progress.units, job.locked.protocol
    [ingest] = (each for each in list_ingests(connection) if each["id"] == job.ingest_id)
    by_text = evidence.gold_details is not None and evidence.gold_details.link_by == "text"
    hidden = (~units["in_corpus"] & by_text) | (ingest["id_column"] is None)
    corpus = _masked_texts(connection, units.index, protocol.mask) if texts else None
    versions = {name: version(name) for name in LIBRARIES} | {"python": platform.python_version()}
    return archive.pack(evidence, hidden, corpus) | {
        "README.txt": README.format(source=protocol.source).encode(),
        "protocol.json": protocol.public.model_dump_json(indent=2).encode(),
        "versions.json": orjson.dumps({"format": archive.FORMAT, **versions}),
    }


def _masked_texts(connection: Connection, units: pd.Index, mask: Mask | None) -> "pd.Series[str]":
    stored = map(load_texts(connection, units.tolist()).__getitem__, units)
    texts = [mask.apply(text, orjson.loads(fields))[0] if mask else text for text, fields in stored]
    return pd.Series(texts, units, "str")
