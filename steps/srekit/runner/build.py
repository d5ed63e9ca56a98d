"""Making a product: in a hidden folder, which a killed run resumes, and which takes its name only when whole."""

import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from srekit.errors import NotRun, SrekitError
from srekit.io.ark import read_scp
from srekit.io.models import save_model
from srekit.io.text import read_pairs, write_pairs
from srekit.runner.folders import claimed, discard
from srekit.runner.jobs import Launcher
from srekit.runner.products import FRAME_COUNTS, STAMP, Product, digest, rehome


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Build:
    """What a step's build function works with. It writes into `folder`."""

    def __init__(self, plan: Product, launcher: Launcher, scratch: Path) -> None:
        self.plan, self.launcher, self.scratch = plan, launcher, scratch
        self.folder = scratch / "product"
        self.notes: list[str] = []
        self.facts: dict[str, Any] = {}
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def say(self, message: str) -> None:
        say(f"  {self.plan.name}: {message}")

    def note(self, *messages: str) -> None:
        """Say something that the results table should repeat."""
        for message in messages:
            self.say(message)
            self.notes.append(message)

    def run(self, name: str, function: Callable[..., None], items: Sequence[Any], /, **arguments: Any) -> list[Path]:
        """Share the items among jobs that each call `function(job, **arguments)`. Return the jobs' folders."""
        return self.launcher.run(f"{self.plan.name}/{name}", self.scratch, function, items, **arguments)

    def save(self, stem: str, model: Any) -> None:
        save_model(self.folder / f"{stem}.npz", model, self.plan.settings)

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

    def gather_tables(self, outputs: Sequence[Path], *stems: str) -> None:
        """Take in the jobs' folders, with one scp over the arks of each stem."""
        merged: dict[str, dict[str, str]] = {stem: {} for stem in stems}
        for number, output in enumerate(outputs, 1):
            split = output.rename(self.folder / f"split{number}")
            for stem in stems:
                merged[stem] |= rehome(read_scp(split / f"{stem}.scp"), self.plan.path / split.name, depth=1)
            for path in split.iterdir():
                if path.is_dir():
                    shutil.rmtree(path)
                elif path.suffix != ".ark":
                    path.unlink()
        for stem, locations in merged.items():
            write_pairs(self.folder / f"{stem}.scp", locations.items())
            self.facts.setdefault("entries", {})[stem] = len(locations)

    def write_frame_counts(self, keys: Iterable[str], speech_frames: Mapping[str, int]) -> None:
        write_pairs(self.folder / FRAME_COUNTS, ((key, speech_frames.get(key, 0)) for key in keys))


def gather_pairs(outputs: Sequence[Path], name: str) -> dict[str, str]:
    return {key: value for output in outputs for key, value in read_pairs(output / name).items()}


def _changed_key(key: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        name = next(name for name in new | old if old.get(name, ...) != new.get(name, ...))
        return _changed_key(f"{key}.{name}", old.get(name), new.get(name))
    return key


def _why_outdated(old: Product, plan: Product) -> str | None:
    for key, value in plan.settings.items():
        if old.settings.get(key) != value:
            return f"the setting `{_changed_key(key, old.settings.get(key), value)}` changed"
    if old.data != plan.data:
        return "its lists or audio changed"
    if old.ancestors != plan.ancestors:
        return "an earlier result changed"
    return "a file is missing" if old.missing_files() else None


def make_product(
    plan: Product, inputs: Sequence[Product], build_function: Callable[[Build], None], launcher: Launcher, force: bool
) -> Product:
    """Make `plan.path` unless it is up to date. With `force`, even what a killed run left is not used."""
    path, old = plan.path, Product.find(plan.path)
    if old is None and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SrekitError(f"{path}: was not made by srekit and would be overwritten; choose another output folder")
    reason = old and ("forced by --stage" if force else _why_outdated(old, plan))
    scratch = path.with_name(f".{path.name}.partial-{digest([plan.data, plan.settings, plan.ancestors])}")
    resumable = None if force or (old and not reason) else scratch
    for leftover in path.parent.glob(".*.partial-*"):
        if leftover.name.startswith(f".{path.name}.partial-") and leftover != resumable:
            claimed(leftover, path).close()
            discard(leftover)
    if old and not reason:
        old.check_files()
        say(f"  {plan.name}: " + (f"not run: {old.not_run}" if old.not_run else "up to date"))
        return old.follow_move()
    if reason:
        say(f"  {plan.name}: redoing: {reason}")
    with claimed(scratch, path):
        product = _build(plan, inputs, build_function, launcher, scratch)
    discard(scratch)
    say(f"  {plan.name}: " + (f"not run: {product.not_run}" if product.not_run else f"done in {product.seconds:.1f} s"))
    return product


def _build(
    plan: Product, inputs: Sequence[Product], build_function: Callable[[Build], None], launcher: Launcher, scratch: Path
) -> Product:
    path, started, not_run = plan.path, time.monotonic(), next(filter(None, (each.not_run for each in inputs)), None)
    build = Build(plan, launcher, scratch)
    try:
        if not not_run:
            build_function(build)
    except NotRun as refusal:
        not_run, build = str(refusal), Build(plan, launcher, scratch)
    files = sorted(file for file in build.folder.rglob("*") if file.is_file())
    product = replace(
        plan,
        id=uuid.uuid4().hex[:16],
        made_in=str(path.absolute()),
        files={str(file.relative_to(build.folder)): file.stat().st_size for file in files},
        not_run=not_run,
        notes=list(dict.fromkeys([*plan.notes, *build.notes])),
        facts=build.facts,
        seconds=round(time.monotonic() - started, 2),
    )
    replace(product, path=build.folder).save()
    if (path / STAMP).exists():
        shutil.rmtree(scratch / "replaced", ignore_errors=True)
        path.rename(scratch / "replaced")
    build.folder.rename(path)
    return product
