"""A corpus's own trial lists as an evaluation. Models and tests keep the names that the lists give them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from own_corpus import as_id, without_audio_suffixes
from repeats import Repeat
from srekit.data.datadir import DataDir, Utterance, by_speaker
from srekit.errors import Problems, SrekitError
from srekit.io.text import read_lines
from srekit.io.trial_columns import open_key
from srekit.io.trials import NONTARGET, TARGET, Trials, make_trials, parse_trials

Pair = tuple[str, str]  # a model and a test


@dataclass(frozen=True)
class TrialList:
    path: Path
    trials: dict[Pair, tuple[int, int]]  # the label and the line of each
    restated: int  # lines that only say again what an earlier one said


@dataclass(frozen=True)
class OfficialEvaluation:
    enroll: DataDir
    test: DataDir
    conditions: dict[str, Trials]
    used: set[str]  # the utterances of the corpus behind the models and tests
    left_out: list[str]  # trials that compare a recording with itself


def _read_trial_list(path: Path, problems: Problems) -> TrialList:
    listed, _ = parse_trials(open_key(path), problems)
    trials: dict[Pair, tuple[int, int]] = {}
    columns = (column.tolist() for column in (listed.model_index, listed.test_index, listed.labels, listed.lines))
    for model, test, label, line in zip(*columns, strict=True):
        first_label, first_line = trials.setdefault((listed.models[model], listed.tests[test]), (label, line))
        if first_label != label:
            problems.add(path, f"line {first_line} gives this trial another label", "keep one", line)
    if not trials:
        problems.add(path, "holds no trials", "write `model test target|nontarget` or `1|0 model test` lines")
    return TrialList(path, trials, len(listed) - len(trials))


def read_trial_lists(paths: Sequence[Path]) -> dict[str, TrialList]:
    """By condition: the file's name, less its suffix unless that tells two lists apart."""
    names = [as_id(Path(path.name.removesuffix(".gz")).stem).strip(".~") for path in paths]
    if len(set(names)) < len(names):
        names = [as_id(path.name).strip(".~") for path in paths]
    problems = Problems()
    lists: dict[str, TrialList] = {}
    for name, path in zip(names, paths, strict=True):
        if name in lists:
            problems.add(path, f"would be the condition {name}, as {lists[name].path} is", "rename one of them")
        lists[name] = _read_trial_list(path, problems)
    problems.check()
    return lists


def _components(name: str) -> tuple[str, ...]:
    """A path as lists from any system spell it."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def leading_names(lists: Iterable[TrialList]) -> frozenset[str]:
    """A model is named as its speaker is, or by a path that starts at the speaker's folder."""
    models = {model for listed in lists for model, _ in listed.trials}
    return frozenset(part for model in models for part in _components(model)[:1])


class _Finder:
    """Finds an utterance by its id, or by the end of its path under any audio suffix or none."""

    def __init__(self, data: DataDir, problems: Problems) -> None:
        self.data, self.problems = data, problems
        self.endings: dict[int, dict[tuple[str, ...], list[Utterance]]] = {}  # by their number of components

    def candidates(self, name: str) -> list[Utterance]:
        if name in self.data:
            return [self.data[name]]
        ending = _components(without_audio_suffixes(name))
        length = len(ending)
        if length not in self.endings:
            index = self.endings[length] = {}
            for each in self.data.values():
                index.setdefault(_components(without_audio_suffixes(each.audio))[-length:], []).append(each)
        return self.endings[length].get(ending, [])

    def __call__(self, name: str, path: Path, line: int) -> Utterance | None:
        found = self.candidates(name)
        if not found:
            cure = "add its audio to the corpus, or name it by the end of its path or by its utterance id"
            self.problems.add(path, f"{name} is not in the corpus, or was dropped as unfit", cure, line)
            return None
        if len({(without_audio_suffixes(each.audio), each.side, each.span) for each in found}) > 1:
            cure = "give more of its path, or one of these ids"
            self.problems.add(path, f"{name} could be {found[0].id} or {found[1].id}", cure, line)
            return None
        return max(found, key=lambda each: _components(each.audio)[-1] == _components(name)[-1])


def _read_model_map(path: Path, find: _Finder, problems: Problems) -> dict[str, list[Utterance]]:
    """`model utterance...` lines, parted by spaces or commas. A model may have several lines."""
    models: dict[str, dict[str, Utterance]] = {}
    for number, line in read_lines(path):
        words = line.replace(",", " ").split()
        if len(words) == 1:
            problems.add(path, f"{words[0]} has no utterance", "write `model utterance...`", number)
        for name in words[1:]:
            if not (found := find(name, path, number)):
                continue
            model = models.setdefault(words[0], {})
            model[found.id] = found
            if (owner := next(iter(model.values())).speaker) != found.speaker:
                fault = f"{words[0]} has audio of both {owner} and {found.speaker}"
                problems.add(path, fault, "enrol each model on one speaker", number)
    problems.check()
    if not models:
        raise SrekitError(f"{path}: defines no model; write `model utterance...` lines")
    return {name: list(model.values()) for name, model in models.items()}


