"""The work folder as a whole: claiming it, and setting aside scores that no longer match it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from srekit.data.calibration import CALIBRATION_SETS
from srekit.data.folder import PARTS
from srekit.errors import SrekitError
from srekit.io.checksum import file_digest
from srekit.io.text import write_lines
from srekit.pipeline.home import has_saved_config
from srekit.pipeline.layout import CONFIG, SUMMARIES
from srekit.pipeline.stage import WorkStep
from srekit.runner.build import say
from srekit.runner.folders import check_path, copy_aside, move_aside
from srekit.runner.outputs import StageOutput

WRITTEN = ".written.json"  # the checksums of the settings and summaries that we wrote in a folder, and their sources


def _refuse_others_files(folder: Path, names: tuple[str, ...], cure: str) -> None:
    for name in names:
        if (folder / name).exists():
            raise SrekitError(f"{folder / name}: was not written by this step and would be lost; {cure}")


def check_work(work: Path, corpus: Path) -> None:
    """Refuse a work folder in which this run would write to its input, or over what is not its own."""
    work, corpus = work.resolve(), corpus.resolve()
    check_path(work)
    check_path(corpus)
    read = [(corpus / name).resolve() for name in (*PARTS, "trials", "roles", *CALIBRATION_SETS)]
    if work == corpus or corpus.is_relative_to(work / "lists") or any(map(work.is_relative_to, read)):
        raise SrekitError(f"{corpus}: inputs are never written to; choose another --work")
    if work.exists() and not work.is_dir():
        raise SrekitError(f"{work}: is not a folder; choose another --work")
    if output := StageOutput.find(work):
        raise SrekitError(f"{work}: holds {output.name}, which a step may replace; choose another --work")
    if not has_saved_config(work):
        _refuse_others_files(work, (CONFIG, *SUMMARIES), "choose another --work")


def retire_outdated(step: WorkStep) -> None:
    """Move outdated scores aside, with the tables that show them and their settings, so that none passes for fresh."""
    work = step.work
    outputs = filter(None, map(StageOutput.find, [*work.root.glob("scores/[!.]*"), *work.root.glob("decisions/[!.]*")]))
    if outdated := [output.path for output in outputs if not work.is_current(output)]:
        say(f"  moving outdated scores to {step.outdated}: {', '.join(sorted({path.name for path in outdated}))}")
        for path in [work.root / name for name in SUMMARIES if (work.root / name).exists()] + outdated:
            move_aside(path, step.outdated / path.relative_to(work.root))
        if (work.root / CONFIG).exists() and not (step.outdated / CONFIG).exists():
            copy_aside(work.root / CONFIG, step.outdated / CONFIG)


def _written(folder: Path) -> dict[str, str]:
    return json.loads((folder / WRITTEN).read_bytes()) if (folder / WRITTEN).exists() else {}


def _record(folder: Path, names: Sequence[str], source: str) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in names} | {f"{name} from": source for name in names if source}


def _note_written(folder: Path, names: Sequence[str], source: str = "") -> None:
    write_lines(folder / WRITTEN, [json.dumps(_written(folder) | _record(folder, names, source))])


def is_written(step: WorkStep, *names: str, source: str) -> bool:
    """Whether these files are as `rewriting` left them, from the same source."""
    if step.args.force or not all((step.output / name).is_file() for name in names):
        return False
    return _record(step.output, names, source).items() <= _written(step.output).items()


@contextmanager
def rewriting(step: WorkStep, *names: str, source: str = "") -> Iterator[None]:
    """Around the writing of these files in the step's output. One that is not as we left it is first copied aside.

    `source` is a digest of all that they are made from.
    """
    written = _written(step.output)
    for name in names:
        path = step.output / name
        if path.is_file() and written.get(name) != file_digest(path):
            say(f"  {name}: the earlier one is kept in {copy_aside(path, step.outdated / name)}")
    yield
    _note_written(step.output, names, source)


def prepare_summaries(step: WorkStep) -> None:
    """Before stage 11 writes to its output, which is usually the work folder itself."""
    if step.output == step.work.root and has_saved_config(step.output):
        retire_outdated(step)
    elif has_saved_config(step.output):
        raise SrekitError(
            f"{step.output}: holds another run, whose results would be lost; choose another output folder"
        )
    elif not (step.output / WRITTEN).exists():
        _refuse_others_files(step.output, SUMMARIES, "choose another output folder")
        _note_written(step.output, [])
