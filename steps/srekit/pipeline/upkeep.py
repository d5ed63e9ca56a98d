"""The work folder as a whole: claiming it, and setting aside scores that no longer match it."""

import shutil
from pathlib import Path

from srekit.data.calibration import CALIBRATION_SETS
from srekit.data.folder import PARTS
from srekit.errors import SrekitError
from srekit.pipeline.layout import CONFIG, SUMMARIES
from srekit.pipeline.saved_config import has_saved_config
from srekit.pipeline.stage import WorkStep
from srekit.runner.build import say
from srekit.runner.folders import check_path, move_aside
from srekit.runner.outputs import StageOutput

CLAIM = ".results"  # marks a folder other than the work folder in which stage 11 may replace its tables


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
            shutil.copy(work.root / CONFIG, step.outdated / CONFIG)


def prepare_summaries(step: WorkStep) -> None:
    """Before stage 11 writes to its output, which is usually the work folder itself."""
    if step.output == step.work.root and has_saved_config(step.output):
        retire_outdated(step)
    elif not (step.output / CLAIM).exists():
        _refuse_others_files(step.output, SUMMARIES, "choose another output folder")
        step.output.mkdir(parents=True, exist_ok=True)
        (step.output / CLAIM).touch()
