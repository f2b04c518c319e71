"""Who may open a file that holds texts: its owner, and the group of a folder set up for sharing."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def private_mode(path: Path) -> int:
    """The widest permissions for this file. The group of a shared folder has what it has there."""
    folder = path.parent.stat().st_mode
    # Write permission for the group shows no intent: the umask 002 gives it to every folder.
    is_shared = folder & stat.S_ISGID or _has_default_acl(path.parent)
    return 0o600 | (folder & 0o060 if is_shared else 0)


def make_private(path: Path) -> None:
    """Only takes permissions away. A file that is missing, or another user's, is left."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & ~(widest := private_mode(path)):
            path.chmod(mode & widest)


def _has_default_acl(folder: Path) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return "system.posix_acl_default" in os.listxattr(folder)
    return False
