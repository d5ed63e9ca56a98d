"""Trial lists and score files. Both run to millions of lines, so they are parsed a block at a time, by column."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, count
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import Problems, SrekitError
from srekit.io.columns import Column, Numbering
from srekit.io.ctm import SIDES
from srekit.io.padded import Texts, as_texts, decimal_endings, side_by_side
from srekit.io.table import Block, Table
from srekit.io.text import replacing
from srekit.io.trial_columns import LABELS as LABELS
from srekit.io.trial_columns import NONTARGET as NONTARGET
from srekit.io.trial_columns import TARGET as TARGET
from srekit.io.trial_columns import UNLABELLED as UNLABELLED
from srekit.io.trial_columns import is_number, open_key, open_scores
from srekit.io.trial_ids import Sides, match_ids, name_with_side

NOT_A_LABEL = 2
LABEL_NAMES = {TARGET: " target", NONTARGET: " nontarget", UNLABELLED: ""}
WRITE_BYTES = 1 << 20


def _sorted(codes: Ints) -> tuple[Ints, Ints]:
    """The codes in a stable order, and where each stood. Sorting both as one number takes a fifth of the time."""
    bits = len(codes).bit_length()
    if int(codes.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(codes, kind="stable")
        return codes[order], order
    packed = codes << bits
    packed |= np.arange(len(codes), dtype=np.int32)
    packed.sort()
    order = packed.astype(np.int32) & (1 << bits) - 1
    packed >>= bits
    return packed, order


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

    def codes(self) -> Ints:
        """One number for each pair of model and test."""
        codes = np.multiply(self.model_index, len(self.tests), dtype=np.int64)
        codes += self.test_index
        return codes

    def repeats(self) -> Iterator[tuple[int, int]]:
        """(first, later) positions of trials that stand more than once."""
        codes = self.codes()
        codes = codes.astype(np.min_scalar_type(len(self.models) * len(self.tests)))  # the narrower, the sooner sorted
        codes.sort()
        if (codes[1:] != codes[:-1]).all():
            return
        codes, order = _sorted(self.codes())
        for place in np.flatnonzero(codes[1:] == codes[:-1]):
            yield int(order[place]), int(order[place + 1])


def make_trials(rows: Sequence[tuple[str, str, int]]) -> Trials:
    """Trials from (model, test, label) rows."""
    models, tests = _numbering(), _numbering()
    model_index = _number([row[0] for row in rows], models)
    test_index = _number([row[1] for row in rows], tests)
    labels = np.array([row[2] for row in rows], np.int8)
    return Trials(list(models), list(tests), model_index, test_index, labels, np.arange(1, len(rows) + 1))


def indexed_trials(
    models: Sequence[str], tests: Sequence[str], model_index: Ints, test_index: Ints, labels: Ints
) -> Trials:
    """Trials from their places among these models and tests, of which some may have none."""
    names, indexes = [], []
    for given, index in ((models, model_index), (tests, test_index)):
        used = np.bincount(index, minlength=len(given)) > 0
        names.append(list(compress(given, used)))
        indexes.append((np.cumsum(used, dtype=np.int32) - 1)[index])
    return Trials(names[0], names[1], indexes[0], indexes[1], labels.astype(np.int8), np.arange(1, len(labels) + 1))


def _numbering() -> defaultdict[str, int]:
    return defaultdict(count().__next__)


def _number(names: list[str], numbers: dict[str, int]) -> Ints:
    return np.fromiter(map(numbers.__getitem__, names), np.int32, len(names))


def _side(cell: str) -> str:
    return "AB"[SIDES[cell.lower()]] if cell.lower() in SIDES else cell


class _TrialReader:
    """Turns the blocks of a table into trials.

    If a table gives some segment with both its sides, its tests are named `segment-A` and `segment-B`.
    """

    def __init__(self, table: Table, problems: Problems) -> None:
        self.table, self.problems = table, problems
        self.sides: dict[str, tuple[str, str]] = {}
        self.tests: dict[tuple[str, str], str] = {}  # by the cells of their segment and side
        self.label_words = Numbering()
        self.segments, self.side_words = Numbering(), Numbering()
        if "side" in table.places:
            self._name_tests()

    def _segments_and_sides(self, block: Block) -> tuple[list[tuple[str, str]], Ints]:
        """The distinct pairs of these two cells, and which of them each row has."""
        segment, side = self.segments(block.fields["test"]), self.side_words(block.fields["side"])
        segments, sides = list(self.segments.numbers), list(self.side_words.numbers)
        codes, index = np.unique(segment.astype(np.int64) * len(sides) + side, return_inverse=True)
        return [(segments[code // len(sides)], sides[code % len(sides)]) for code in codes.tolist()], index

    def _name_tests(self) -> None:
        cells: set[tuple[str, str]] = set()
        for block in self.table.blocks(Problems()):
            cells.update(self._segments_and_sides(block)[0])
        sides = {cell: (cell[0], _side(cell[1])) for cell in cells}
        both = len(set(sides.values())) > len({segment for segment, _ in cells})
        self.tests = {cell: name_with_side(*side) if both else side[0] for cell, side in sides.items()}
        self.sides = {self.tests[cell]: side for cell, side in sides.items() if side[1]}

    def blocks(self) -> Iterator[Block]:
        """Less the rows that lack an id."""
        for block in self.table.blocks(self.problems):
            whole = (block.fields["model"].lengths > 0) & (block.fields["test"].lengths > 0)
            for line in block.lines[~whole]:
                self.problems.add(self.table.path, "has no model or no test", "give both on each line", line)
            if whole.all():
                yield block
            elif whole.any():
                yield Block({name: column[whole] for name, column in block.fields.items()}, block.lines[whole])

    def _labels(self, block: Block) -> Ints:
        if "label" not in block.fields:
            return np.full(len(block.lines), UNLABELLED, np.int8)
        words = block.fields["label"]
        numbers = self.label_words(words)
        labels = np.array([LABELS.get(word.lower(), NOT_A_LABEL) for word in self.label_words.numbers], np.int8)[
            numbers
        ]
        faulty = np.flatnonzero(labels == NOT_A_LABEL)
        for word, line in zip(words[faulty], block.lines[faulty], strict=True):
            cure = "write `model test target|nontarget`"
            if is_number(word):
                cure += ", or if these are scores, give the key in this file's place"
            self.problems.add(self.table.path, f"the label is {word!r}", cure, line)
        return labels

    def scores(self, block: Block) -> Floats:
        words = block.fields["score"]
        with suppress(ValueError):
            if np.isfinite(values := words.floats()).all():
                return values
        values = np.zeros(len(words))
        for row, word in enumerate(words):
            try:
                values[row] = self.table.number(word)
            except ValueError as error:
                cure = "write a finite number, such as -1.5"
                self.problems.add(self.table.path, f"the score {error}", cure, block.lines[row])
        return values

    def trials(self, blocks: Iterable[Block]) -> Trials:
        models, tests = Numbering(), Numbering()
        pieces = []
        for block in blocks:
            if self.tests:
                cells, index = self._segments_and_sides(block)
                tested = tests(Column.of([self.tests[each] for each in cells]))[index]
            else:
                tested = tests(block.fields["test"])
            indexes = models(block.fields["model"]), tested
            pieces.append((*indexes, self._labels(block), block.lines))
        if not pieces:
            return make_trials([])
        model_index, test_index, labels, lines = map(np.concatenate, zip(*pieces, strict=True))
        return Trials(list(models.numbers), list(tests.numbers), model_index, test_index, labels, lines, self.sides)


def read_trial_blocks(path: Path, problems: Problems) -> Iterator[Trials]:
    """The trials of each block of the file, in constant memory."""
    reader = _TrialReader(open_key(path, None, ""), problems)
    for block in reader.blocks():
        yield reader.trials([block])


def check_repeats(path: Path, trials: Trials, problems: Problems) -> None:
    for first, later in trials.repeats():
        problems.add(path, f"{trials.name(later)} repeats line {trials.lines[first]}", "keep one", trials.lines[later])


def read_trials(path: Path, problems: Problems | None = None, columns: str | None = None, option: str = "") -> Trials:
    """Faults go to `problems`, or are raised. `columns` is what the user gave with `option`."""
    found = Problems() if problems is None else problems
    before = len(found)
    reader = _TrialReader(open_key(path, columns, option), found)
    trials = reader.trials(reader.blocks())
    if not len(trials) and len(found) == before:
        found.add(path, "holds no trials", "add some or remove the file")
    check_repeats(path, trials, found)
    if problems is None:
        found.check()
    return trials


@dataclass(frozen=True)
class ScoreFile:
    path: Path
    trials: Trials  # labelled, if the file has a label column
    scores: Floats  # (trials,)
    notes: list[str]  # on how it was read

    def _positions(self, key: Trials) -> Ints:
        """Where each line's trial stands in the key, or -1."""
        own = self.trials
        models = match_ids(own.models, key.models, {}, {})[own.model_index]
        tests = match_ids(own.tests, key.tests, own.sides, key.sides)[own.test_index]
        if np.array_equal(models, key.model_index) and np.array_equal(tests, key.test_index):
            return np.arange(len(key), dtype=np.int32)
        wanted = np.where((models >= 0) & (tests >= 0), models.astype(np.int64) * len(key.tests) + tests, -1)
        (codes, order), (wanted, rows) = _sorted(key.codes()), _sorted(wanted)  # a search in order stays in the cache
        if not np.array_equal(codes, wanted):
            places = np.searchsorted(codes, wanted).clip(max=len(key) - 1)
            order = np.where(codes[places] == wanted, order[places], -1)
        positions = np.empty(len(own), np.int32)
        positions[rows] = order
        return positions

    def _turned(self) -> "ScoreFile":
        own = self.trials
        turned = Trials(own.tests, own.models, own.test_index, own.model_index, own.labels, own.lines)
        return replace(self, trials=turned, notes=[*self.notes, "read as `test model`, since that alone fits the key"])

    def _check_match(self, key: Trials, positions: Ints) -> None:
        problems, own, known = Problems(), self.trials, positions >= 0
        times_scored = np.zeros(len(key), np.int32)
        np.add.at(times_scored, positions[known], np.int32(1))
        for trial in np.flatnonzero(times_scored > 1):
            problems.add(self.path, f"{key.name(int(trial))} is scored more than once", "keep one score")
        problems.check()
        cure = "score every trial"
        if len(own) and not known.any():
            cure = f"spell the ids as the trial list does (line {own.lines[0]} of the scores has {own.name(0)})"
        for trial in np.flatnonzero(times_scored == 0):
            problems.add(self.path, f"no score for {key.name(int(trial))} (trial list line {key.lines[trial]})", cure)
        problems.check()
        in_key = key.labels[positions]
        for row in np.flatnonzero(known & (own.labels != in_key) & (own.labels != UNLABELLED) & (in_key != UNLABELLED)):
            fault = f"{own.name(int(row))} has the opposite label on trial list line {key.lines[positions[row]]}"
            cure = "give the key of these scores, or `label=none` among their columns if that column is no label"
            problems.add(self.path, fault, cure, own.lines[row])
        problems.check()

    def matched(self, key: Trials) -> "ScoreFile":
        """The scores of the key's trials, in its order. Each must have one, and scores of other trials are left out."""
        if not len(key):
            return replace(self, trials=key, scores=np.zeros(0))
        positions = self._positions(key)
        known = positions >= 0
        if not known.any() and not self.trials.sides and ((turned := self._turned())._positions(key) >= 0).any():
            return turned.matched(key)
        self._check_match(key, positions)
        scores = np.empty(len(key))
        scores[positions[known]] = self.scores[known]
        outside = [f"{(~known).sum():,} score(s) of trials outside the key are left out"] * (not known.all())
        return ScoreFile(self.path, key, scores, self.notes + outside)


