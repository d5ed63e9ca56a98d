"""Checks that span the files of a lists folder: the audio, the trials, and evaluation data kept out of training."""

import random
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from srekit.data.datadir import SECOND_ENTRY, DataDir, Utterance, line_numbers, person_of
from srekit.data.embedding_checks import check_vectors
from srekit.data.folder import Lists, read_lists
from srekit.data.leaks import check_leaks
from srekit.data.overlaps import find_overlaps, locate_segments
from srekit.data.speaker_leaks import check_speakers, named_persons, spelling
from srekit.errors import Problems, SrekitError, explain, some
from srekit.io.audio import Header, read_duration, read_header
from srekit.io.audio_source import audio_file, is_file, no_such_file, parse_archived, parse_sph2pipe
from srekit.io.ctm import read_ctm
from srekit.io.trials import NONTARGET, TARGET, Trials, read_trials

DEFAULT_RATE = 8000  # of both papers' recipes
SAMPLED_UTTERANCES = 50
SEGMENT_OVERSHOOT = 0.5  # seconds that a segment may pass the end of its recording, as in Kaldi

Headers = dict[tuple[str, int | None], Header]  # by wav.scp entry and side


def _file_header(utterance: Utterance, rate: int) -> Header | None:
    """Read the header of the file behind the utterance, if that is known. Commands first run in stage 1."""
    archived = parse_archived(utterance.audio)
    if utterance.embedded or not (file := archived[0] if archived else audio_file(utterance.audio)):
        return None
    if not is_file(file):
        raise no_such_file(Path(file))
    if (call := parse_sph2pipe(utterance.audio)) and (call.rest or call.span):  # the length and rate may yet change
        return Header(np.inf, read_header(file, 0, 0).channels)
    return read_header(utterance.audio, rate, utterance.side)


def check_audio(
    folder: Path, data: DataDir, rate: int, problems: Problems, known: Headers | None = None
) -> dict[str, Header | None]:
    """Return the utterances that pass, each with its file's header. Headers that are read are added to `known`."""
    known = {} if known is None else known
    lines = cache(line_numbers)
    passed = {}
    failed = set()
    for key, utterance in data.items():
        source = utterance.audio, utterance.side
        if utterance.recording in failed:
            continue
        try:
            if header := known.get(source) or _file_header(utterance, rate):
                known[source] = header
        except (SrekitError, OSError) as error:
            failed.add(utterance.recording)
            cure = "name a file that you can read" if isinstance(error, OSError) else ""
            problems.add(folder / "wav.scp", explain(error), cure, lines(folder / "wav.scp")[utterance.recording])
            continue
        if header and utterance.span and max(utterance.span) > header.seconds + SEGMENT_OVERSHOOT:
            fault = f"{key} passes the end of its recording at {header.seconds:.2f} s"
            cure = "give times in seconds, within the recording"
            problems.add(folder / "segments", fault, cure, lines(folder / "segments")[key.removesuffix(SECOND_ENTRY)])
        else:
            passed[key] = header
    return passed


def mean_seconds(utterances: Sequence[Utterance], rate: int) -> float:
    """Mean duration, from a fixed sample: pipes must be run to be measured."""
    durations = []
    for utterance in random.Random(0).sample(utterances, min(SAMPLED_UTTERANCES, len(utterances))):
        start, end = utterance.span or (0, -1)
        try:
            durations.append((read_duration(utterance.audio, rate, utterance.side) if end < 0 else end) - start)
        except SrekitError as error:
            raise SrekitError(f"recording {utterance.recording}: {error}") from None
    return sum(durations) / len(durations)


def _check_trials(
    path: Path, trials: Trials, persons: Sequence[Mapping[str, str]], homes: Sequence[str], problems: Problems
) -> None:
    """`persons` has a table of the models and one of the tests. Each gives its ids' persons, or "" if not known.

    `homes` say where the models, the tests and the persons are listed.
    """
    numbers = {"": 0}  # of the persons
    sides = []  # (trials,) the person of each model, and of each test
    for role, names, index, known, home in (
        ("model", trials.models, trials.model_index, persons[0], homes[0]),
        ("test", trials.tests, trials.test_index, persons[1], homes[1]),
    ):
        unknown = np.array([problems.is_unknown(name, known) for name in names], bool)
        if unknown.any():
            lines = trials.lines[unknown[index]]
            examples = some(list(compress(names, unknown)))
            fault = f"{len(lines):,} trial(s) name {unknown.sum():,} unknown {role}(s): {examples}"
            problems.add(path, fault, f"name {role}s from {home}", lines[0])
        sides.append(np.array([numbers.setdefault(known.get(name, ""), len(numbers)) for name in names], "i4")[index])
    enrolled, tested = sides
    wrong = (enrolled > 0) & (tested > 0) & (trials.labels == np.where(enrolled == tested, np.int8(NONTARGET), TARGET))
    if wrong.any():
        first = int(wrong.argmax())
        one, other = (list(numbers)[side[first]] for side in sides)
        said = f"nontarget, but both are {one}" if one == other else f"target, but they are {one} and {other}"
        fault = f"{wrong.sum():,} label(s) contradict {homes[2]}: {trials.name(first)} is a {said}"
        problems.add(path, fault, "correct the labels or the names", trials.lines[first])


def _persons(folder: Path, lists: Lists, home: str) -> tuple[list[dict[str, str]], list[str]]:
    """Return the persons and the homes that `_check_trials` needs, for the trials of one top folder of the lists."""
    if home in lists.calibration:
        tests = {key: spelling(person_of(utterance)) for key, utterance in lists.parts["train"].items()}
        models = {model: tests.get(min(keys, default=""), "") for model, keys in lists.calibration[home].models.items()}
        return [models, tests], [f"{home}/models", "the first column of train/utt2spk", "train/utt2spk"]
    models, speakers = (named_persons(folder / part, lists.parts[part]) for part in ("enroll", "test"))
    tests = {key: speakers[utterance.speaker] for key, utterance in lists.parts["test"].items()}
    return [models, tests], ["the second column of enroll/utt2spk", "the first column of test/utt2spk", "spk2person"]


def validate(
    folder: Path, lists: Lists, rate: int, problems: Problems, known: Headers | None = None
) -> dict[str, Trials]:
    """Add to what `read_lists` found, and return the trials of each of `lists.trial_files()`.

    Headers that are `known` are not read again, and those that are read are added to it. Copies in another coding are
    left to `check_duplicates`, which needs the decoded audio.
    """
    segments = {}
    dimensions: list[int] = []
    for part, data in lists.parts.items():
        segments[part] = locate_segments(data, check_audio(folder / part, data, rate, problems, known))
        segments[part] |= check_vectors(folder / part, data, problems, dimensions)[0]
    check_speakers(folder, lists, problems)
    for path in lists.ctms.values():
        with problems.catching():
            read_ctm(path, problems)
    trials = {}
    for name, path in lists.trial_files().items():
        if not name.isprintable():
            problems.add(path, "the name holds a control character", "rename the file")
        with problems.catching():
            trials[name] = read_trials(path, problems)
            _check_trials(path, trials[name], *_persons(folder, lists, name.partition("/")[0]), problems)
    check_leaks(folder, lists, trials, segments, find_overlaps, problems)
    return trials


def read_valid_lists(
    folder: Path, rate: int = DEFAULT_RATE, known: Headers | None = None
) -> tuple[Lists, dict[str, Trials]]:
    """Read a lists folder and its trials, or raise all that is wrong with it."""
    problems = Problems()
    lists = read_lists(folder, problems)
    trials = validate(folder, lists, rate, problems, known)
    problems.check()
    return lists, trials
