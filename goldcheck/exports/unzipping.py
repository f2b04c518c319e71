"""Reading a bundle's files, from the archive or from the folder that it was unpacked into."""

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
LIMITS = f"A bundle may unpack to {EXPANSION}. Without its texts, the limit is {PARSED}."
PIECE_BYTES = 2**20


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
    if CHECKSUMS not in files:
        raise InputError(f"{path} has no {CHECKSUMS}, so it is not a goldcheck bundle.")
    return files, digests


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
            raise InputError(
                f"{path} unpacks to {total / 1e6:,.0f} MB. {LIMITS} If you trust it, unpack it and "
                "verify the folder."
            )
        yield from ((member.filename, bundle.open(member)) for member in members)