def read_score_file(path: Path, columns: str | None = None, option: str = "") -> ScoreFile:
    """`columns` is what the user gave with `option`."""
    table, problems = open_scores(path, columns, option), Problems()
    reader = _TrialReader(table, problems)
    scores: list[Floats] = [np.zeros(0)]

    def blocks() -> Iterator[Block]:
        for block in reader.blocks():
            scores.append(reader.scores(block))
            yield block

    trials = reader.trials(blocks())
    problems.check()
    notes = []
    if len(trials) and "score" not in table.chosen and (others := table.holding(is_number)):
        score = table.describe(table.places["score"])
        notes.append(f"took {score} for the score, and none of {len(others)} other column(s) of numbers")
    return ScoreFile(path, trials, np.concatenate(scores), notes)


def read_scores(path: Path, trials: Trials) -> Floats:
    """The score of each trial, from lines in any order. Scores of other trials are ignored."""
    return read_score_file(path).matched(trials).scores


def _write(path: Path, trials: Trials, endings: Callable[[slice], Texts]) -> None:
    models, tests = as_texts(f"{name} " for name in trials.models), as_texts(trials.tests)
    step = 1 + WRITE_BYTES // (models.itemsize + tests.itemsize)
    with replacing(path) as temporary, temporary.open("wb") as file:
        for rows in (slice(start, start + step) for start in range(0, len(trials), step)):
            cells = [models.take(trials.model_index[rows]), tests.take(trials.test_index[rows]), endings(rows)]
            file.write(side_by_side(cells).tobytes().translate(None, b"\0"))


def write_scores(path: Path, trials: Trials, scores: Floats) -> None:
    if not np.isfinite(scores).all():
        trial = trials.name(int(np.argmin(np.isfinite(scores))))
        raise SrekitError(f"the score of {trial} is not finite; train on more data or with smaller models")
    _write(path, trials, lambda rows: decimal_endings(scores[rows]))


def write_trials(path: Path, trials: Trials) -> None:
    names = as_texts(f"{LABEL_NAMES[label]}\n" for label in (NONTARGET, TARGET, UNLABELLED))
    _write(path, trials, lambda rows: names[trials.labels[rows]])
