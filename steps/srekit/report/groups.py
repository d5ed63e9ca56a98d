"""Parting trials into the rows of a table: by gender, by a column of the key, by a `utt2*` label, or by duration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.data.folder import Lists
from srekit.data.splits import GENDER_NAMES
from srekit.errors import SrekitError, some
from srekit.io.trials import NONTARGET, TARGET, Trials
from srekit.report.labels import DURATION, GENDER, Labeller

NONE = "none"
MAX_GROUPS = 100
DURATION_SHARES = (0.25, 0.5, 0.75)  # of the trials, below the edges that are chosen for the user


@dataclass(frozen=True)
class Factor:
    """What `--by` names, as LABEL or LABEL:EDGE,EDGE."""

    label: str
    edges: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Factor":
        label, colon, edges = text.rpartition(":")
        if not colon or Path(text).is_file():
            return cls(text.strip())
        try:
            return cls(label.strip(), tuple(sorted(set(_numbers(edges.split(",")).tolist()))))
        except ValueError:
            raise SrekitError(f"--by {text}: the edges are not numbers; write them as in duration:5,10") from None

    @property
    def title(self) -> str:
        side = "enroll " if Path(self.label).parent.name == "enroll" else ""
        name = Path(self.label).name.removeprefix("utt2")
        return side + (f"column {name}" if name.isdecimal() else DURATION if name == "dur" else name)


def _numbers(texts: Sequence[str]) -> Floats:
    numbers = np.array([float(text.replace(",", ".")) for text in texts])
    if not np.isfinite(numbers).all():
        raise ValueError
    return numbers


def _binned(factor: Factor, values: Sequence[str], index: Ints) -> tuple[list[str], Ints]:
    try:
        numbers = _numbers(values)
    except ValueError:
        raise SrekitError(f"--by {factor.label}: not all of {some(values)} are numbers; give no edges") from None
    quartiles = () if factor.edges else np.quantile(numbers[index[index >= 0]], DURATION_SHARES)
    edges = factor.edges or sorted({float(f"{each:.2g}") for each in quartiles})
    spans = [f"under {edges[0]:g}", *(f"{low:g} to {high:g}" for low, high in pairwise(edges)), f"from {edges[-1]:g}"]
    bins = np.append(np.searchsorted(edges, numbers, "right"), -1)
    return [f"{factor.title} {span}" for span in spans], bins[index]


def _levels(factor: Factor, labeller: Labeller) -> tuple[list[str], Ints] | None:
    """The names of the rows, and the row of each trial, or -1."""
    if not (found := labeller.find(factor.label)):
        return None
    values, index = found
    if factor.edges or factor.title.endswith(DURATION):
        return _binned(factor, values, index)
    if factor.label.removeprefix("enroll/") == GENDER and set(values) <= GENDER_NAMES.keys():
        order = np.array([*map(list(GENDER_NAMES).index, values), -1])
        return list(GENDER_NAMES.values()), order[index]
    return [f"{factor.title} {value}" for value in values], index


def by_gender(trials: Trials, lists: Lists | None) -> dict[str, Bools]:
    """By the model's gender, if there are two."""
    known = lists.model_genders() if lists else {}
    genders = np.array([known.get(model) or "" for model in trials.models])
    groups = {name: (genders == gender)[trials.model_index] for gender, name in GENDER_NAMES.items()}
    return groups if all(chosen.any() for chosen in groups.values()) else {}


class Grouping:
    """Each of `by` gives rows of its own. Labels that it joins with `+` give a row for each combination."""

    def __init__(self, by: Sequence[str]) -> None:
        self.crossings = {
            text: [Factor.parse(each) for each in ([text] if Path(text).is_file() else text.split("+"))]
            for text in by
            if text != NONE
        }
        self._found: set[str] = set()
        self._offered: dict[str, None] = {}

    def _cross(self, factors: Sequence[Factor], labeller: Labeller) -> Mapping[str, Bools] | None:
        groups = {"": np.ones(len(labeller.trials), bool)}
        for factor in factors:
            if not (levels := _levels(factor, labeller)):
                self._offered |= dict.fromkeys(labeller.offered())
                return None
            self._found.add(factor.label)
            if (count := len(groups) * len(levels[0])) > MAX_GROUPS:
                cure = f"choose a coarser label, or part numbers at a few edges, as in {factor.label}:10,20"
                raise SrekitError(f"--by {factor.label}: would make {count:,} rows, over {MAX_GROUPS}; {cure}")
            groups = {
                f"{earlier}, {name}" if earlier else name: both
                for earlier, chosen in groups.items()
                for number, name in enumerate(levels[0])
                if (both := chosen & (levels[1] == number)).any()
            }
        return groups

    def split(self, labeller: Labeller) -> tuple[dict[str, Bools], list[str]]:
        """The groups that have both classes of trial, and notes on the trials that are in none."""
        groups: dict[str, Bools] = {}
        notes, labels = [], labeller.trials.labels
        for text, factors in self.crossings.items():
            if (found := self._cross(factors, labeller)) is None:
                notes.append(f"no rows by {text}: these trials have no such label")
                continue
            if unknown := len(labels) - sum(map(np.count_nonzero, found.values())):
                notes.append(f"{unknown:,} trial(s) have no {text}, and are in none of its rows")
            whole = {name: each for name, each in found.items() if TARGET in labels[each] and NONTARGET in labels[each]}
            if lacking := [name for name in found if name not in whole]:
                notes.append(f"no row for {'; '.join(lacking)}: metrics need both target and non-target trials")
            groups |= whole
        return groups, notes

    def check_found(self) -> None:
        """Once all trial lists are split."""
        for factor in (each for factors in self.crossings.values() for each in factors):
            if factor.label not in self._found:
                known = f"choose from {', '.join(self._offered)}, or " if self._offered else ""
                cure = f"{known}give the path of a file of `test label` lines"
                raise SrekitError(f"--by {factor.label}: is no column of the key and no label of the lists; {cure}")
