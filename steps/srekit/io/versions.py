"""Telling whether the audio or the embeddings behind an entry have changed, by their content."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.audio_source import files_of
from srekit.io.checksum import FileVersion, file_version, stream_checksum
from srekit.io.pipes import is_pipe, open_source
from srekit.io.text import write_lines

READERS = 4  # threads, which mostly wait for the disk
FILES_A_TASK = 64


class InputVersions:
    """A file is read again only if its status has changed since the `record` was saved."""

    def __init__(self, record: Path | None = None) -> None:
        self.record = record
        self.known: dict[str, list[str]] = json.loads(record.read_bytes()) if record and record.exists() else {}
        self.seen: dict[str, FileVersion] = {}

    def _read(self, source: str, run_again: bool) -> FileVersion:
        """Of a file, or of the output of a command. What cannot be read is reported by the stage that needs it."""
        known = self.known.get(source)
        with suppress(SrekitError, OSError):
            if not is_pipe(source):
                return file_version(source, known)
            if known and not run_again:
                return FileVersion(*known)
            with open_source(source) as output:
                return FileVersion("", stream_checksum(output))
        return FileVersion("", "")

    def of(self, entries: Iterable[str], run_again: bool = False) -> dict[str, str]:
        """Each entry with checksums in place of its files, so that a copy elsewhere has the same version.

        A command that names no file can only be judged by its output. With `run_again`, the record is not trusted.
        """
        sources = {entry: files_of(entry) or [entry] for entry in dict.fromkeys(entries)}
        unseen = list({source: None for own in sources.values() for source in own if source not in self.seen})
        for command in filter(is_pipe, unseen):  # not in a thread, which no request to stop would reach
            self.seen[command] = self._read(command, run_again)
        unseen = [source for source in unseen if source not in self.seen]

        def read_some(start: int) -> None:
            self.seen |= {source: self._read(source, run_again) for source in unseen[start : start + FILES_A_TASK]}

        pool = ThreadPoolExecutor(READERS)
        try:
            list(pool.map(read_some, range(0, len(unseen), FILES_A_TASK)))
        finally:
            pool.shutdown(cancel_futures=True)
        versions = {}
        for entry, own in sources.items():
            rest = entry
            for source in own:
                rest = rest.replace(source, "")
            versions[entry] = " ".join([rest, *(self.seen[source].checksum for source in own)])
        return versions

    def files(self) -> list[str]:
        return [source for source in self.seen if not is_pipe(source)]

    def save(self) -> None:
        if self.record and self.known != {source: list(version) for source, version in self.seen.items()}:
            write_lines(self.record, [json.dumps(self.seen)])
