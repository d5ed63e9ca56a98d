"""What is known about each trial beyond its ids: further columns of its key, and the labels of its two sides."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Ints
from srekit.data.datadir import SECOND_ENTRY, DataDir, KeyedFile, Utterance, by_speaker
from srekit.data.folder import Lists, read_lists
from srekit.errors import Problems, SrekitError, explain
from srekit.io.audio import read_duration
from srekit.io.columns import IDS, read_columns
from srekit.io.table import Table, spelling
from srekit.io.trial_columns import open_key
from srekit.io.trials import ScoreFile, Trials, match_ids, parse_trials, read_trials

DURATION = "duration"
SIDES = ("test", "enroll")  # in the order in which a label is sought
LEAST_RATE = 1  # Hz, so that audio at any rate is measured

Labels = tuple[list[str], Ints]  # the distinct values, and (trials,) the place of each trial's among them, or -1


def label_name(file: str) -> str:
    return re.sub("^dur$", DURATION, re.sub("^(utt|spk)2", "", file))


def _numbered(cells: Sequence[str | None], index: Ints) -> Labels | None:
    """`index` gives each trial's cell. The values are sorted, with shorter numbers first."""
    values = sorted(set(filter(None, cells)), key=lambda text: (len(text) if text.isdecimal() else np.inf, text))
    places = {value: place for place, value in enumerate(values)}
    return (values, np.array([places.get(cell or "", -1) for cell in cells], np.int32)[index]) if values else None


class Key(NamedTuple):
    """A trial list as the user has it. A work folder's copy has only the ids and the labels."""

    path: Path
    columns: str | None = None  # as --key-columns gives them
    open: Callable[[Path, str | None], Table] = open_key  # or open_scores, for a score file with labels

    def read(self) -> Trials:
        return read_trials(self.path, columns=self.columns, option="--key-columns")

    def headings(self) -> dict[str, int]:
        """Find the columns that hold no id, label or score: by heading, or else by their number from 1."""
        table = self.open(self.path, self.columns)
        spare = table.free() + [table.places[name] for name in ("side", "condition") if name in table.places]
        return {(table.header[column] if table.header else "") or str(column + 1): column for column in spare}

    def column(self, name: str, trials: Trials) -> Labels | None:
        for heading, column in self.headings().items():
            if spelling(name) in (spelling(heading), str(column + 1)):
                table = self.open(self.path, self.columns)
                own, _ = parse_trials(table, Problems())
                table.places = {side: table.places[side] for side in IDS} | {"asked": column}
                values, numbers = read_columns(table, Problems())[0]["asked"]
                try:  # the cells' numbers are put in the order of the trials, as scores would be
                    ordered = ScoreFile(self.path, own, numbers.astype(float), []).matched(trials).scores
                except SrekitError:
                    fault = f"{self.path}: no longer has the trials that were scored"
                    raise SrekitError(f"{fault}; run the recipe again") from None
                return _numbered(values, ordered.astype(int))
        return None


def _read_labels(path: Path) -> Mapping[str, str]:
    labels = KeyedFile(path, "id label", lambda text: " ".join(text.split()), problems := Problems())
    problems.check()
    return labels


@cache
def _seconds(utterance: Utterance) -> str | None:
    start, end = utterance.span or (0, -1)
    if end < 0 and utterance.embedded:
        return None
    try:
        return str((read_duration(utterance.audio, LEAST_RATE, utterance.side) if end < 0 else end) - start)
    except (SrekitError, OSError) as error:
        raise SrekitError(f"--by {DURATION}: {explain(error)}; or list the seconds in utt2dur") from None


def lists_folders(key: Path) -> list[Path]:
    """List the lists folder that a trial list stands in, if it does."""
    folders = (place.parent for place in (key.absolute(), key.absolute().parent) if place.name == "trials")
    return [folder for folder in folders if all((folder / part).is_dir() for part in SIDES)]


class TrialList:
    """Some pairs with their labels, where more may be found about them, and the runs that scored them."""

    name = data = ""  # as its key gives them

    def __init__(self, trials: Trials, lists: Lists | None = None) -> None:
        self.trials = trials
        self.lists = lists
        self.keys: list[Key] = []
        self.folders: list[Path] = []  # lists folders, in which to look for utt2* and spk2* files
        self.scored_by: dict[Any, str] = {}  # each run's name for it
        self.notes: list[str] = []  # on the trials that stand in no row

    def add_key(self, key: Key) -> None:
        """A key that stands in a lists folder brings that folder's labels."""
        if key.path.is_file():  # a pipe cannot be read again
            self.keys.insert(0, key)
        problems = Problems()
        for folder in lists_folders(key.path):
            self.folders.append(folder)
            self.lists = self.lists or read_lists(folder, problems)
        problems.check()
        self.name = key.path.name
        self.data = (self.lists and self.lists.description) or f"the trials in {key.path}"

    def _files(self, part: str) -> dict[str, Path]:
        """By the name of its label, give the first file in that part of the folders."""
        paths = (path for folder in reversed(self.folders) for path in sorted(folder.glob(f"{part}/[us][tp][tk]2*")))
        return {label_name(path.name): path for path in paths}

    def offered(self) -> list[str]:
        """List the labels that there are, for a message."""
        labels = {*self._files("test"), *self._files("enroll"), DURATION} - {"spk", "utt", "checksum"}
        return [heading for key in self.keys for heading in key.headings()] + sorted(labels if self.lists else ())

    def _of_side(self, part: str, name: str, data: DataDir) -> Labels | None:
        """A model has the sum of its utterances' durations, and otherwise all their labels."""
        path = self._files(part).get(name)
        labels = _read_labels(path) if path else {}

        def label(utterance: Utterance) -> str | None:
            if name == "gender":
                return utterance.gender
            if path:
                return labels.get(utterance.id.removesuffix(SECOND_ENTRY) if "utt2" in path.name else utterance.speaker)
            return _seconds(utterance) if name == DURATION else None

        trials = self.trials
        if part == "test":
            return _numbered([label(data[test]) if test in data else None for test in trials.tests], trials.test_index)
        models = by_speaker(data.values())
        cells = []
        for model in trials.models:
            own = list(filter(None, map(label, models.get(model, ()))))
            if name == DURATION and "".join(own).replace(".", "").isdecimal():
                own = [str(sum(map(float, own)))]
            cells.append(" and ".join(sorted(set(own))))
        return _numbered(cells, trials.model_index)

    def find(self, label: str) -> Iterator[Labels | None]:
        """Try the columns of the key, the labels of the test and of the model, and a file of the tests' labels.

        `enroll/` or `test/` before the label chooses the side.
        """
        part, _, name = label.rpartition("/")
        name = label_name(name)
        if not part:
            yield from (key.column(label, self.trials) for key in self.keys)
        for side in ["enroll"] if name == "gender" and not part else SIDES:
            if self.lists and part in ("", side):
                yield self._of_side(side, name, self.lists.parts[side])
        if Path(label).is_file():
            labels = _read_labels(Path(label))
            cells = [*labels.values(), None]
            places = match_ids(self.trials.tests, list(labels), {}, {})
            yield _numbered([cells[place] for place in places], self.trials.test_index)
