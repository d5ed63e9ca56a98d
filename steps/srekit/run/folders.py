"""Locking and removing folders, in ways that hold when a run is killed or another is at work."""

import errno
import fcntl
import os
import re
import shutil
import sys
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


def lock(work: Path) -> IO[str]:
    """Return a file that keeps other runs out of a work folder until it is closed, or the process ends."""
    work.mkdir(parents=True, exist_ok=True)
    file = (work / ".lock").open("a")
    if not _try_lock(file.fileno(), work):
        print(f"  {work}: its file system has no locks, so start no second run here", file=sys.stderr)
    return file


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


def unused(path: Path) -> Path:
    """Return the path, or if something stands there, the first free one with a number after it."""
    names = (path.with_name(f"{path.name}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def move_aside(path: Path, target: Path) -> None:
    """Move a file or a folder, and never over anything."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(path, unused(target))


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
