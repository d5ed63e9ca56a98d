"""A trial must compare different audio, and its label must agree with what the lists say of its speakers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from srekit.arrays import Ints
from srekit.data.same_audio import Pair, Stretch, find_identical
from srekit.data.same_file import pairs_on_one_file, sharing_audio
from srekit.data.twins import EXACT, PADDED, Listener, Track, crowding, number
from srekit.errors import Problems
from srekit.frontend.likeness import is_same_take
from srekit.io.trials import NONTARGET, TARGET, Trials

MOST_SUSPECTS = 100_000  # pairs that are considered for hearing
LINES_SHOWN = 100
MODEL_SPACING = 1e6  # seconds: more than any recording lasts
ENROLMENT = "enrolment"  # an owner of stretches

Names = Callable[[Pair], list[tuple[str, str]]]  # the models and tests that a pair of stretches stands for


@dataclass(frozen=True)
class Sides:
    """What some trial lists compare."""

    models: Mapping[str, Sequence[Stretch]]
    tests: Mapping[str, Stretch]


def check_labels(
    path: Path, trials: Trials, models: Mapping[str, str], tests: Mapping[str, str], home: str, problems: Problems
) -> None:
    """`models` and `tests` give the persons that are known, from the files that `home` names."""
    if not (models and tests):
        return
    names = [*map(models.get, trials.models), *map(tests.get, trials.tests)]
    persons = number([None, *names])[1:].astype(np.int32)  # 0 is unknown
    enrolled, tested = persons[trials.model_index], persons[len(trials.models) :][trials.test_index]
    wrong = (enrolled > 0) & (tested > 0) & (trials.labels == np.where(enrolled == tested, np.int8(NONTARGET), TARGET))
    if len(faulty := np.flatnonzero(wrong)):
        first = int(faulty[0])
        one, other = names[trials.model_index[first]], names[len(trials.models) + trials.test_index[first]]
        said = f"nontarget, but both are {one}" if one == other else f"target, but they are {one} and {other}"
        fault = f"{len(faulty):,} label(s) contradict {home}: {trials.name(first)} is a {said}"
        problems.add(path, fault, "correct the labels or the names", trials.lines[first])


def _equally_long_targets(sides: Sides, trials: Trials, tolerance: float) -> Iterator[Pair]:
    """Enrolment utterances, and target tests as long. Rare lengths come first."""
    enrolled, keys = [], []
    for model, name in enumerate(trials.models):
        for each in sides.models.get(name, ()):
            if each.track:
                enrolled.append(each)
                keys.append(model * MODEL_SPACING + each.track.seconds)
    order, ordered = np.argsort(keys, kind="stable"), np.sort(keys)
    tests = [sides.tests.get(name) for name in trials.tests]
    seconds = np.array([each.track.seconds if each and each.track else np.nan for each in tests])
    targets = np.flatnonzero(trials.labels == TARGET)
    tested = trials.test_index[targets]
    wanted = trials.model_index[targets] * MODEL_SPACING + seconds[tested]
    starts, ends = np.searchsorted(ordered, wanted - tolerance), np.searchsorted(ordered, wanted + tolerance)
    suspects = np.flatnonzero(starts < ends)
    for trial in suspects[np.argsort(crowding(seconds, tolerance)[tested[suspects]], kind="stable")]:
        if test := tests[tested[trial]]:
            yield from ((enrolled[place], test) for place in order[starts[trial] : ends[trial]])


def _suspects(sides: Sides, conditions: Iterable[Trials], tolerance: float) -> Iterator[tuple[Track, Track, Pair]]:
    """The conditions take turns. Only tracks of different formats may differ by an encoder's padding."""
    queues = [_equally_long_targets(sides, trials, tolerance) for trials in conditions]
    for one, other in islice(filter(None, chain.from_iterable(zip_longest(*queues))), MOST_SUSPECTS):
        if not (one.track and other.track and one.track != other.track and one.overlaps(other)):
            continue
        if (one.track.format != other.track.format) == (tolerance == PADDED):
            yield one.track, other.track, (one, other)


def _one_take(sides: Sides, conditions: Mapping[Path, Trials]) -> Iterator[Pair]:
    """Target trials whose sides are copies in two formats, or one take through two microphones."""
    tracks = {each.track for each in chain(sides.tests.values(), *sides.models.values()) if each.track}
    listener = Listener(is_same_take, tracks)
    for tolerance in (PADDED, EXACT) if len({track.format for track in tracks}) > 1 else (EXACT,):
        yield from listener.twins_among(_suspects(sides, conditions.values(), tolerance))


def _find(trials: Trials, pairs: Sequence[tuple[str, str]]) -> Ints:
    """The positions of the trials with one of these models and tests."""
    if not pairs:
        return np.empty(0, int)
    models = {name: place for place, name in enumerate(trials.models)}
    tests = {name: place for place, name in enumerate(trials.tests)}
    codes = [models[model] * len(tests) + tests[test] for model, test in pairs if model in models and test in tests]
    return np.flatnonzero(np.isin(trials.codes(), codes))


def _ids(trials: Trials, trial: int) -> tuple[str, str]:
    return trials.models[trials.model_index[trial]], trials.tests[trials.test_index[trial]]


def _enrolment_first(pair: Pair) -> Pair:
    return pair if pair[0].owner == ENROLMENT else (pair[1], pair[0])


def _tried(pairs: Sequence[Pair], names: Names, conditions: Iterable[Trials]) -> list[Pair]:
    """Those that some trial compares."""
    wanted = [name for pair in pairs for name in names(pair)]
    found = {_ids(trials, trial) for trials in conditions for trial in _find(trials, wanted)}
    return [pair for pair in pairs if not found.isdisjoint(names(pair))]


def check_own_audio(sides: Sides, conditions: Mapping[Path, Trials], rate: int, problems: Problems) -> None:
    """Enrolment and test may share audio as long as no trial pairs them."""
    models_of: dict[str, list[str]] = {}
    enrolled = {}
    for model, group in sides.models.items():
        for each in group:
            models_of.setdefault(each.utterance.id, []).append(model)
            enrolled[each.utterance.id] = replace(each, owner=ENROLMENT)
    stretches = [*enrolled.values(), *sides.tests.values()]

    def names(pair: Pair) -> list[tuple[str, str]]:
        return [(model, pair[1].utterance.id) for model in models_of[pair[0].utterance.id]]

    on_one_file = list(map(_enrolment_first, islice(pairs_on_one_file(stretches), MOST_SUSPECTS)))
    piped = sharing_audio(_tried(on_one_file, names, conditions.values()))
    identical = map(_enrolment_first, find_identical(stretches, rate))
    shared: dict[tuple[str, str], str] = {}  # (model, test) → the enrolment utterance with the test's audio
    for pair in chain(piped, _one_take(sides, conditions), identical):
        shared |= dict.fromkeys(names(pair), pair[0].utterance.id)
    for path, trials in conditions.items():
        if len(faulty := _find(trials, list(shared))):
            model, test = _ids(trials, faulty[0])
            fault = f"{len(faulty):,} trial(s) test a model on its own enrolment audio"
            example = f"{test} shares audio with {shared[model, test]} of model {model}"
            if len(faulty) <= LINES_SHOWN:
                cure = f"delete line(s) {', '.join(map(str, trials.lines[faulty]))}"
            else:
                cure = "pair each model only with other takes than those that it is enrolled on"
            problems.add(path, f"{fault}: {example}", cure, trials.lines[faulty[0]])
