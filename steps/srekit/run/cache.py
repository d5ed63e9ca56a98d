"""The one cache. It makes an output unless that is up to date, and moves aside whatever it would replace.

An output is built in a hidden folder, which a killed run finds again, and takes its name only when it is whole.
"""

import glob
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from srekit.errors import NotRun, SrekitError
from srekit.run.build import Build
from srekit.run.checksums import Checksums, digest
from srekit.run.convention import say
from srekit.run.folders import check_path, claimed, discard, link_or_copy, move_aside, unused
from srekit.run.jobs import Launcher
from srekit.run.output import Output

UP_TO_DATE, MADE, SHARED, NOT_RUN = "up to date", "made", "shared", "not run"


class Cache:
    """`home` gets the logs and what is outdated. An output may be taken from its place under any of the `shares`."""

    def __init__(
        self, home: Path, launcher: Launcher, shares: Sequence[Path] = (), log: Callable[[str], None] = say
    ) -> None:
        self.home = home
        self.launcher = launcher
        self.shares = shares
        self.log = log
        self.checksums = Checksums()
        self.outdated = unused(home / "outdated" / time.strftime("%Y-%m-%d_%H.%M.%S"))

    def _name(self, path: Path) -> Path:
        return path.relative_to(self.home)

    def _copies(self, stamp: Path) -> list[Output]:
        """Return the output at this place, here and in the shared folders."""
        found = (Output.find(home / self._name(stamp.parent), stamp.name) for home in [self.home, *self.shares])
        return list(filter(None, found))

    def recall(self, stamp: Path) -> None:
        """Learn the versions of the files that were read when this output was last made."""
        for output in self._copies(stamp):
            for path, version in output.read.items():
                self.checksums.known.setdefault(path, version)

    def why_outdated(self, old: Output, wanted: Output) -> str | None:
        if old.maker != wanted.maker:
            return "its stamp is damaged, or of another version"
        if changed := [name for name in old.key | wanted.key if old.key.get(name) != wanted.key.get(name)]:
            return f"{', '.join(changed)} changed"
        changed = old.changed_files(self.checksums)
        return f"{changed[0]} is missing or was changed" if changed else None

    def current(self, wanted: Output) -> Output | None:
        """Return the output if it is up to date."""
        old = Output.find(wanted.folder, wanted.stamp.name)
        if not old or self.why_outdated(old, wanted):
            return None
        output = old.followed(self.checksums).but(read=wanted.read)
        if output != old:
            output.save()
        return output

    def set_aside(self, output: Output) -> None:
        """Move an output to outdated/. One that shares its folder leaves the other files there."""
        paths = [output.folder] if output.is_whole_folder else [output.folder / name for name in output.files]
        for path in filter(Path.exists, paths):
            self.log(f"  {self._name(path)}: the earlier one is kept in {self.outdated}")
            move_aside(path, self.outdated / self._name(path))
        output.stamp.unlink(missing_ok=True)

    def make(
        self, wanted: Output, fill: Callable[[Build], None], keep: bool, force: bool = False
    ) -> tuple[Output, str]:
        """Return the output, and how it came about. An earlier one is deleted only if it is not one to `keep`."""
        check_path(wanted.folder)
        old = self._replaceable(wanted)
        place = wanted.folder if wanted.is_whole_folder else wanted.stamp
        scratch = place.with_name(f".{place.name}.partial-{digest(wanted.key)}")
        current = None if force else self.current(wanted)
        for leftover in place.parent.glob(f".{glob.escape(place.name)}.partial-*"):  # of killed runs
            if force or current or leftover != scratch:
                claimed(leftover, place).close()
                discard(leftover)
        if current:
            return current, UP_TO_DATE
        name = str(self._name(wanted.folder)) if wanted.is_whole_folder else wanted.maker
        if old:
            self.log(f"  {name}: redoing: {'forced' if force else self.why_outdated(old, wanted)}")
        with claimed(scratch, place):
            build = Build(name, wanted.folder, self.launcher, scratch, self.log, self.checksums)
            shared = None if force else self._take_shared(wanted, build.folder)
            new = shared or self._build(wanted, fill, build)
            self._publish(new, wanted, old, keep)
        discard(scratch)
        output = new.but(stamp=wanted.stamp, read=wanted.read).followed(self.checksums)
        output.save()
        done = "taken from another work folder" if shared else f"done in {output.seconds:.1f} s"
        self.log(f"  {name}: " + (f"not run: {output.not_run}" if output.not_run else done))
        return output, NOT_RUN if output.not_run else SHARED if shared else MADE

    @staticmethod
    def _replaceable(wanted: Output) -> Output | None:
        """Return what stands in the output's place, which must be an earlier one of its kind."""
        folder = wanted.folder
        old = Output.find(folder, wanted.stamp.name)
        hint = "choose another output folder"
        if old and old.maker not in ("", wanted.maker):
            raise SrekitError(f"{folder}: holds the output of {old.maker}, which would be lost; {hint}")
        if wanted.is_whole_folder:
            if held := next((path for path in wanted.read if path.startswith(f"{folder}/")), None):
                raise SrekitError(f"{folder}: would be replaced, and the input {held} with it; {hint}")
            if not old and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise SrekitError(f"{folder}: was not made by srekit and would be replaced; {hint}")
        return old

    def _take_shared(self, wanted: Output, folder: Path) -> Output | None:
        for other in self._copies(wanted.stamp):
            if not self.why_outdated(other, wanted) and other.folder != wanted.folder:
                for name in other.files:
                    link_or_copy(other.folder / name, folder / name)
                return other.but(stamp=folder / wanted.stamp.name)
        return None

    def _build(self, wanted: Output, fill: Callable[[Build], None], build: Build) -> Output:
        started = time.monotonic()
        build.notes += wanted.notes
        output = wanted.but(stamp=build.folder / wanted.stamp.name, made_in=str(wanted.folder))
        try:
            if not wanted.not_run:
                fill(build)
        except NotRun as reason:
            return output.but(not_run=str(reason), stamp=build.emptied() / wanted.stamp.name)
        names = sorted(str(path.relative_to(build.folder)) for path in build.folder.rglob("*") if path.is_file())
        return output.but(
            files=output.but(files=dict.fromkeys(names, ("?", ""))).versions(self.checksums),
            notes=list(dict.fromkeys(build.notes)),
            facts=build.facts,
            seconds=round(time.monotonic() - started, 2),
        )

    def _is_disposable(self, old: Output, new: Output, keep: bool) -> bool:
        """Whether deleting the old output loses no model or result, and nothing that a user added or edited."""
        if not old.maker or any((old.folder / name).exists() for name in old.changed_files(self.checksums)):
            return False
        if old.is_whole_folder and sum(not path.is_dir() for path in old.folder.rglob("*")) > len(old.files) + 1:
            return False
        return not keep or all(new.files.get(name, ("", ""))[1] == old.files[name][1] for name in old.files)

    def _publish(self, new: Output, wanted: Output, old: Output | None, keep: bool) -> None:
        new.save()
        if old and not self._is_disposable(old, new, keep):
            self.set_aside(old)
        elif old and old.is_whole_folder:
            shutil.rmtree(new.folder.with_name("replaced"), ignore_errors=True)
            old.folder.rename(new.folder.with_name("replaced"))
        elif old:
            for name in old.files:
                (old.folder / name).unlink(missing_ok=True)
        if wanted.is_whole_folder:
            new.folder.rename(wanted.folder)
            return
        self.set_aside(wanted.but(files=new.files))  # any other files of those names
        for name in [*new.files, new.stamp.name]:
            (new.folder / name).rename(wanted.folder / name)