def _first_mentions(lists: Iterable[TrialList], column: int) -> dict[str, tuple[Path, int]]:
    mentions: dict[str, tuple[Path, int]] = {}
    for listed in lists:
        for pair, (_, line) in listed.trials.items():
            if pair[column] not in mentions:
                mentions[pair[column]] = listed.path, line
    return mentions


def _untested(utterances: Sequence[Utterance], tested: set[str], twins: Mapping[str, set[str]]) -> list[Utterance]:
    """What enrols a speaker: their sessions that hold none of their tests or, failing those, their other utterances."""
    spare = [each for each in utterances if twins[each.id].isdisjoint(tested)]
    tested_sessions = {each.session_key for each in utterances if each.id in tested}
    return [each for each in spare if each.session_key not in tested_sessions] or spare


def _find_models_and_tests(
    lists: Sequence[TrialList], model_map: Path | None, data: DataDir, twins: Mapping[str, set[str]]
) -> tuple[dict[str, list[Utterance]], dict[str, Utterance]]:
    """A model is one of the map's, or else a speaker, or else an utterance."""
    problems = Problems()
    find = _Finder(data, problems)
    mapped = _read_model_map(model_map, find, problems) if model_map else {}
    tests = {name: found for name, place in _first_mentions(lists, 1).items() if (found := find(name, *place))}
    speakers = by_speaker(data.values())
    tested: defaultdict[str, set[str]] = defaultdict(set)  # a speaker's model → the utterances that it is tried against
    named_models = _first_mentions(lists, 0)
    speaker_models = {name for name in named_models if as_id(name) in speakers}
    for listed in lists:
        for model, test in listed.trials:
            if model in speaker_models and test in tests:
                tested[model].add(tests[test].id)
    models = {}
    for name, (path, line) in named_models.items():
        if name in mapped:
            models[name] = mapped[name]
        elif name in speaker_models:
            models[name] = _untested(speakers[as_id(name)], tested[name], twins)
            if not models[name]:
                problems.add(path, f"all of {name}'s audio is tested", "say what enrols them with --models", line)
        elif not find.candidates(name):
            cure = "name a speaker, a file by the end of its path, or a model that --models defines"
            problems.add(path, f"the model {name} is not in the corpus, or was dropped as unfit", cure, line)
        elif found := find(name, path, line):
            models[name] = [found]
    problems.check()
    return models, tests


def _enrolment(models: Mapping[str, list[Utterance]]) -> Iterator[Utterance]:
    """An utterance may serve several models, and has an id for each."""
    for model, utterances in models.items():
        for each in utterances:
            yield _listed_as(each, model if len(utterances) == 1 else f"{model}-{each.id}", model)


def _listed_as(utterance: Utterance, key: str, owner: str) -> Utterance:
    recording = key if utterance.recording == utterance.id else utterance.recording
    return replace(utterance, id=key, speaker=owner, recording=recording, person=utterance.speaker)


def make_official_evaluation(
    lists: Mapping[str, TrialList], model_map: Path | None, data: DataDir, repeats: Iterable[Repeat]
) -> OfficialEvaluation:
    """Every trial stands, even within one session, unless it compares a recording with itself."""
    twins = {key: {key} for key in data}
    for first, second, _ in repeats:
        twins[first.id].add(second.id)
        twins[second.id].add(first.id)
    models, tests = _find_models_and_tests(list(lists.values()), model_map, data, twins)
    heard = {name: set().union(*(twins[each.id] for each in model)) for name, model in models.items()}
    problems = Problems()
    conditions, left_out = {}, []
    for condition, listed in lists.items():
        rows = []
        for (model, test), (label, line) in listed.trials.items():
            enrolled, tested = models[model][0].speaker, tests[test].speaker
            if label == (NONTARGET if enrolled == tested else TARGET):
                fault = f"the label does not fit {model}, spoken by {enrolled}, and {test}, spoken by {tested}"
                problems.add(listed.path, fault, "correct it, or say where the speakers are with --pattern", line)
            elif tests[test].id in heard[model]:
                left_out.append(f"{listed.path}:{line}: {model} {test}")
            else:
                rows.append((model, test, label))
        conditions[condition] = make_trials(rows)
    problems.check()
    for condition, trials in conditions.items():
        if not len(trials):
            raise SrekitError(f"{lists[condition].path}: every trial compares a recording with itself; leave it out")
    used = {each.id for group in (tests.values(), *models.values()) for each in group}
    enroll = {each.id: each for each in _enrolment(models)}
    listed_tests = {name: _listed_as(each, name, name) for name, each in tests.items()}
    return OfficialEvaluation(enroll, listed_tests, conditions, used, left_out)
