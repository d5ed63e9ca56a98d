"""What the function that makes an output works with: a hidden folder, jobs, checkpoints, and checks of room."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from srekit.errors import SrekitError
from srekit.io.text import read_pairs, write_pairs
from srekit.run.checksums import Checksums
from srekit.run.folders import discard
from srekit.run.jobs import DEFAULT_CMD, Launcher
from srekit.run.machine import cores, memory_bytes
from srekit.run.worker import RESULT, dump, load

SUMS_A_JOB = 4  # with twice as many to add, further jobs share the adding

Result = TypeVar("Result")


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def add(total: Any, term: Any) -> Any:
    """Add arrays, or dataclasses or tuples of them. The first is changed in place."""
    if isinstance(total, tuple):
        return tuple(map(add, total, term))
    if is_dataclass(total):
        kind: Any = type(total)
        return kind(*(add(getattr(total, field.name), getattr(term, field.name)) for field in fields(total)))
    total += term
    if not np.isfinite(total).all():
        raise SrekitError("training made its sums NaN or infinite; use more data or a smaller model")
    return total


def add_files(paths: Iterable[Path]) -> Any:
    return reduce(add, map(load, paths))


class Build:
    """The output is written into `folder`, which will become `target`. A killed run finds `scratch` again."""

    def __init__(
        self,
        name: str,
        target: Path,
        launcher: Launcher,
        scratch: Path,
        log: Callable[[str], None],
        checksums: Checksums,
    ) -> None:
        self.name = name
        self.target = target
        self.launcher = launcher
        self.scratch = scratch
        self.log = log
        self.checksums = checksums
        self.notes: list[str] = []
        self.facts: dict[str, Any] = {}
        self.folder = self.emptied()

    def emptied(self) -> Path:
        shutil.rmtree(self.scratch / "output", ignore_errors=True)
        (self.scratch / "output").mkdir(parents=True)
        return self.scratch / "output"

    def say(self, message: str) -> None:
        self.log(f"  {self.name}: {message}")

    def note(self, *messages: str) -> None:
        """Say something that the results table should repeat."""
        for message in messages:
            self.say(message)
            self.notes.append(message)

    def count_jobs(self, items: int, least_per_job: int = 1) -> int:
        return max(1, min(self.launcher.nj, items // least_per_job))

    def run(
        self, name: str, function: Callable[..., Any], items: Sequence[Any], least_per_job: int = 1, **arguments: Any
    ) -> list[Path]:
        """Share the items among jobs that each call `function(job, **arguments)`, and return the jobs' folders.

        With `threaded=True`, one job gets all the items, and threads.
        """
        threaded = arguments.pop("threaded", False)
        count = 1 if threaded else self.count_jobs(len(items), least_per_job)
        shares = [items[number::count] for number in range(count)]
        folder = self.scratch / f"jobs-{name}-of{count}"
        return self.launcher.run(f"{self.name}/{name}", folder, function, shares, arguments, threaded)

    def map(self, name: str, function: Callable[..., Result], items: Sequence[Any], **arguments: Any) -> list[Result]:
        """Do as `run` does, and return what each job's function returned."""
        return [load(folder / RESULT) for folder in self.run(name, function, items, **arguments)]

    def add_up(self, name: str, function: Callable[..., Result], items: Sequence[Any], **arguments: Any) -> Result:
        """Do as `map` does, and return the sum."""
        results = [folder / RESULT for folder in self.run(name, function, items, **arguments)]
        while len(results) >= 2 * SUMS_A_JOB:
            folders = self.run(f"{name}-add{len(results)}", add_files, results, SUMS_A_JOB)
            results = [folder / RESULT for folder in folders]
        return add_files(results)

    def write_tables(self, function: Callable[..., Result], items: Sequence[Any], **arguments: Any) -> list[Result]:
        """Do as `map` does, for jobs that write Kaldi tables. The output gets one scp of each name."""
        results = []
        tables: dict[str, dict[str, str]] = {}
        for number, folder in enumerate(self.run("write", function, items, **arguments), 1):
            split = folder.rename(self.folder / f"split{number}")
            results.append(load(split / RESULT))
            (split / RESULT).unlink()
            for scp in split.glob("*.scp"):
                home = f"{self.target / split.name}/"
                entries = {key: home + entry.rpartition("/")[2] for key, entry in read_pairs(scp).items()}
                tables.setdefault(scp.name, {}).update(entries)
                scp.unlink()
        for name, entries in tables.items():
            write_pairs(self.folder / name, entries.items())
        return results

    def resume(self, start: Callable[[], Result]) -> tuple[int, Result]:
        """Return the last iteration that a killed run finished and its state, or else 0 and a new start."""
        if (self.scratch / "checkpoint").exists():
            iteration, state = load(self.scratch / "checkpoint")
            self.say(f"resuming after iteration {iteration}")
            return iteration, state
        state = start()
        self.checkpoint(0, state)
        return 0, state

    def checkpoint(self, iteration: int, state: object) -> None:
        dump((iteration, state), self.scratch / "checkpoint")
        for folder in self.scratch.glob("jobs-*"):
            discard(folder)

    def require_memory(self, sizes: str, own: float, jobs: int, per_job: float) -> None:
        """Refuse work that could not run. Count only the large arrays that are sure to exist at once.

        `own` is the step's peak between its jobs, and under another launcher all that this machine must hold.
        `sizes` are the settings to lower.
        """
        limit = memory_bytes()
        at_once = min(jobs, cores()) if self.launcher.cmd == DEFAULT_CMD else 0
        if max(own, at_once * per_job) <= limit:
            return
        least = max(own, per_job) if at_once else own  # with one job at a time
        if least <= limit:
            need = f"its {at_once} jobs need at least {_size(per_job)} of memory each"
            hint = f"lower --nj to {int(limit // per_job)} or less"
        else:
            need = f"needs at least {_size(least)} of memory"
            hint = f"lower {sizes} with --set"
        raise SrekitError(f"{self.name}: {need}, and this machine allows {_size(limit)}; {hint}")

    def require_disk(self, sizes: str, least: float) -> None:
        """Refuse work whose files could not fit. What a killed run has already written counts as room."""
        written = sum(path.stat().st_size for path in self.scratch.rglob("*") if path.is_file())
        if least > (room := shutil.disk_usage(self.scratch).free + written):
            hint = f"has room for {_size(room)}; free some space, move the work folder, or lower {sizes}"
            raise SrekitError(f"{self.name}: needs at least {_size(least)} of disk, and {self.scratch.parent} {hint}")
