"""A sweep: a work folder for each seed and each combination of the values of some settings."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.text import read_text, write_lines

FINISHED = ".sweep.json"  # the work folders that the last sweep has finished, by variant


@dataclass(frozen=True)
class SweepRun:
    assignments: Sequence[str]  # KEY=VALUE, for each setting that varies
    seed: int

    @property
    def variant(self) -> str:
        return " ".join(self.assignments)

    @property
    def folder(self) -> Path:
        """Within the sweep's."""
        plain = (re.sub(r"[^\w.,=+-]", "_", re.sub(r"[\s\[\]]", "", each)) for each in self.assignments)
        return Path(*plain, f"seed{self.seed}")


def plan_sweep(values: Mapping[str, Sequence[str]], seeds: int) -> list[SweepRun]:
    variants = list(product(*([f"{key}={value}" for value in own] for key, own in values.items())))
    runs = [SweepRun(variant, seed) for seed in range(seeds) for variant in variants]
    if len({run.folder for run in runs}) < len(runs):
        raise SrekitError("--vary: a value is given twice; give each once")
    return runs


def save_sweep(root: Path, finished: Sequence[SweepRun]) -> None:
    folders: dict[str, list[str]] = {}
    for run in finished:
        folders.setdefault(run.variant, []).append(str(run.folder))
    write_lines(root / FINISHED, [json.dumps(folders, indent=1)])


def read_sweep(root: Path) -> dict[str, list[Path]]:
    """The work folders of each variant. It is empty if the folder holds no sweep."""
    if not (root / FINISHED).is_file():
        return {}
    try:
        return {name: [root / each for each in own] for name, own in json.loads(read_text(root / FINISHED)).items()}
    except (ValueError, TypeError, AttributeError):
        raise SrekitError(
            f"{root / FINISHED}: is damaged; run the sweep again, which redoes no finished work"
        ) from None
