"""Checks that span the files of a lists folder: the audio, the trials, and evaluation data kept out of training."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from srekit.arrays import Floats
from srekit.data.datadir import (
    ADAPTED,
    DataDir,
    KeyedFile,
    Utterance,
    by_speaker,
    embeddings_file,
    grouped,
    person_of,
    report_faults,
)
from srekit.data.duplicates import (
    Pairs,
    Segment,
    are_two_sides,
    file_identity,
    find_duplicates,
    find_overlaps,
    locate_segment,
)
from srekit.data.folder import Lists, Models, read_lists
from srekit.errors import Problems, SrekitError, explain, some
from srekit.io.audio import Header, read_header
from srekit.io.audio_source import is_file, no_such_file, parse_source
from srekit.io.ctm import read_ctm
from srekit.io.embeddings import Embeddings
from srekit.io.pipes import is_pipe
from srekit.io.trials import NONTARGET, TARGET, Trials, read_trials

DEFAULT_RATE = 8000  # of both papers' recipes
SEGMENT_OVERSHOOT = 0.5  # seconds that a segment may pass the end of its recording, as in Kaldi
MIN_DISTINCT_VALUES = 16  # vectors of fewer, such as zeros for no speech, can be equal without being copies
LINES_SHOWN = 100
EVALUATION_PARTS = ("enroll", "test")

Headers = dict[tuple[str, int | None], Header]  # by wav.scp entry and side
Clues = dict[str, Any]  # what tells that utterances share audio: the segment of each, or its fingerprint


# The audio and the embeddings


def _file_header(utterance: Utterance, rate: int) -> Header | None:
    """Read the header of the file behind the utterance, if that is known. Commands first run in stage 1."""
    source = parse_source(utterance.audio)
    if not source.file:
        return None
    if not is_file(source.file):
        raise no_such_file(Path(source.file))
    if source.alters_file:
        return Header(np.inf, read_header(source.file, 0, 0).channels)
    return read_header(utterance.audio, rate, utterance.side)


def _check_audio(folder: Path, data: DataDir, rate: int, problems: Problems, headers: Headers) -> dict[str, Segment]:
    segments = {}
    unfit = {}  # recordings
    too_long = {}  # segments
    identify = cache(file_identity)  # a file may hold many segments
    for key, utterance in data.items():
        source = utterance.audio, utterance.side
        try:
            if header := headers.get(source) or _file_header(utterance, rate):
                headers[source] = header
            if header and max(utterance.span or [0]) > header.seconds + SEGMENT_OVERSHOOT:
                fault = f"{key} passes the end of its recording at {header.seconds:.2f} s"
                too_long[key] = f"{fault}; give times in seconds, within the recording"
            else:
                segments[key] = locate_segment(utterance, header, identify)
        except SrekitError as error:
            unfit[utterance.recording] = str(error)
        except OSError as error:
            unfit[utterance.recording] = f"{explain(error)}; name a file that you can read"
    report_faults(folder / "wav.scp", unfit, problems)
    report_faults(folder / "segments", too_long, problems)
    return segments


def _check_vectors(path: Path, data: DataDir, problems: Problems, earlier: list[int]) -> dict[str, Segment]:
    """The right dimension is the commonest of the `earlier` ones, or else of these, which are then added to that list.

    Only its copies overlap a vector. Commands are left out: they first run when their vectors are needed.
    """
    segments = {key: Segment(utterance.audio) for key, utterance in data.items()}
    embeddings = Embeddings({key: entry.audio for key, entry in data.items() if not is_pipe(entry.origin)})
    dimensions = {}
    faults = {}
    for key in embeddings:
        try:
            vector = embeddings[key].astype(np.float32)
        except SrekitError as error:
            faults[key] = str(error)
            continue
        dimensions[key] = len(vector)
        if len(np.unique(vector)) >= MIN_DISTINCT_VALUES:
            segments[key] = Segment(xxh3_128_digest(vector.tobytes()))
    usual = mode(earlier or dimensions.values() or [0])
    earlier += dimensions.values()
    for key, dimension in dimensions.items():
        if dimension != usual:
            faults[key] = f"{key} has {dimension} dimensions, and most have {usual}; use one extractor for all"
    report_faults(path, faults, problems)
    return {key: segment for key, segment in segments.items() if key not in faults}


def check_sources(
    directories: Mapping[Path, DataDir], rate: int, problems: Problems, headers: Headers
) -> list[dict[str, Segment]]:
    """Return the segments of each directory's sound utterances. Headers that are read are added to those given."""
    dimensions: list[int] = []
    return [
        _check_vectors(vectors, data, problems, dimensions)
        if (vectors := embeddings_file(folder))
        else _check_audio(folder, data, rate, problems, headers)
        for folder, data in directories.items()
    ]


