"""Trial lists and score files. Both run to millions of lines, so they are read and written by column."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.errors import Problems, SrekitError
from srekit.io.columns import Column, read_columns
from srekit.io.containers import without_audio_suffix
from srekit.io.ctm import SIDES
from srekit.io.table import Table, spelling
from srekit.io.text import replacing
from srekit.io.trial_columns import open_key, open_scores

TARGET, NONTARGET, UNLABELLED = 1, 0, -1
NOT_A_LABEL = 2
LABELS = dict.fromkeys(["target", "tgt", "true", "1"], TARGET)
LABELS |= dict.fromkeys(["nontarget", "non-target", "imp", "impostor", "imposter", "false", "0"], NONTARGET)
LABELS[""] = UNLABELLED
WRITE_ROWS = 1 << 16
NO_ROW, SEVERAL_ROWS = -1, -2

TrialRows = list[tuple[str, str, int]]  # model, test, label
Sides = Mapping[str, tuple[str, str]]  # test → its segment and side, where a file has a side column


def _distinct(codes: Ints) -> tuple[list[int], Ints]:
    """Return the codes that occur, in the order of their first rows, and (rows,) which of them each row has."""
    import pyarrow as pa

    encoded = pa.array(codes).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _sorted(codes: Ints) -> tuple[Ints, Ints]:
    """Sort the codes in place, and say where each stood. Sorting both as one number takes a fifth of the time."""
    bits = len(codes).bit_length()
    if codes.max(initial=0) >> (63 - bits):
        return np.sort(codes), np.argsort(codes, kind="stable")
    codes <<= bits
    codes |= np.arange(len(codes), dtype=np.int32)
    codes.sort()
    order = codes.astype(np.int32) & (1 << bits) - 1
    codes >>= bits
    return codes, order


@dataclass(frozen=True)
class Trials:
    models: list[str]  # each name once
    tests: list[str]
    model_index: Ints  # (trials,)
    test_index: Ints  # (trials,)
    labels: Ints  # (trials,) TARGET, NONTARGET or UNLABELLED
    lines: Ints  # (trials,) where each stands in its file
    sides: Sides = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def name(self, trial: int) -> str:
        return f"{self.models[self.model_index[trial]]} {self.tests[self.test_index[trial]]}"

    def rows(self) -> Iterator[tuple[str, str, int]]:
        """Yield the model, the test and the line of each."""
        for model, test, line in np.column_stack([self.model_index, self.test_index, self.lines]).tolist():
            yield self.models[model], self.tests[test], line

    def subset(self, kept: Bools) -> "Trials":
        models, model_index = _distinct(self.model_index[kept])
        tests, test_index = _distinct(self.test_index[kept])
        names = [self.models[model] for model in models], [self.tests[test] for test in tests]
        return Trials(*names, model_index, test_index, self.labels[kept], self.lines[kept])

    def codes(self) -> Ints:
        """One number for each pair of model and test."""
        codes = np.multiply(self.model_index, len(self.tests), dtype=np.int64)
        codes += self.test_index
        return codes

    def repeats(self) -> Iterator[tuple[int, int]]:
        """Yield the (first, later) positions of trials that stand more than once."""
        codes = self.codes().astype(np.min_scalar_type(len(self.models) * len(self.tests)))  # narrow ones sort sooner
        codes.sort()
        if (codes[1:] != codes[:-1]).all():
            return
        codes, order = _sorted(self.codes())
        for place in np.flatnonzero(codes[1:] == codes[:-1]):
            yield int(order[place]), int(order[place + 1])


def make_trials(rows: Sequence[tuple[str, str, int]]) -> Trials:
    models = Column.of(row[0] for row in rows)
    tests = Column.of(row[1] for row in rows)
    labels = np.array([row[2] for row in rows], np.int8)
    return Trials(models.values, tests.values, models.numbers, tests.numbers, labels, np.arange(1, len(rows) + 1))


def _pairs(first: Column, second: Column) -> tuple[list[tuple[str, str]], Ints]:
    """Return the distinct pairs of cells, and (rows,) which of them each row has."""
    size = len(second.values)
    codes, numbers = _distinct(first.numbers.astype(np.int64) * size + second.numbers)
    return [(first.values[code // size], second.values[code % size]) for code in codes], numbers


def _labels(path: Path, columns: dict[str, Column], lines: Ints, problems: Problems) -> Ints:
    if "speaker" in columns:
        pairs, numbers = _pairs(columns["model"], columns["speaker"])
        return np.array([model == speaker for model, speaker in pairs], np.int8)[numbers]
    if "label" not in columns:
        return np.full(len(lines), UNLABELLED, np.int8)
    words, numbers = columns["label"]
    labels = np.array([LABELS.get(word.lower(), NOT_A_LABEL) for word in words], np.int8)[numbers]
    for row in np.flatnonzero(labels == NOT_A_LABEL):
        cure = "write target or nontarget, or if these are scores, give the key in this file's place"
        problems.add(path, f"the label is {words[numbers[row]]!r}", cure, lines[row])
    return labels


def parse_trials(table: Table, problems: Problems) -> tuple[Trials, Floats]:
    """Return the trials of a table, repeated or not, and its scores if it has any.

    If it gives some segment with both its sides, its tests are named `segment-A` and `segment-B`. If it gives some
    trial under several conditions, its models are named `model@condition`.
    """
    columns, scores, lines = read_columns(table, problems)
    models, tests = columns["model"], columns["test"]
    sides = {}
    if side := columns.get("side"):
        letters = ("AB"[SIDES[cell.lower()]] if cell.lower() in SIDES else cell for cell in side.values)
        pairs, numbers = _pairs(tests, side.renamed(letters))
        names = [name_with_side(*pair) if len(pairs) > len(tests.values) else pair[0] for pair in pairs]
        sides = {name: pair for name, pair in zip(names, pairs, strict=True) if pair[1]}
        tests = Column(names, numbers).renamed(names)
    labels = _labels(table.path, columns, lines, problems)
    trials = Trials(models.values, tests.values, models.numbers, tests.numbers, labels, lines, sides)
    if "condition" in columns and any(trials.repeats()):
        pairs, numbers = _pairs(models, columns["condition"])
        trials = replace(trials, models=list(map("@".join, pairs)), model_index=numbers)
    return trials, scores


def _check_repeats(path: Path, trials: Trials, problems: Problems, cure: str) -> None:
    for first, later in trials.repeats():
        problems.add(path, f"{trials.name(later)} repeats line {trials.lines[first]}", cure, trials.lines[later])


def _cure_of_repeats(table: Table, cure: str) -> str:
    spare = " or ".join(map(table.describe, table.holding(bool)))
    return f"keep one, or if {spare} holds conditions, {cure}" if spare else "keep one"


def read_trials(path: Path, problems: Problems | None = None, columns: str | None = None, option: str = "") -> Trials:
    """Faults go to `problems`, or are raised. `columns` is what the user gave with `option`."""
    found = Problems() if problems is None else problems
    before = len(found)
    table = open_key(path, columns, option)
    trials, _ = parse_trials(table, found)
    if not len(trials) and len(found) == before:
        found.add(path, "holds no trials", "add some or remove the file")
    _check_repeats(path, trials, found, _cure_of_repeats(table, "make a list for each"))
    if problems is None:
        found.check()
    return trials


def name_with_side(segment: str, side: str) -> str:
    return f"{without_audio_suffix(segment)}-{side}" if side else segment


def match_ids(given: Sequence[str], wanted: Sequence[str], given_sides: Sides, wanted_sides: Sides) -> Ints:
    """Find each given id's position among the wanted ones, or -1. A spelling that fits two ids matches neither."""

    def spelt(names: Sequence[str], sides: Sides, numbers: Iterable[int], way: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for number in numbers:
            name = names[number]
            segment, side = sides.get(name, (name, ""))
            if way != "exact":
                name = (
                    name_with_side(segment, side)
                    if way == "with side"
                    else normalize("NFC", without_audio_suffix(segment))
                )
            found[name] = -1 if name in found else number
        return found

    positions = np.full(len(given), -1, np.int32)
    for way in ["with side"] if given_sides and wanted_sides else ["exact", "with side", "bare"]:
        sought = spelt(wanted, wanted_sides, set(range(len(wanted))).difference(positions.tolist()), way)
        for name, number in spelt(given, given_sides, np.flatnonzero(positions < 0).tolist(), way).items():
            if number >= 0:
                positions[number] = sought.get(name, -1)
    return positions


def _find_rows(own: Trials, key: Trials) -> Ints | slice:
    """Give each trial of the key its row among our `own`, or else NO_ROW or SEVERAL_ROWS."""
    models = match_ids(own.models, key.models, {}, {})[own.model_index]
    tests = match_ids(own.tests, key.tests, own.sides, key.sides)[own.test_index]
    if np.array_equal(models, key.model_index) and np.array_equal(tests, key.test_index):
        return slice(None)
    given, rows = _sorted(np.where(np.minimum(models, tests) < 0, -1, models.astype(np.int64) * len(key.tests) + tests))
    wanted, order = _sorted(key.codes())  # a search in order stays in the cache
    if not np.array_equal(given, wanted):
        first = given.searchsorted(wanted)
        counts = given.searchsorted(wanted, "right") - first
        rows = np.select([counts == 1, counts == 0], [np.append(rows, 0)[first], NO_ROW], SEVERAL_ROWS)
    found = np.empty(len(key), np.intp)
    found[order] = rows
    return found


@dataclass(frozen=True)
class ScoreFile:
    path: Path
    trials: Trials  # labelled, if the file has a label column
    scores: Floats  # (trials,) as they stand in the file
    notes: list[str]  # on how it was read
    distances: bool = False  # their heading says that targets score lower
    repeat_cure: str = "keep one score"

    def check_repeats(self) -> None:
        _check_repeats(self.path, self.trials, problems := Problems(), self.repeat_cure)
        problems.check()

    def matched(self, key: Trials) -> "ScoreFile":
        """Give the scores of the key's trials, in its order. Each must have one, and other scores are left out."""
        own = self.trials
        notes = list(self.notes)
        rows: Any = _find_rows(own, key)  # a slice is never NO_ROW
        cure = "score every trial"
        if key and own and np.all(rows == NO_ROW):
            turned = Trials(own.tests, own.models, own.test_index, own.model_index, own.labels, own.lines)
            if not own.sides and np.any((rows := _find_rows(turned, key)) != NO_ROW):
                notes.append("read as `test model`, since that alone fits the key")
            else:
                cure = f"spell the ids as the trial list does (line {own.lines[0]} of the scores has {own.name(0)})"
        problems = Problems()
        for trial in np.flatnonzero(rows == NO_ROW).tolist():
            problems.add(self.path, f"no score for {key.name(trial)} (trial list line {key.lines[trial]})", cure)
        for trial in np.flatnonzero(rows == SEVERAL_ROWS).tolist():
            problems.add(self.path, f"{key.name(trial)} is scored more than once", self.repeat_cure)
        problems.check()
        labels = own.labels[rows]
        lines = own.lines[rows]
        for trial in np.flatnonzero(labels + key.labels == TARGET + NONTARGET).tolist():
            fault = f"{key.name(trial)} has the opposite label on trial list line {key.lines[trial]}"
            cure = "give the key of these scores, or `label=none` among their columns if that column is no label"
            problems.add(self.path, fault, cure, lines[trial])
        problems.check()
        if outside := len(own) - len(key):
            notes.append(f"{outside:,} score(s) of trials outside the key are left out")
        return replace(self, trials=key, scores=self.scores[rows], notes=notes)


def read_score_file(path: Path, columns: str | None = None, option: str = "") -> ScoreFile:
    """`columns` is what the user gave with `option`."""
    table = open_scores(path, columns, option)
    trials, scores = parse_trials(table, problems := Problems())
    problems.check()
    cure = _cure_of_repeats(table, "give score.py this file alone, with --columns condition=COLUMN")
    return ScoreFile(path, trials, scores, [], spelling(table.describe(table.places["score"])) == "distance", cure)


def read_scores(path: Path, trials: Trials) -> Floats:
    """Return the score of each trial, from lines in any order. Distances are negated, and other trials ignored."""
    file = read_score_file(path).matched(trials)
    return -file.scores if file.distances else file.scores


def _write(path: Path, trials: Trials, third_column: Callable[[slice], Any]) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    models, tests = pa.array(trials.models), pa.array(trials.tests)
    with replacing(path) as temporary, temporary.open("wb") as file:
        for start in range(0, len(trials), WRITE_ROWS):
            rows = slice(start, start + WRITE_ROWS)
            cells = models.take(trials.model_index[rows]), tests.take(trials.test_index[rows]), third_column(rows)
            lines = pc.binary_join_element_wise(*cells, " ", null_handling="skip")
            file.write(pc.binary_join_element_wise(lines, "", "\n").buffers()[2])


def write_scores(path: Path, trials: Trials, scores: Floats) -> None:
    import pyarrow as pa

    if not (finite := np.abs(scores) < 1e30).all():  # a decimal holds no more
        trial = trials.name(int(np.argmin(finite)))
        raise SrekitError(f"the score of {trial} is not finite; train on more data or with smaller models")
    _write(path, trials, lambda rows: pa.array(scores[rows].astype(float)).cast(pa.decimal128(38, 6)).cast("string"))


def write_trials(path: Path, trials: Trials) -> None:
    import pyarrow as pa

    words = pa.array([None, "nontarget", "target"])
    _write(path, trials, lambda rows: words.take(trials.labels[rows] - UNLABELLED))
