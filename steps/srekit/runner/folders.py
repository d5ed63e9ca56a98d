"""Locking and removing folders, in ways that hold when a run is killed or another is at work."""

import errno
import fcntl
import filecmp
import os
import re
import shutil
import sys
import time
import uuid
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from srekit.errors import SrekitError

ENOTSUPP = 524  # internal to Linux, but some cluster file systems answer with it
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, ENOTSUPP)  # as Lustre or NFS may be mounted


def _try_lock(descriptor: int, folder: Path) -> bool:
    """Whether the file system has locks. NFS gives this one only to a descriptor that is open for writing."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise SrekitError(f"{folder}: another run is using this folder; wait for it, or choose another") from None
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        return False
    return True


def lock(descriptor: int, folder: Path) -> None:
    """The lock lasts until every process that has the descriptor has closed it or ended, however it ends."""
    if not _try_lock(descriptor, folder):
        print(f"  {folder}: its file system has no locks, so start no second run here", file=sys.stderr)


def claimed(scratch: Path, output: Path) -> IO[str]:
    """A file that keeps other runs out of `scratch` until it is closed."""
    scratch.mkdir(parents=True, exist_ok=True)
    file = (scratch / "lock").open("a")
    _try_lock(file.fileno(), output)
    return file


def check_path(path: Path) -> None:
    """Tables hold paths as UTF-8 text, one a line."""
    if re.search("[\n\r\ud800-\udfff]", str(path)):
        raise SrekitError(f"{str(path)!r}: has a line break, or is not UTF-8, so no scp file can name it; rename it")


def outdated_folder(home: Path) -> Path:
    """A name for what one run replaces."""
    return _unused(home / "outdated" / time.strftime("%Y-%m-%d_%H.%M.%S"))


def _unused(path: Path) -> Path:
    names = (path.with_name(f"{path.name}-{number}") if number > 1 else path for number in count(1))
    return next(each for each in names if not os.path.lexists(each))


def move_aside(path: Path, target: Path) -> Path:
    """Return where it went, which is never over anything."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path, _unused(target)))


def copy_aside(path: Path, target: Path) -> Path:
    """The same for a file that stays."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_file() and filecmp.cmp(path, target, shallow=False):
        return target
    return Path(shutil.copy2(path, _unused(target)))


def link_or_copy(path: Path, target: Path) -> None:
    """Binary files are never changed in place, so two folders can share them. Text, which users edit, is copied."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".ark", ".npz"):
        with suppress(OSError):  # another file system, or one without hard links
            os.link(path, target)
            return
    shutil.copyfile(path, target)


def discard(folder: Path) -> None:
    """Remove a folder under another name, so that a half-removed one is never taken for whole."""
    with suppress(FileNotFoundError):
        doomed = folder.rename(folder.with_name(f"{folder.name}~{uuid.uuid4().hex[:4]}"))
        shutil.rmtree(doomed, ignore_errors=True)
