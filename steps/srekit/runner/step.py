"""A script that makes stage outputs. Each is built in a hidden folder, and takes its name only when whole."""

import argparse
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from srekit.errors import NotRun, SrekitError, run_main
from srekit.runner.build import Build, say
from srekit.runner.convention import SHARE_HELP, positive, stop_on_signals
from srekit.runner.folders import check_path, claimed, discard, link_or_copy, move_aside, outdated_folder
from srekit.runner.jobs import DEFAULT_CMD, Launcher
from srekit.runner.machine import cores
from srekit.runner.outputs import StageOutput, common_provenance, digest
from srekit.runner.worker import run_launched_job

OUTDATED_HELP = "a new folder for models and scores that are replaced (default: under outdated/ beside the output)"


def job_parser(description: str | None, **paths: str) -> argparse.ArgumentParser:
    """`paths` are the positional arguments with their help; the last is the output."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, meaning in paths.items():
        parser.add_argument(name, type=Path, help=meaning)
    parser.add_argument("--nj", type=positive, default=cores(), help="jobs (default: one a core)")
    parser.add_argument("--cmd", default=DEFAULT_CMD, help="launcher (default: %(default)s)")
    parser.add_argument("--log-dir", type=Path, help="for the jobs' logs (default: log/ beside the output)")
    parser.add_argument("--outdated", type=Path, metavar="DIR", help=OUTDATED_HELP)
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="WORK", help=SHARE_HELP)
    parser.add_argument("--force", action="store_true", help="redo the work even if it is up to date")
    parser.set_defaults(path_names=list(paths))
    return parser


class Step:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self.args = parser.parse_args()
        self.paths: dict[str, Path] = {name: getattr(self.args, name).resolve() for name in self.args.path_names}
        *reads, self.output = self.paths.values()
        self.reads: list[Path | str] = [*reads]  # no output may hold a path that is read
        check_path(self.output)
        self.launcher = Launcher(self.args.cmd, self.args.nj, self.args.log_dir or self.home / "log")
        self.outdated: Path = self.args.outdated or outdated_folder(self.home)
        threadpool_limits(1)  # M-steps are many small solves, where BLAS threads spin, and stall on a busy machine

    @property
    def home(self) -> Path:
        """Where the logs and what is outdated go."""
        return self.output.parent

    def locate(self, name: str) -> Path:
        return self.output

    def changed_setting(self, recorded: dict[str, Any]) -> str | None:
        """The first setting that is no longer as a stamp recorded it. Those that the stamp lacks are None."""
        return None

    def make(
        self,
        name: str,
        build_function: Callable[[Build], None],
        inputs: Sequence[StageOutput] = (),
        settings: Mapping[str, Any] | None = None,
        data: Any = None,
        optional: Sequence[StageOutput] = (),
        trained: bool = False,
    ) -> StageOutput:
        """Make an output, unless it was made from the same inputs, settings and list `data`.

        If an input was not run, nor is this; that does not hold for the `optional` inputs. One that is `trained` is
        never deleted when it is made again, but moved aside.
        """
        ancestors = [*inputs, *optional]
        inherited = {key: value for output in ancestors for key, value in output.settings.items()}
        recorded, notes = inherited | dict(settings or {}), [note for output in ancestors for note in output.notes]
        plan = StageOutput(self.locate(name), name, "", digest(data), recorded, common_provenance(ancestors))
        plan = replace(plan, maker=Path(sys.argv[0]).name, notes=notes)
        old = self._replaceable(plan, [*self.reads, *(output.path for output in ancestors)])

        reason = old and ("forced by --stage" if self.args.force else self._why_outdated(old, plan, settings or {}))
        scratch = plan.path.with_name(f".{plan.path.name}.partial-{digest([plan.data, recorded, plan.ancestors])}")
        _discard_leftovers(plan.path, keep=None if self.args.force or (old and not reason) else scratch)
        if old and not reason:
            if (current := old.checked().follow_move()) != old:
                current.save()
            say(f"  {name}: " + (f"not run: {old.not_run}" if old.not_run else "up to date"))
            return current
        if reason:
            say(f"  {name}: redoing: {reason}")
        with claimed(scratch, plan.path):
            twins = [] if self.args.force else self._twins(plan, settings or {})
            twin = next((each for each in twins if _take(each, scratch / "output")), None)
            if twin:
                folder = scratch / "output"
                output = replace(StageOutput.open(folder), path=plan.path)
            else:
                output, folder = self._build(plan, inputs, build_function, scratch)
            if old and ((trained and old.files) or old.maker != plan.maker or not old.holds_only_its_own()):
                say(f"  {name}: the earlier one is kept in {move_aside(old.path, self.outdated / name)}")
            elif old:
                shutil.rmtree(scratch / "replaced", ignore_errors=True)
                old.path.rename(scratch / "replaced")
            folder.rename(plan.path)
        discard(scratch)
        if twin:
            (output := output.follow_move()).save()
        done = f"taken from {twin.path}" if twin else f"done in {output.seconds:.1f} s"
        say(f"  {name}: " + (f"not run: {output.not_run}" if output.not_run else done))
        return output

    def _twins(self, plan: StageOutput, settings: Iterable[str]) -> Iterator[StageOutput]:
        """In the folders of --share: outputs that would be up to date here."""
        for other in filter(None, (StageOutput.find(work / plan.name) for work in self.args.share)):
            same_kind = (other.name, other.maker, other.format_version) == (plan.name, plan.maker, plan.format_version)
            if same_kind and not self._why_outdated(other, plan, settings):
                yield other

    @staticmethod
    def _replaceable(plan: StageOutput, reads: Iterable[Path | str]) -> StageOutput | None:
        """What stands in the output's place, which must be an earlier one of its kind."""
        path, old, cure = plan.path, StageOutput.find(plan.path), "choose another output folder"
        if held := next((each for each in reads if f"{each}/".startswith(f"{path}/")), None):
            raise SrekitError(f"{path}: would be overwritten, and the input {held} with it; {cure}")
        if old is None and path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise SrekitError(f"{path}: was not made by srekit and would be overwritten; {cure}")
        if old and (old.name != plan.name or old.maker not in ("", plan.maker)):
            raise SrekitError(
                f"{path}: holds {old.name} from {old.maker or 'another step'}, which would be lost; {cure}"
            )
        return old

    def _why_outdated(self, old: StageOutput, plan: StageOutput, settings: Iterable[str]) -> str | None:
        if key := self.changed_setting(dict.fromkeys(settings) | old.settings):
            return f"the setting `{key}` changed"
        if old.data != plan.data:
            return "its lists or audio changed"
        if old.ancestors != plan.ancestors:
            return "an earlier result changed"
        return "a file is missing" if old.missing_files() else None

    def _build(
        self, plan: StageOutput, inputs: Sequence[StageOutput], build_function: Callable[[Build], None], scratch: Path
    ) -> tuple[StageOutput, Path]:
        """The output, and the hidden folder that holds it."""
        started, not_run = time.monotonic(), next(filter(None, (each.not_run for each in inputs)), None)
        build = Build(plan, self.launcher, scratch)
        try:
            if not not_run:
                build_function(build)
        except NotRun as refusal:
            not_run, build = str(refusal), Build(plan, self.launcher, scratch)
        files = sorted(str(file.relative_to(build.folder)) for file in build.folder.rglob("*") if file.is_file())
        hidden = replace(
            replace(plan, path=build.folder).measured(files),
            id=uuid.uuid4().hex[:16],
            made_in=str(plan.path.absolute()),
            tables=build.tables,
            not_run=not_run,
            notes=list(dict.fromkeys([*plan.notes, *build.notes])),
            outcome=build.outcome.model_dump(mode="json") if build.outcome else {},
            seconds=round(time.monotonic() - started, 2),
        )
        hidden.save()
        return replace(hidden, path=plan.path), build.folder


def _take(twin: StageOutput, folder: Path) -> bool:
    """Copy it, unless it is damaged. It keeps its id, so that what was made from it can be taken too."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        for name in twin.files:
            link_or_copy(twin.path / name, folder / name)
        copy = replace(twin, path=folder, made_in=str(folder.absolute())).checked()  # its scp files too
    except (SrekitError, FileNotFoundError):
        say(f"  {twin.name}: not taken from {twin.path}, which has changed since it was made")
        return False
    replace(copy, made_in="").save()
    return True


def _discard_leftovers(path: Path, keep: Path | None) -> None:
    """Of killed runs that cannot be resumed."""
    for leftover in path.parent.glob(".*.partial-*"):
        if leftover.name.startswith(f".{path.name}.partial-") and leftover != keep:
            claimed(leftover, path).close()
            discard(leftover)


def run_step(main: Callable[[], None]) -> NoReturn:
    """Run a step's script: as the step, or as one of the jobs that it started."""
    if sys.argv[1:2] == ["--job"]:
        run_main(lambda: run_launched_job(Path(sys.argv[2]), sys.argv[3]))
    stop_on_signals()
    run_main(main)
