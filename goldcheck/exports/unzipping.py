"""Reading a bundle's files, from the archive or from the folder that it was unpacked into."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import IO

from goldcheck.errors import InputError
from goldcheck.exports.archive import CHECKSUMS, TEXTS
from goldcheck.tables.limits import EXPANSION, Expansion

# The texts are only hashed. The other files are parsed, which takes many times their size.
PARSED = Expansion(10**8, 20)
ROW_BYTES, CELL_BYTES = 100, 10  # in memory, besides their characters
LIMITS = (
    f"A bundle may take {EXPANSION}, unpacked or in memory. Without its texts, it may unpack to "
    f"{PARSED}."
)
PIECE_BYTES = 2**20
HEADER = re.compile(rb'(?:[^"\n]++|"[^"]*+")*+')


def read_bundle(path: Path) -> tuple[dict[str, bytes], dict[str, str]]:
    """Every file but the texts, and the checksum of every file. Nothing is extracted."""
    files, digests = {}, {}
    try:
        for name, file in _unpacked(path) if path.is_dir() else _packed(path):
            digest, pieces = sha256(), []
            with file:  # in pieces, since an archive can understate a file's size
                for piece in iter(partial(file.read, PIECE_BYTES), b""):
                    digest.update(piece)
                    if name != TEXTS:
                        pieces.append(piece)
            digests[name] = digest.hexdigest()
            if name != TEXTS:
                files[name] = b"".join(pieces)
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as a bundle: {error}.") from None
    needed = sum(_memory_for(name, content) for name, content in files.items())
    if path.is_file() and needed > EXPANSION.room(path):
        raise _too_large(path, needed)
    if CHECKSUMS not in files:
        raise InputError(f"{path} has no {CHECKSUMS}, so it is not a goldcheck bundle.")
    return files, digests


def _memory_for(name: str, content: bytes) -> int:
    """Roughly, once it is parsed. A table's short rows are filled out to the header's width."""
    if name.endswith(".csv") and (header := HEADER.match(content)):
        rows = max(content.count(b"\n"), content.count(b"\r"))
        return rows * (ROW_BYTES + CELL_BYTES * header[0].count(b","))
    return ROW_BYTES * (content.count(b"{") + content.count(b"[") + content.count(b","))


def _unpacked(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    return ((file.name, file.open("rb")) for file in path.glob("[!.]*") if file.is_file())


def _packed(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(path) as bundle:
        members = bundle.infolist()
        sizes = {member.filename: member.file_size for member in members}
        if len(sizes) < len(members):
            raise InputError(f"{path} holds two files of one name, which no bundle does.")
        # Python unpacks the other kinds with no limit.
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"{path} is not compressed as bundles are. Verify it unpacked.")
        total = sum(sizes.values())
        if total > EXPANSION.room(path) or total - sizes.get(TEXTS, 0) > PARSED.room(path):
            raise _too_large(path, total)
        yield from ((member.filename, bundle.open(member)) for member in members)


def _too_large(path: Path, size: int) -> InputError:
    return InputError(
        f"{path} expands to {size / 1e6:,.0f} MB. {LIMITS} If you trust it, unpack it and verify "
        "the folder."
    )
