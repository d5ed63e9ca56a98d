"""A corpus's own trial lists as an evaluation. Models and tests keep the names that the lists give them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from own_corpus import Dropped, as_id, without_audio_suffixes
from repeats import Repeat
from srekit.data.datadir import DataDir, Utterance, by_speaker, owned_by
from srekit.errors import Problems
from srekit.io.text import read_lines
from srekit.io.trial_columns import open_key
from srekit.io.trials import NONTARGET, TARGET, Trials, make_trials, parse_trials

SELF_TRIALS = "trials that compare a recording with itself"


class Trial(NamedTuple):
    model: str
    test: str
    label: int
    path: Path
    line: int


Conditions = dict[str, list[Trial]]
Finder = Callable[[str, Path, int], list[Utterance]]  # from a name and the line that gives it to its utterance, or none


def _read_trial_list(path: Path, problems: Problems) -> list[Trial]:
    listed, _ = parse_trials(open_key(path), problems)
    trials: dict[tuple[int, int], Trial] = {}
    columns = (column.tolist() for column in (listed.model_index, listed.test_index, listed.labels, listed.lines))
    for model, test, label, line in zip(*columns, strict=True):
        first = trials.setdefault((model, test), Trial(listed.models[model], listed.tests[test], label, path, line))
        if first.label != label:
            problems.add(path, f"line {first.line} gives this trial another label", "keep one", line)
    if not trials:
        problems.add(path, "holds no trials", "write `model test target|nontarget` or `1|0 model test` lines")
    if restated := len(listed) - len(trials):
        print(f"{path}: {restated:,} line(s) repeat an earlier trial, which counts once")
    return list(trials.values())


def read_trial_lists(paths: Sequence[Path]) -> Conditions:
    """By condition: the file's name, less its suffix unless that tells two lists apart."""
    names = [as_id(Path(path.name.removesuffix(".gz")).stem).strip(".~") for path in paths]
    if len(set(names)) < len(names):
        names = [as_id(path.name).strip(".~") for path in paths]
    problems = Problems()
    lists: Conditions = {}
    for name, path in zip(names, paths, strict=True):
        if name in lists:
            problems.add(path, f"would be the condition {name}, as {paths[names.index(name)]} is", "rename one of them")
        lists[name] = _read_trial_list(path, problems)
    problems.check()
    return lists


def _components(name: str) -> tuple[str, ...]:
    """A path as lists from any system spell it."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def leading_names(lists: Conditions) -> frozenset[str]:
    """A model is named as its speaker is, or by a path that starts at the speaker's folder."""
    models = {trial.model for trial in chain(*lists.values())}
    return frozenset(part for model in models for part in _components(model)[:1])


def _finder(data: DataDir, problems: Problems) -> Finder:
    """Find an utterance by its id, or by the end of its path under any audio suffix or none."""

    @cache
    def by_ending(length: int) -> Mapping[tuple[str, ...], list[Utterance]]:
        index = defaultdict(list)
        for utterance in data.values():
            index[_components(without_audio_suffixes(utterance.audio))[-length:]].append(utterance)
        return index

    def find(name: str, path: Path, line: int) -> list[Utterance]:
        ending = _components(without_audio_suffixes(name))
        found = [data[name]] if name in data else by_ending(len(ending))[ending]
        if not found:
            cure = (
                "add its audio, or name it by the end of its path or by its utterance id "
                "(a model may also be a speaker, or be defined by --models)"
            )
            problems.add(path, f"{name} is not in the corpus, or was dropped as unfit", cure, line)
        elif len({(without_audio_suffixes(other.audio), other.side, other.span) for other in found}) > 1:
            cure = "give more of its path, or one of these ids"
            problems.add(path, f"{name} could be {found[0].id} or {found[1].id}", cure, line)
        return sorted(found, key=lambda other: _components(other.audio)[-1:] != _components(name)[-1:])[:1]

    return find


