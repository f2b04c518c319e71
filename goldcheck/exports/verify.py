"""Checking a replication bundle, and computing its numbers again."""

import html
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from goldcheck.analysis.evidence import Evidence
from goldcheck.analysis.results import analyse, published_numbers
from goldcheck.auditing.adjudication import reliability
from goldcheck.db import ledger
from goldcheck.errors import InputError
from goldcheck.exports import archive
from goldcheck.exports.unzipping import LIMITS, read_bundle
from goldcheck.stats import Comparison, Result, plain
from goldcheck.stats.result import Block
from goldcheck.study.protocol import WITHHELD, Protocol

TOLERANCE = 1e-6  # other processors round otherwise, and an optimiser carries that along
PROBLEMS_SHOWN = 10
PROSE = ("notes", "summary")
FINDING = re.compile("is the better labeller|no clear difference between the two labellers")
# What the study file declares of the gold labels. Nothing computes it, and format 1 may lack it.
DECLARED = ("labelled_by", "status", "independent_of", "not_independent_of")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verification(Result):
    """`seal` is the hash of the ledger's last entry. Compare it with the one that was published."""

    verified: bool
    n_numbers: int = 0
    seal: str | None = None
    differences: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"difference": self.differences})

    def _blocks(self) -> list[Block]:
        if self.verified:
            return [
                "Verified: the checksums and the ledger are intact, and all "
                f"{self.n_numbers:,} numbers were computed again and agree.",
                f"Seal: {self.seal}",
            ]
        return ["Not verified.", *self.differences[:PROBLEMS_SHOWN]]


def verify_bundle(path: Path) -> Verification:
    try:
        files, digests = read_bundle(path)
        if archive.format_of(files) > archive.FORMAT:
            needed = orjson.loads(files["versions.json"])["goldcheck"]
            raise InputError(f"{path} needs goldcheck {needed} or later. Upgrade it.")
        entries = [orjson.loads(line) for line in files[archive.LEDGER].splitlines()]
        if broken := tuple(_broken_seals(files, digests, entries)):
            return Verification(verified=False, differences=broken)
        evidence, published = archive.unpack(files), orjson.loads(files["results.json"])
        checked = check_numbers(published, files, evidence, done := analyse(evidence))
        found = (
            *checked.differences,
            *_report_faults(files["report.html"], done.get("comparison", {})),
        )
        return replace(checked, verified=not found, differences=found, seal=entries[-1]["hash"])
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. {LIMITS}") from None
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        if isinstance(error, InputError):
            raise
        damage = f"A file is missing or damaged ({type(error).__name__}: {str(error)[:200]})."
        return Verification(verified=False, differences=(damage,))


def check_numbers(
    published: dict[str, Any], files: archive.Files, evidence: Evidence, done: dict[str, Any]
) -> Verification:
    """Compares results.json with `done`, the analyses of the evidence that the files hold."""
    numbers: dict[str, Any] = published_numbers(evidence, done) | {
        "run": evidence.progress.counts,
        "protocol": _protocol(files, evidence),
    }
    if gold := evidence.gold_details:
        ordinal = [name for name, alpha in gold.alpha.items() if alpha.level == "ordinal"]
        alpha = reliability(evidence.codings, evidence.codebook, ordinal, evidence.seed)
        unchecked = ("design_faults", *(DECLARED if archive.format_of(files) == 1 else ()))
        counts = {k: v for k, v in gold.items() if k not in unchecked}
        numbers["gold"] = counts | {"alpha": alpha}
    stated = {name: published.get(name, {}) for name in numbers}  # it lacks any newer analysis
    for name in numbers.keys() & {"run", "protocol", "gold"}:  # the rest of these is description
        stated[name] = {k: v for k, v in published[name].items() if k in numbers[name]}
    differences, n_numbers = differences_between(stated, plain(numbers))
    return Verification(verified=not differences, n_numbers=n_numbers, differences=differences)


def differences_between(published: Any, computed: Any) -> tuple[tuple[str, ...], int]:
    """A sentence for each value that differs, and the count of the numbers compared."""
    pairs = list(_pairs(published, computed, ""))
    differences = tuple(
        f"{place} was published as {old!r:.80}, and is {new!r:.80}"
        for place, old, new in pairs
        if not _agree(old, new)
    )
    return differences, sum(type(old) in (int, float) for _, old, _ in pairs)


def _protocol(files: archive.Files, evidence: Evidence) -> dict[str, Any]:
    """The hash of one that 0.1.0 locked with masked names cannot be computed without them."""
    protocol = Protocol.model_validate_json(files["protocol.json"])
    if protocol.codebook != evidence.codebook:
        raise ValueError("protocol.json and analysis.json have different codebooks")
    is_withheld = protocol.mask and WITHHELD in protocol.mask.names
    content: dict[str, Any] = orjson.loads(files["protocol.json"])
    return content | {"hash": evidence.protocol_hash if is_withheld else protocol.hash}


def _report_faults(report: bytes, comparisons: dict[str, Comparison]) -> Iterator[str]:
    """Its layout changes between versions, so only its verdicts are checked."""
    text = html.unescape(report.decode())
    for verdict in {comparison.verdict for comparison in comparisons.values()}:
        if verdict and verdict not in text:
            yield f"report.html lacks the verdict: {verdict}"
        text = text.replace(verdict or "", "")
    if FINDING.search(text):
        yield "report.html has a verdict that the numbers do not give."


def _broken_seals(
    files: archive.Files, digests: dict[str, str], entries: list[ledger.Entry]
) -> Iterator[str]:
    found = {name: digest for name, digest in digests.items() if name != archive.CHECKSUMS}
    if (entry := ledger.first_broken(entries)) is not None:
        yield f"The ledger's hash chain breaks at entry {entry}."
    sealed = entries[-1]["details"].get("files", {})
    for name in sorted((sealed.keys() | found.keys()) - {archive.LEDGER}):
        if sealed.get(name) != found.get(name):
            yield f"{name} is not as the ledger sealed it."
    shown = orjson.loads(files["results.json"])["ledger"]
    if shown != entries[: len(shown)]:
        yield "The ledger in results.json is not the start of the ledger."
    if files[archive.CHECKSUMS] != archive.checksum_list(found):
        yield f"{archive.CHECKSUMS} does not match the files."


def _pairs(old: Any, new: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    """Each published value with its recomputation. A later version may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            # 0.1.0 could publish a rounding error where `labels_worth` is undefined.
            if key == "labels_worth" and isinstance(value, float) and abs(value) < TOLERANCE:
                value = None
            if not _is_prose(key, value):
                yield from _pairs(value, new.get(key), f"{place}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (first, second) in enumerate(zip(old, new, strict=True)):
            yield from _pairs(first, second, f"{place}[{index}]")
    else:
        yield place, old, new


def _is_prose(key: str, value: Any) -> bool:
    """A later version may word these better. A variable may have one of these names too."""
    lines = value if isinstance(value, list) else [value]
    return key in PROSE and all(isinstance(x, str) for x in lines)


def _agree(old: Any, new: Any) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return bool(old == new)
