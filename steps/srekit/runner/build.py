"""What the function that makes a stage output works with: a hidden folder, jobs, checkpoints, and checks of room."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from srekit.errors import SrekitError
from srekit.io.ark import read_scp
from srekit.io.models import save_model
from srekit.io.sums import add_arrays, file_names, join_slices
from srekit.io.text import read_pairs, write_pairs
from srekit.runner.jobs import DEFAULT_CMD, Launcher
from srekit.runner.machine import cores, memory_bytes
from srekit.runner.outputs import StageOutput, rehome
from srekit.runner.worker import Job

SLICE_BYTES = 1 << 30  # of sums to read; fewer do not repay starting a job
SLICING_PASSES = 2  # the slices are written, and read again

Sums = TypeVar("Sums")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def add_slice(job: Job, outputs: Sequence[Path], names: Sequence[str], slices: int) -> None:
    (number,) = job
    for name in names:
        np.save(job.folder / name, add_arrays([each / name for each in outputs], number, slices))


class Build:
    """The output is written into `folder`. A killed run finds `scratch` again."""

    def __init__(self, plan: StageOutput, launcher: Launcher, scratch: Path) -> None:
        self.plan, self.name, self.launcher, self.scratch = plan, plan.name, launcher, scratch
        self.folder = scratch / "output"
        self.notes: list[str] = []
        self.tables: dict[str, int] = {}
        self.outcome: BaseModel | None = None
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def say(self, message: str) -> None:
        say(f"  {self.name}: {message}")

    def note(self, *messages: str) -> None:
        """Say something that the results table should repeat."""
        for message in messages:
            self.say(message)
            self.notes.append(message)

    def run(self, name: str, function: Callable[..., None], items: Sequence[Any], /, **task: Any) -> list[Path]:
        """Share the items among jobs that each call `function(job, **task)`, and return the jobs' folders.

        `Launcher.run` names the keywords that it takes for itself.
        """
        return self.launcher.run(f"{self.name}/{name}", self.scratch, function, items, **task)

    def add_up(self, outputs: Sequence[Path], kind: type[Sums]) -> Sums:
        """The total of what the jobs gave to `save_sums`.

        Where that is much, further jobs each add one slice of every array, so that the time does not grow with the
        number of jobs. The terms are added in the same order either way.
        """
        names = file_names(kind)
        size = sum((outputs[0] / name).stat().st_size for name in names.values())
        spared = (len(outputs) - SLICING_PASSES) * size
        if (slices := self.count_jobs(spared // SLICE_BYTES)) == 1:
            totals = {field: add_arrays([each / name for each in outputs]) for field, name in names.items()}
        else:
            task = {"outputs": list(outputs), "names": list(names.values()), "slices": slices}
            sliced = self.run(f"sum-{kind.__name__}", add_slice, range(slices), **task)
            totals = {field: join_slices([each / name for each in sliced]) for field, name in names.items()}
        return kind(**{field: total[()] for field, total in totals.items()})

    def count_jobs(self, items: int, least_per_job: int = 1) -> int:
        return self.launcher.count_jobs(items, least_per_job)

    def save(self, models: Mapping[str, Any]) -> None:
        for name, parameters in models.items():
            save_model(self.folder / f"{name}.npz", parameters, self.plan.settings)

    def checkpoint(self, iteration: int) -> Path:
        return self.scratch / f"iteration{iteration}.npz"

    def iterations(self, last: int) -> Iterator[int]:
        """Count from 0 to `last`, skipping what a killed run finished. Each turn must write its checkpoint."""
        done = max((each for each in range(last + 1) if self.checkpoint(each).exists()), default=-1)
        if done >= 0:
            self.say(f"resuming after iteration {done}")
        for iteration in range(done + 1, last + 1):
            yield iteration
            self.checkpoint(iteration - 1).unlink(missing_ok=True)
            self.launcher.discard_outputs(self.scratch)

    def gather_tables(self, outputs: Sequence[Path], *names: str) -> None:
        """Take in the jobs' folders, with one scp over the arks of each name."""
        merged: dict[str, dict[str, str]] = {name: {} for name in names}
        for number, output in enumerate(outputs, 1):
            split = output.rename(self.folder / f"split{number}")
            for name in names:
                merged[name] |= rehome(read_scp(split / f"{name}.scp"), self.plan.path / split.name, depth=1)
            for path in split.iterdir():
                if path.suffix != ".ark":
                    path.unlink()
        for name, locations in merged.items():
            write_pairs(self.folder / f"{name}.scp", locations.items())
            self.tables[name] = len(locations)

    def require_memory(self, sizes: str, own: float, jobs: int, each: float) -> None:
        """Refuse work that could not run. Count only the large arrays that are sure to exist at once.

        `own` is the step's peak between its jobs, and under another launcher all that this machine must hold.
        `sizes` are the settings to lower.
        """
        limit, at_once = memory_bytes(), min(jobs, cores()) if self.launcher.cmd == DEFAULT_CMD else 0
        if max(own, at_once * each) <= limit:
            return
        least = max(own, each) if at_once else own  # with one job at a time
        if least <= limit:
            need = f"its {at_once} jobs need at least {_size(each)} of memory each"
            cure = f"lower --nj to {int(limit // each)} or less"
        else:
            need = f"needs at least {_size(least)} of memory"
            cure = f"lower {sizes} with --set"
        raise SrekitError(f"{self.name}: {need}, and this machine allows {_size(limit)}; {cure}")

    def require_disk(self, sizes: str, least: float, likely: float = 0) -> None:
        """What a killed run has already written counts as room."""
        written = sum(path.stat().st_size for path in self.scratch.rglob("*") if path.is_file())
        room = shutil.disk_usage(self.scratch).free + written
        cure = f"has room for {_size(room)}; free some space, move the work folder, or lower {sizes}"
        if least > room:
            raise SrekitError(f"{self.name}: needs at least {_size(least)} of disk, and {self.scratch.parent} {cure}")
        if likely > room:
            self.say(f"warning: will need about {_size(likely)} of disk, and {self.scratch.parent} {cure}")


def gather_pairs(outputs: Sequence[Path], name: str) -> dict[str, str]:
    return {key: value for output in outputs for key, value in read_pairs(output / name).items()}
