"""Checks that span the files of a lists folder: the audio, the trials, and evaluation data kept out of training."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from srekit.data.datadir import DataDir, Utterance, fault_and_cure, line_numbers, person_of
from srekit.data.embedding_checks import check_embeddings
from srekit.data.fair_trials import Sides, check_labels, check_own_audio
from srekit.data.folder import Lists, read_lists
from srekit.data.leaks import check_recordings
from srekit.data.same_audio import Stretch, stretch_of
from srekit.data.speaker_leaks import check_speakers, named_persons, spelling
from srekit.errors import Problems, SrekitError, explain, some
from srekit.io.audio import Header, read_duration, read_header
from srekit.io.audio_source import audio_file, is_file, no_such_file, parse_archived, parse_sph2pipe
from srekit.io.containers import HEADER_BYTES
from srekit.io.ctm import read_ctm
from srekit.io.read_ahead import read_ahead
from srekit.io.trials import Trials, read_trials

DEFAULT_RATE = 8000  # of both papers' recipes
SAMPLED_UTTERANCES = 50
SEGMENT_OVERSHOOT = 0.5  # seconds that a segment may pass the end of its recording, as in Kaldi

Headers = dict[tuple[str, int | None], Header]  # by wav.scp entry and side


def seconds_needed(spans: Iterable[tuple[str, Sequence[float] | None]]) -> defaultdict[str, float]:
    """How long each recording must be to hold its segments."""
    needed: defaultdict[str, float] = defaultdict(float)
    for recording, span in spans:
        if span:
            needed[recording] = max(needed[recording], max(span) - SEGMENT_OVERSHOOT)
    return needed


def _file_header(utterance: Utterance, rate: int, needed: float) -> Header | None:
    """Of the file behind the utterance, if that is known. Commands run for the first time in stage 1."""
    if utterance.embedded:
        return None
    archived = parse_archived(utterance.audio)
    if not (file := archived[0] if archived else audio_file(utterance.audio)):
        return None
    if not is_file(file):
        raise no_such_file(Path(file))
    if (call := parse_sph2pipe(utterance.audio)) and (call.rest or call.span):  # the length and rate may yet change
        return replace(read_header(file, 0, 0, needed=0), seconds=np.inf, rate=0)
    return read_header(utterance.audio, rate, utterance.side, needed)


def check_audio(
    folder: Path, data: DataDir, rate: int, problems: Problems, known: Headers | None = None
) -> dict[str, Header | None]:
    """Return the utterances that pass, each with its file's header. Those that are `known` are not read again."""
    passed, faults = {}, []
    headers: dict[str, Header | None] = {}
    recordings: dict[str, Utterance] = {}
    needed = seconds_needed((each.recording, each.span) for each in data.values())
    for each in data.values():
        if known and (header := known.get((each.audio, each.side))) and header.seconds >= needed[each.recording]:
            headers[each.recording] = header
        else:
            recordings[each.recording] = each
    sources = [each.audio for each in recordings.values() if not each.embedded]
    for recording, utterance in read_ahead(recordings.items(), sources, HEADER_BYTES):
        try:
            headers[recording] = _file_header(utterance, rate, needed[recording])
        except SrekitError as error:
            faults.append(("wav.scp", recording, *fault_and_cure(error)))
        except OSError as error:
            faults.append(("wav.scp", recording, explain(error), "name a file that you can read"))
    for utterance in (each for each in data.values() if each.recording in headers):
        header = headers[utterance.recording]
        if header and utterance.span and max(utterance.span) > header.seconds + SEGMENT_OVERSHOOT:
            fault = f"{utterance.id} passes the end of its recording at {header.seconds:.2f} s"
            faults.append(("segments", utterance.id, fault, "give times in seconds, within the recording"))
        else:
            passed[utterance.id] = header
    lines = {name: line_numbers(folder / name) for name in {fault[0] for fault in faults}}
    for name, key, fault, cure in faults:
        problems.add(folder / name, fault, cure, lines[name][key])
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


def _check_evaluation(
    folder: Path,
    lists: Lists,
    conditions: Mapping[Path, Trials],
    stretches: Mapping[str, Mapping[str, Stretch]],
    problems: Problems,
) -> Sides:
    tests = lists.parts["test"]
    enrolled, speakers = named_persons(folder / "enroll", lists.parts["enroll"]), named_persons(folder / "test", tests)
    tested = {key: speakers[each.speaker] for key, each in tests.items() if each.speaker in speakers}
    homes = "the second column of enroll/utt2spk", "the first column of test/utt2spk"
    for path, trials in conditions.items():
        check_trial_ids(path, trials, lists.model_genders(), tests, homes, problems)
        check_labels(path, trials, enrolled, tested, "spk2person", problems)
    models: dict[str, list[Stretch]] = {}
    for stretch in stretches["enroll"].values():
        models.setdefault(stretch.utterance.speaker, []).append(stretch)
    return Sides(models, stretches["test"])


def _check_calibration(
    home: str, lists: Lists, conditions: Mapping[Path, Trials], stretches: Mapping[str, Stretch], problems: Problems
) -> Sides:
    train, models = lists.parts["train"], lists.calibration[home].models
    persons = {key: spelling(person_of(each)) for key, each in train.items()}
    enrolled = {model: persons[keys[0]] for model, keys in models.items() if keys and keys[0] in persons}
    homes = f"{home}/models", "the first column of train/utt2spk"
    for path, trials in conditions.items():
        check_trial_ids(path, trials, models, train, homes, problems)
        check_labels(path, trials, enrolled, persons, "train/utt2spk", problems)
    tested = {key: stretches[key] for trials in conditions.values() for key in trials.tests if key in stretches}
    return Sides(
        {model: [stretches[key] for key in keys if key in stretches] for model, keys in models.items()}, tested
    )


def validate(
    folder: Path, lists: Lists, rate: int, problems: Problems, known: Headers | None = None
) -> dict[str, Trials]:
    """Add to what `read_lists` found, and return the trials of each of `lists.trial_files()`.

    Headers that are `known` are not read again, and those that are read are added to it.
    """
    stretches, known = {}, {} if known is None else known
    for part, data in lists.parts.items():
        owner = "train" if part == "train" else "evaluation"
        headers = check_audio(folder / part, data, rate, problems, known)
        known |= {(data[key].audio, data[key].side): header for key, header in headers.items() if header}
        stretches[part] = {key: stretch_of(data[key], owner, header) for key, header in headers.items()}
    check_speakers(folder, lists, problems)
    check_recordings(folder, stretches, rate, problems)
    for path in lists.ctms.values():
        try:
            read_ctm(path, problems)
        except (SrekitError, OSError) as error:
            problems.add("", explain(error))
    trials = {}
    homes: dict[str, dict[Path, Trials]] = {}  # trials/ and each calibration set → its lists
    for name, path in lists.trial_files().items():
        if not name.isprintable():
            problems.add(path, "the name holds a control character", "rename the file")
        try:
            trials[name] = lists.parsed.get(path) or read_trials(path, problems)
        except (SrekitError, OSError) as error:
            problems.add("", explain(error))
        else:
            homes.setdefault(name.partition("/")[0], {})[path] = trials[name]
    for home, conditions in homes.items():
        if home in lists.calibration:
            sides = _check_calibration(home, lists, conditions, stretches["train"], problems)
        else:
            sides = _check_evaluation(folder, lists, conditions, stretches, problems)
        check_own_audio(sides, conditions, rate, problems)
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
