"""What is known about each trial beyond its ids: further columns of its key, and the labels of its two sides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from srekit.arrays import Ints
from srekit.data.datadir import SECOND_ENTRY, KeyedFile, Utterance, by_speaker
from srekit.data.folder import Lists
from srekit.errors import Problems, SrekitError, explain
from srekit.io.audio import read_duration
from srekit.io.columns import read_columns
from srekit.io.table import Table, spelling
from srekit.io.trial_columns import open_key, open_scores
from srekit.io.trial_ids import match_ids
from srekit.io.trials import ScoreFile, Trials, read_score_file, read_trials

GENDER, DURATION = "gender", "duration"
ENROLL, TEST = "enroll", "test"
LEAST_RATE = 1  # Hz, so that audio at any rate is measured

Labels = tuple[list[str], Ints]  # the distinct values, and (trials,) the place of each trial's among them, or -1


def _numbered(cells: Sequence[str | None]) -> Labels:
    """Sorted with shorter numbers first."""
    values = sorted(set(filter(None, cells)), key=lambda text: (len(text) if text.isdecimal() else np.inf, text))
    places = {value: place for place, value in enumerate(values)}
    return values, np.array([places.get(cell or "", -1) for cell in cells], np.int32)


@dataclass(frozen=True)
class Key:
    """A trial list as the user has it. A work folder's copy has only the ids and the labels."""

    path: Path
    columns: str | None = None  # as --key-columns gives them
    has_scores: bool = False  # it is a score file with labels

    def read(self) -> Trials:
        if self.has_scores:
            return read_score_file(self.path, self.columns, "--columns").trials
        return read_trials(self.path, columns=self.columns, option="--key-columns")

    def _open(self) -> Table:
        return (open_scores if self.has_scores else open_key)(self.path, self.columns, "")

    def headings(self) -> dict[str, int]:
        """The columns that hold no id, label or score: by heading, or else by their number from 1."""
        table = self._open()
        spare = sorted(
            [*table.free(), *(column for field, column in table.places.items() if field in ("side", "condition"))]
        )
        header = table.header
        return {(header[each] if header else "") or str(each + 1): each for each in spare}

    def column(self, name: str, trials: Trials) -> Labels | None:
        named = (at for heading, at in self.headings().items() if spelling(name) in (spelling(heading), str(at + 1)))
        if (column := next(named, None)) is None:
            return None
        table, own = self._open(), self.read()
        table.places = {field: place for field, place in table.places.items() if place != column} | {"asked": column}
        cells = read_columns(table, Problems())[0]["asked"]
        values, places = _numbered(cells.values)
        in_file = ScoreFile(self.path, own, places[cells.numbers].astype(float), [])
        try:
            return values, in_file.matched(trials).scores.astype(np.int32)
        except SrekitError:
            raise SrekitError(f"{self.path}: no longer has the trials that were scored; run the recipe again") from None


def _label(text: str) -> str:
    if not text:
        raise ValueError
    return " ".join(text.split())


def _read_labels(path: Path) -> Mapping[str, str]:
    labels = KeyedFile(path, "id label", _label, problems := Problems())
    problems.check()
    return labels


@cache
def _seconds(utterance: Utterance) -> str | None:
    start, end = utterance.span or (0, -1)
    if end >= 0 or utterance.embedded:
        return str(end - start) if end >= 0 else None
    try:
        return str(read_duration(utterance.audio, LEAST_RATE, utterance.side) - start)
    except (SrekitError, OSError) as error:
        raise SrekitError(f"--by {DURATION}: {explain(error)}; or list the seconds in utt2dur") from None


@dataclass(frozen=True)
class Labeller:
    trials: Trials
    keys: Sequence[Key]
    lists: Lists | None = None
    homes: Sequence[Path] = ()  # lists folders, in which to look for utt2* and spk2* files

    def _files(self, part: str, pattern: str) -> list[Path]:
        return [path for home in self.homes for path in sorted((home / part).glob(pattern))]

    def offered(self) -> list[str]:
        """Labels that there are, for a message."""
        names = [heading for key in self.keys if key.path.is_file() for heading in key.headings()]
        files = [path.name[4:] for part in (TEST, ENROLL) for path in self._files(part, "[us][tp][tk]2*")]
        return [*names, *(name for name in files if name not in ("spk", "utt", "dur")), *[DURATION] * bool(self.lists)]

    def _of_utterance(self, part: str, name: str) -> Callable[[Utterance], str | None] | None:
        if name == GENDER:
            return lambda each: each.gender
        for home in self.homes:
            if (path := home / part / f"utt2{'dur' if name == DURATION else name}").is_file():
                of_id = _read_labels(path)
                return lambda each: of_id.get(each.id.removesuffix(SECOND_ENTRY))
            if (path := home / part / f"spk2{name}").is_file():
                of_speaker = _read_labels(path)
                return lambda each: of_speaker.get(each.speaker)
        return _seconds if name in (DURATION, "dur") else None

    def _of_ids(self, part: str, cells: Sequence[str | None]) -> Labels | None:
        values, places = _numbered(cells)
        return (
            (values, places[self.trials.model_index if part == ENROLL else self.trials.test_index]) if values else None
        )

    def _of_side(self, part: str, name: str) -> Labels | None:
        """A model has the sum of its utterances' durations, and otherwise all their labels."""
        if not (self.lists and (of_utterance := self._of_utterance(part, name))):
            return None
        data = self.lists.parts[part]
        if part == TEST:
            return self._of_ids(part, [of_utterance(data[key]) if key in data else None for key in self.trials.tests])
        models, cells = by_speaker(data.values()), list[str | None]()
        for model in self.trials.models:
            own = list(filter(None, map(of_utterance, models.get(model, ()))))
            if own and name in (DURATION, "dur") and all(each.replace(".", "", 1).isdecimal() for each in own):
                own = [str(sum(map(float, own)))]
            cells.append(" and ".join(sorted(set(own))))
        return self._of_ids(part, cells)

    def _of_file(self, path: Path) -> Labels | None:
        """It labels the tests, unless it stands in a folder enroll/."""
        part, labels = ENROLL if path.absolute().parent.name == ENROLL else TEST, _read_labels(path)
        ids, cells = self.trials.models if part == ENROLL else self.trials.tests, [*labels.values(), None]
        return self._of_ids(part, [cells[place] for place in match_ids(ids, list(labels), {}, {})])

    def find(self, label: str) -> Labels | None:
        """A column of the key, or else a label of the test, or else of the model. `enroll/` or `test/` chooses."""
        part, _, name = label.rpartition("/")
        name = name.removeprefix("utt2").removeprefix("spk2")
        if not part:
            for key in (key for key in self.keys if key.path.is_file()):
                if (found := key.column(label, self.trials)) and found[0]:
                    return found
        sides = [part] if part else [ENROLL] if name == GENDER else [TEST, ENROLL]
        for side in (each for each in sides if each in (ENROLL, TEST)):
            if found := self._of_side(side, name):
                return found
        return self._of_file(Path(label)) if Path(label).is_file() else None
