"""Checks that span the files of a lists folder: the audio, the trials, and evaluation data kept out of training."""

import random
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from srekit.data.datadir import DataDir, Utterance, fault_and_cure, line_numbers, person_of
from srekit.data.embedding_checks import check_embeddings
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
UNREADABLE = "name a file that you can read"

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
            said = fault_and_cure(error) if isinstance(error, SrekitError) else (explain(error), UNREADABLE)
            problems.add(folder / "wav.scp", *said, lines(folder / "wav.scp")[utterance.recording])
            continue
        if header and utterance.span and max(utterance.span) > header.seconds + SEGMENT_OVERSHOOT:
            fault = f"{key} passes the end of its recording at {header.seconds:.2f} s"
            cure = "give times in seconds, within the recording"
            problems.add(folder / "segments", fault, cure, lines(folder / "segments")[key])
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


def check_trial_ids(
    path: Path, trials: Trials, models: Collection[str], tests: DataDir, homes: tuple[str, str], problems: Problems
) -> None:
    """`homes` say where the models and the tests are listed."""
    for role, names, index, known, home in (
        ("model", trials.models, trials.model_index, models, homes[0]),
        ("test", trials.tests, trials.test_index, tests, homes[1]),
    ):
        unknown = np.array([problems.is_unknown(name, known) for name in names], bool)
        if unknown.any():
            lines = trials.lines[unknown[index]]
            examples = some([names[number] for number in np.flatnonzero(unknown)])
            fault = f"{len(lines):,} trial(s) name {unknown.sum():,} unknown {role}(s): {examples}"
            problems.add(path, fault, f"name {role}s from {home}", lines[0])


def _check_labels(
    path: Path, trials: Trials, models: Mapping[str, str], tests: Mapping[str, str], home: str, problems: Problems
) -> None:
    """`models` and `tests` give the persons that are known, from the files that `home` names."""
    if not (models and tests):
        return
    names = [models.get(name, "") for name in trials.models] + [tests.get(name, "") for name in trials.tests]
    persons, numbers = np.unique(["", *names], return_inverse=True)  # person 0 is unknown
    enrolled = numbers[1:].astype(np.int32)[trials.model_index]
    tested = numbers[1 + len(trials.models) :].astype(np.int32)[trials.test_index]
    wrong = (enrolled > 0) & (tested > 0) & (trials.labels == np.where(enrolled == tested, np.int8(NONTARGET), TARGET))
    if wrong.any():
        first = int(wrong.argmax())
        one, other = persons[[enrolled[first], tested[first]]]
        said = f"nontarget, but both are {one}" if one == other else f"target, but they are {one} and {other}"
        fault = f"{wrong.sum():,} label(s) contradict {home}: {trials.name(first)} is a {said}"
        problems.add(path, fault, "correct the labels or the names", trials.lines[first])


def _check_evaluation(folder: Path, lists: Lists, path: Path, trials: Trials, problems: Problems) -> None:
    tests = lists.parts["test"]
    homes = "the second column of enroll/utt2spk", "the first column of test/utt2spk"
    check_trial_ids(path, trials, lists.model_genders(), tests, homes, problems)
    enrolled = named_persons(folder / "enroll", lists.parts["enroll"])
    speakers = named_persons(folder / "test", tests)
    tested = {key: speakers[test.speaker] for key, test in tests.items() if test.speaker in speakers}
    _check_labels(path, trials, enrolled, tested, "spk2person", problems)


def _check_calibration(home: str, lists: Lists, path: Path, trials: Trials, problems: Problems) -> None:
    train = lists.parts["train"]
    models = lists.calibration[home].models
    check_trial_ids(path, trials, models, train, (f"{home}/models", "the first column of train/utt2spk"), problems)
    persons = {key: spelling(person_of(utterance)) for key, utterance in train.items()}
    enrolled = {model: persons[keys[0]] for model, keys in models.items() if keys and keys[0] in persons}
    _check_labels(path, trials, enrolled, persons, "train/utt2spk", problems)


def validate(
    folder: Path, lists: Lists, rate: int, problems: Problems, known: Headers | None = None
) -> dict[str, Trials]:
    """Add to what `read_lists` found, and return the trials of each of `lists.trial_files()`.

    Headers that are `known` are not read again, and those that are read are added to it. Copies in another coding are
    left to `check_duplicates`, which needs the decoded audio.
    """
    segments = {}
    for part, data in lists.parts.items():
        segments[part] = locate_segments(data, check_audio(folder / part, data, rate, problems, known))
    check_speakers(folder, lists, problems)
    for path in lists.ctms.values():
        try:
            read_ctm(path, problems)
        except (SrekitError, OSError) as error:
            problems.add("", explain(error))
    trials = {}
    for name, path in lists.trial_files().items():
        if not name.isprintable():
            problems.add(path, "the name holds a control character", "rename the file")
        try:
            trials[name] = lists.parsed.get(path) or read_trials(path, problems)
        except (SrekitError, OSError) as error:
            problems.add("", explain(error))
            continue
        if (home := name.partition("/")[0]) in lists.calibration:
            _check_calibration(home, lists, path, trials[name], problems)
        else:
            _check_evaluation(folder, lists, path, trials[name], problems)
    check_leaks(folder, lists, trials, segments, find_overlaps, problems)
    check_embeddings(folder, lists, trials, problems)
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
