"""Kaldi's `command |` in place of a file name."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from srekit.errors import SrekitError


def is_pipe(source: str) -> bool:
    return source.endswith("|")


@contextmanager
def open_source(source: str, stdin: bytes = b"", buffering: int = -1) -> Iterator[IO[bytes]]:
    """Open a file, or the output of a pipe. That is spooled to disk, so nothing is read from a command that fails."""
    if not is_pipe(source):
        with open(source, "rb", buffering=buffering) as file:  # noqa: PTH123  a Path takes as long to make
            yield file
        return
    command = source[:-1].strip()
    with tempfile.TemporaryFile(buffering=buffering) as spool:
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], input=stdin, stdout=spool, stderr=subprocess.PIPE, check=False
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-1000:] or "nothing on stderr"
            raise SrekitError(f"`{command}` exited with status {done.returncode}: {said}")
        spool.seek(0)
        yield spool