# Who speaks


def _spelling(name: str) -> str:
    """macOS and other systems encode accents differently."""
    return unicodedata.normalize("NFC", name)


def _known_persons(folder: Path, data: DataDir) -> dict[str, str]:
    """Give each utterance's person, or "" where only spk2person could say and does not.

    A model that is made of one utterance inherits its speaker's id as its person, and that says nothing.
    """
    named = set(KeyedFile(folder / "spk2person", "", str, Problems()).values())
    return {
        key: _spelling(person_of(utterance)) if folder.name == "train" or utterance.person in named else ""
        for key, utterance in data.items()
    }


def _check_speakers(
    folder: Path, data: DataDir, persons: dict[str, str], trained: set[str], problems: Problems
) -> None:
    """Evaluation speakers must not be `trained`. Where an id leaves that in doubt, only spk2person can settle it."""
    for speaker, (first, *_) in by_speaker(data.values()).items():
        name = _spelling(person_of(first))
        stems = [name, *(name[: mark.start()] for mark in re.finditer("[-_/]", name[:256]))]  # Kaldi's ids begin so
        if persons[first.id] in trained:
            fault = f"{speaker} is {first.person}, who also speaks in train/"
            problems.add(folder / "utt2spk", fault, "keep each person to training or to evaluation", first.line)
        elif not persons[first.id] and (stem := next(filter(trained.__contains__, stems), None)):
            relation = "is also" if stem == name else f"begins with {stem}, which is"
            cure = f"remove that speaker from train/, or if this is someone else, name them in {folder.name}/spk2person"
            problems.add(folder / "utt2spk", f"{name} {relation} the id of a speaker in train/", cure, first.line)


def _check_names(path: Path, trials: Trials, role: str, known: dict[str, str], place: str, problems: Problems) -> None:
    names, index = (trials.models, trials.model_index) if role == "model" else (trials.tests, trials.test_index)
    if unknown := {number: name for number, name in enumerate(names) if problems.is_unknown(name, known)}:
        lines = trials.lines[np.isin(index, list(unknown))]
        fault = f"{len(lines):,} trial(s) name {len(unknown):,} unknown {role}(s): {some(list(unknown.values()))}"
        problems.add(path, fault, f"name {role}s from {place}", lines[0])


def check_labels(
    path: Path, trials: Trials, models: dict[str, str], tests: dict[str, str], witness: str, problems: Problems
) -> None:
    """`models` and `tests` give the person behind each, as the `witness` has it, or "" if that is not known."""
    numbers = {"": 0}  # of the persons

    def numbered(names: Iterable[str], persons: dict[str, str]) -> Any:
        return np.array([numbers.setdefault(persons.get(name, ""), len(numbers)) for name in names], np.int32)

    enrolled = numbered(trials.models, models)[trials.model_index]
    tested = numbered(trials.tests, tests)[trials.test_index]
    wrong = (enrolled > 0) & (tested > 0) & (trials.labels == np.where(enrolled == tested, np.int8(NONTARGET), TARGET))
    if wrong.any():
        first = int(wrong.argmax())
        one, other = (list(numbers)[side[first]] for side in (enrolled, tested))
        said = f"nontarget, but both are {one}" if one == other else f"target, but they are {one} and {other}"
        fault = f"{wrong.sum():,} label(s) contradict {witness}: {trials.name(first)} is a {said}"
        problems.add(path, fault, "correct the labels or the names", trials.lines[first])


# Shared audio


def _check_own_audio(path: Path, trials: Trials, models: Models, pairs: Pairs, problems: Problems) -> None:
    """`pairs` are the enrolment utterances and the tests that share audio."""
    shared = grouped(pairs, lambda pair: pair[0])
    tests = {name: number for number, name in enumerate(trials.tests)}
    examples = {  # by the code of a trial
        number * len(tests) + tests[test]: f"{test} shares audio with {key} of model {model}"
        for number, model in enumerate(trials.models)
        for key in models.get(model, ())
        for _, test in shared.get(key, ())
        if test in tests
    }
    if examples and (faulty := np.isin(codes := trials.codes(), list(examples))).any():
        lines = trials.lines[faulty]
        fault = f"{len(lines):,} trial(s) test a model on its own enrolment audio: {examples[codes[faulty][0]]}"
        cure = "pair each model only with other recordings than those that it is enrolled on"
        if len(lines) <= LINES_SHOWN:
            cure = f"delete line(s) {', '.join(map(str, lines))}"
        problems.add(path, fault, cure, lines[0])


