"""Checking a replication bundle, and computing its numbers again."""

import math
import zipfile
import zlib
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
from goldcheck.stats import Result, plain
from goldcheck.stats.result import Block
from goldcheck.study.protocol import Protocol
from goldcheck.tables.limits import MAX_FILE_BYTES

TOLERANCE = 1e-6  # other processors round otherwise, and an optimiser carries that along
PROBLEMS_SHOWN = 10
PROSE = ("notes", "summary", "verdict", "partial_notice")
# What the study file declares of the gold labels. Nothing computes it, and older bundles lack it.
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
    files = _read(path)
    try:
        if (made := orjson.loads(files["versions.json"]))["format"] > archive.FORMAT:
            raise InputError(f"{path} needs goldcheck {made['goldcheck']} or later. Upgrade it.")
        entries = [orjson.loads(line) for line in files[archive.LEDGER].splitlines()]
        if broken := tuple(_broken_seals(files, entries)):
            return Verification(verified=False, differences=broken)
        evidence, published = archive.unpack(files), orjson.loads(files["results.json"])
        checked = check_numbers(published, files, evidence, analyse(evidence))
        return replace(checked, seal=entries[-1]["hash"])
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
        "protocol": {"hash": Protocol.model_validate_json(files["protocol.json"]).hash},
    }
    if gold := evidence.gold_details:
        ordinal = [name for name, alpha in gold.alpha.items() if alpha.level == "ordinal"]
        alpha = reliability(evidence.codings, evidence.codebook, ordinal, evidence.seed)
        counts = {k: v for k, v in gold.items() if k not in (*DECLARED, "design_faults")}
        numbers["gold"] = counts | {"alpha": alpha}
    stated = {name: published.get(name, {}) for name in numbers}  # it lacks any newer analysis
    for name in numbers.keys() & {"run", "protocol", "gold"}:  # the rest of these is description
        stated[name] = {key: published[name][key] for key in numbers[name]}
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


def _read(path: Path) -> dict[str, bytes]:
    """From the archive, or from the folder that it was unpacked into. Nothing is extracted."""
    try:
        if path.is_dir():
            files = {f.name: f.read_bytes() for f in path.glob("[!.]*") if f.is_file()}
        else:
            with zipfile.ZipFile(path) as bundle:
                if sum(member.file_size for member in bundle.infolist()) > MAX_FILE_BYTES:
                    raise InputError(f"{path} unpacks to over {MAX_FILE_BYTES / 1e9:g} GB.")
                names = bundle.namelist()
                if len(set(names)) < len(names):
                    raise InputError(f"{path} holds two files of one name, which no bundle does.")
                files = {name: bundle.read(name) for name in names}
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as a bundle: {error}.") from None
    if archive.CHECKSUMS not in files:
        raise InputError(f"{path} has no {archive.CHECKSUMS}, so it is not a goldcheck bundle.")
    return files


def _broken_seals(files: dict[str, bytes], entries: list[ledger.Entry]) -> Iterator[str]:
    listed = {name: content for name, content in files.items() if name != archive.CHECKSUMS}
    if (entry := ledger.first_broken(entries)) is not None:
        yield f"The ledger's hash chain breaks at entry {entry}."
    sealed, found = entries[-1]["details"].get("files", {}), archive.checksums(listed)
    for name in sorted((sealed.keys() | found.keys()) - {archive.LEDGER}):
        if sealed.get(name) != found.get(name):
            yield f"{name} is not as the ledger sealed it."
    shown = orjson.loads(files["results.json"])["ledger"]
    if shown != entries[: len(shown)]:
        yield "The ledger in results.json is not the start of the ledger."
    if files[archive.CHECKSUMS] != archive.checksum_list(listed):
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
