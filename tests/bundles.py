"""Opening bundles, and verifying altered ones."""

import zipfile

import orjson

from goldcheck.db import ledger
from goldcheck.exports import archive
from tests.commands import goldcheck as command


def contents(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def verify(folder, files, *, checksums=False, reseal=False):
    """As after an alteration by someone who also mends the checksums, or even the ledger."""
    files = {name: content for name, content in files.items() if content is not None}
    old_list = files.pop(archive.CHECKSUMS)
    if reseal:
        *entries, last = map(orjson.loads, files.pop(archive.LEDGER).splitlines())
        last["details"]["files"] = archive.checksums(files)
        last["hash"] = ledger._seal(last, entries[-1]["hash"])
        files[archive.LEDGER] = b"\n".join(map(orjson.dumps, [*entries, last]))
    files[archive.CHECKSUMS] = (
        archive.checksum_list(archive.checksums(files)) if checksums or reseal else old_list
    )
    with zipfile.ZipFile(folder / "bundle.zip", "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    return command("verify", folder / "bundle.zip")