def _parts_of(home: str) -> Sequence[str]:
    """Return the parts that enrol and that test, for the trials in one top folder of the lists."""
    return EVALUATION_PARTS if home == "trials" else ("train", "train")


def _check_leaks(
    folder: Path,
    lists: Lists,
    trials: Mapping[str, Trials],
    clues: Mapping[str, Clues],
    search: Callable[[Clues, Clues], Pairs],
    problems: Problems,
) -> None:
    """`clues` has a table for each part. Enrolment and test may share audio as long as no trial pairs them."""
    for part in EVALUATION_PARTS:
        for key, other in sorted(dict(search(clues[part], clues["train"])).items()):
            fault = f"{key} shares audio with {other} of train/; keep evaluation audio out of train/"
            if other.startswith(ADAPTED):
                fault = f"{key} shares audio with {other}; give other audio, or validate with adapt.py --report"
            problems.add(folder / part / "utt2spk", fault, line=lists.parts[part][key].line)
    for home, places in grouped(trials, lambda place: place.partition("/")[0]).items():
        models = lists.models_in(home)
        enrolled, tested = (clues[part] for part in _parts_of(home))
        pairs = search(
            {key: enrolled[key] for keys in models.values() for key in keys if key in enrolled},
            {key: tested[key] for place in places for key in trials[place].tests if key in tested},
        )
        for place in places:
            _check_own_audio(lists.trial_files[place], trials[place], models, pairs, problems)


def check_duplicates(
    folder: Path,
    lists: Lists,
    trials: Mapping[str, Trials],
    fingerprints: Mapping[str, Mapping[str, Floats]],
    problems: Problems,
) -> None:
    """Report the leaks that only decoded audio shows.

    `fingerprints` has a table for each part. That of train/ may be missing, or come from a trained model.
    """

    def search(ours: Clues, theirs: Clues) -> Pairs:
        pairs = find_duplicates({key: ours[key][0] for key in ours}, {key: theirs[key][0] for key in theirs})
        return [(one, other) for one, other in pairs if not are_two_sides(ours[one][1], theirs[other][1])]

    clues = {
        part: {key: (values, data.get(key)) for key, values in fingerprints.get(part, {}).items()}
        for part, data in lists.parts.items()
    }
    _check_leaks(folder, lists, trials, clues, search, problems)


def validate(
    folder: Path, lists: Lists, rate: int, problems: Problems, headers: Headers | None = None
) -> dict[str, Trials]:
    """Add to what `read_lists` found, and return the trials of each of `lists.trial_files`.

    The `headers` are not read again, and those that are read are added to them. Copies in another coding are left to
    `check_duplicates`.
    """
    directories = {folder / part: data for part, data in lists.parts.items()}
    segments = check_sources(directories, rate, problems, {} if headers is None else headers)
    persons = {path.name: _known_persons(path, data) for path, data in directories.items()}
    trained = {*persons["train"].values(), *map(_spelling, by_speaker(lists.parts["train"].values()))}
    for part in EVALUATION_PARTS:
        _check_speakers(folder / part, lists.parts[part], persons[part], trained, problems)
    for path in lists.ctms.values():
        with problems.catching():
            read_ctm(path, problems)
    trials = {}
    for place, path in lists.trial_files.items():
        if not place.isprintable():
            problems.add(path, "the name holds a control character", "rename the file")
        home = place.partition("/")[0]
        enrolled, tested = _parts_of(home)
        models = {
            model: persons[enrolled].get(min(keys, default=""), "") for model, keys in lists.models_in(home).items()
        }
        with problems.catching():
            listed = trials[place] = read_trials(path, problems)
            model_file = "the second column of enroll/utt2spk" if home == "trials" else f"{home}/models"
            _check_names(path, listed, "model", models, model_file, problems)
            _check_names(path, listed, "test", persons[tested], f"the first column of {tested}/utt2spk", problems)
            witness = "spk2person" if home == "trials" else "train/utt2spk"
            check_labels(path, listed, models, persons[tested], witness, problems)
    _check_leaks(folder, lists, trials, dict(zip(lists.parts, segments, strict=True)), find_overlaps, problems)
    return trials


def read_valid_lists(
    folder: Path, rate: int = DEFAULT_RATE, headers: Headers | None = None
) -> tuple[Lists, dict[str, Trials]]:
    """Read a lists folder and its trials, or raise all that is wrong with it."""
    problems = Problems()
    lists = read_lists(folder, problems)
    trials = validate(folder, lists, rate, problems, headers)
    problems.check()
    return lists, trials