def _read_model_map(path: Path, find: Finder, problems: Problems) -> dict[str, list[Utterance]]:
    """Read `model utterance...` lines, parted by spaces or commas. A model may have several lines."""
    models: dict[str, list[Utterance]] = {}
    for number, line in read_lines(path):
        model, *names = line.replace(",", " ").split() or [""]
        found = (utterance for name in names for utterance in find(name, path, number))
        models[model] = list(dict.fromkeys([*models.get(model, ()), *found]))
        if len(speakers := sorted({utterance.speaker for utterance in models[model]})) > 1:
            fault = f"{model} has audio of both {speakers[0]} and {speakers[1]}"
            problems.add(path, fault, "enrol each model on one speaker", number)
        elif not names:
            problems.add(path, f"{model} has no utterance", "write `model utterance...`", number)
    if not models:
        problems.add(path, "defines no model", "write `model utterance...` lines")
    problems.check()
    return models


def _find_models_and_tests(
    trials: Sequence[Trial], model_map: Path | None, data: DataDir, twins: Mapping[str, set[str]]
) -> tuple[dict[str, list[Utterance]], dict[str, list[Utterance]]]:
    """A model is one of the map's, or else a speaker, or else an utterance."""
    problems = Problems()
    find = _finder(data, problems)
    mapped = _read_model_map(model_map, find, problems) if model_map else {}
    models, tests = {}, {}
    tested: dict[str, set[str]] = defaultdict(set)  # the utterances that each model is tried against
    for model, test, _, path, line in trials:
        if test not in tests:
            tests[test] = find(test, path, line)
        tested[model].update(utterance.id for utterance in tests[test])
    speakers = by_speaker(data.values())
    for model, _, _, path, line in trials:
        if model in models:
            continue
        if model in mapped or as_id(model) not in speakers:
            models[model] = mapped.get(model) or find(model, path, line)
            continue
        # A speaker is enrolled on their sessions that hold none of their tests or, failing those, on other utterances.
        spare = [utterance for utterance in speakers[as_id(model)] if twins[utterance.id].isdisjoint(tested[model])]
        sessions = {data[key].session_key for key in tested[model]}
        models[model] = [utterance for utterance in spare if utterance.session_key not in sessions] or spare
        if not spare:
            problems.add(path, f"all of {model}'s audio is tested", "say what enrols them with --models", line)
    problems.check()
    return models, tests


def _data_directory(owners: Mapping[str, list[Utterance]]) -> DataDir:
    """An utterance may serve several models or tests, and has an id for each."""
    data = {}
    for owner, utterances in owners.items():
        for utterance in utterances:
            key = owner if len(utterances) == 1 else f"{owner}-{utterance.id}"
            recording = key if utterance.recording == utterance.id else utterance.recording
            data[key] = replace(owned_by(owner, utterance), id=key, recording=recording)
    return data


def make_official_evaluation(
    lists: Conditions, model_map: Path | None, data: DataDir, repeats: Iterable[Repeat], dropped: Dropped
) -> tuple[DataDir, DataDir, dict[str, Trials]]:
    """Return enroll/, test/ and the trials. Every trial stands, unless it compares a recording with itself."""
    twins = {key: {key} for key in data}
    for first, second, _ in repeats:
        twins[first.id].add(second.id)
        twins[second.id].add(first.id)
    models, tests = _find_models_and_tests(list(chain(*lists.values())), model_map, data, twins)
    enrolled = {name: {key for utterance in model for key in twins[utterance.id]} for name, model in models.items()}
    problems = Problems()
    conditions = {}
    for condition, trials in lists.items():
        rows = []
        for model, test, label, path, line in trials:
            claimed, actual = models[model][0].speaker, tests[test][0].speaker
            if label == (NONTARGET if claimed == actual else TARGET):
                fault = f"the label does not fit {model}, spoken by {claimed}, and {test}, spoken by {actual}"
                problems.add(path, fault, "correct it, or say where the speakers are with --pattern", line)
            elif tests[test][0].id in enrolled[model]:
                dropped.setdefault(SELF_TRIALS, []).append(f"{path}:{line}: {model} {test}")
                continue
            rows.append((model, test, label))
        if not rows:
            problems.add(path, "every trial compares a recording with itself", "leave it out")
        conditions[f"trials/{condition}"] = make_trials(rows)
    problems.check()
    return _data_directory(models), _data_directory(tests), conditions
