"""A corpus's own trial lists as an evaluation. Models and tests keep the names that the lists give them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from own_corpus import Corpus, as_id, without_audio_suffixes
from repeats import Repeats
from srekit.data.datadir import DataDir, Utterance, by_speaker, grouped, owned_by
from srekit.data.validate import check_labels
from srekit.errors import Problems
from srekit.io.text import read_lines
from srekit.io.trial_columns import open_key
from srekit.io.trials import Trials, parse_trials

SELF_TRIALS = "trials that compare a recording with itself"

Finder = Callable[[str, Path, int], list[Utterance]]  # from a name and the line that gives it to its utterance, or none
Owners = dict[str, list[Utterance]]  # the utterances of each model, or of each test


def _components(name: str) -> tuple[str, ...]:
    """Split a path as lists from any system spell it."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))


def _finder(data: DataDir, problems: Problems) -> Finder:
    """Find an utterance by its id, or by the end of its path under any audio suffix or none."""

    @cache
    def by_ending(length: int) -> dict[tuple[str, ...], list[Utterance]]:
        return grouped(data.values(), lambda utterance: _components(without_audio_suffixes(utterance.audio))[-length:])

    def find(name: str, path: Path, line: int) -> list[Utterance]:
        ending = _components(without_audio_suffixes(name))
        found = [data[name]] if name in data else by_ending(len(ending)).get(ending, [])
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


def _read_model_map(path: Path, find: Finder, problems: Problems) -> Owners:
    """Read `model utterance...` lines, parted by spaces or commas. A model may have several lines."""
    models: Owners = {}
    for number, line in read_lines(path):
        model, *names = line.replace(",", " ").split() or [""]
        found = (utterance for name in names for utterance in find(name, path, number))
        models[model] = list(dict.fromkeys([*models.get(model, ()), *found]))
        if len(speakers := list(by_speaker(models[model]))) > 1:
            problems.add(path, f"{model} has audio of {' and '.join(speakers)}", "enrol it on one speaker", number)
        elif not names:
            problems.add(path, f"{model} has no utterance", "write `model utterance...`", number)
    if not models:
        problems.add(path, "defines no model", "write `model utterance...` lines")
    problems.check()
    return models


def _data_directory(owners: Owners) -> DataDir:
    """An utterance may serve several models or tests, and has an id for each."""
    data = {}
    for owner, utterances in owners.items():
        for utterance in utterances:
            key = owner if len(utterances) == 1 else f"{owner}-{utterance.id}"
            recording = key if utterance.recording == utterance.id else utterance.recording
            data[key] = replace(owned_by(owner, utterance), id=key, recording=recording)
    return data


class OfficialTrials(dict[Path, Trials]):
    """Each list gives a condition: the file's name, less its suffix unless that tells two lists apart."""

    def __init__(self, paths: Sequence[Path]) -> None:
        names = [as_id(Path(path.name.removesuffix(".gz")).stem).strip(".~") for path in paths]
        if len(set(names)) < len(names):
            names = [as_id(path.name).strip(".~") for path in paths]
        problems = Problems()
        self.conditions: dict[str, Path] = {}
        for name, path in zip(names, paths, strict=True):
            if self.conditions.setdefault(name, path) is not path:
                problems.add(
                    path, f"would be the condition {name}, as {self.conditions[name]} is", "rename one of them"
                )
            trials, _ = parse_trials(open_key(path), problems)
            is_new = np.ones(len(trials), bool)
            for first, later in trials.repeats():
                is_new[later] = False
                if trials.labels[first] != trials.labels[later]:
                    fault = f"line {trials.lines[first]} gives this trial another label"
                    problems.add(path, fault, "keep one", trials.lines[later])
            if not trials:
                problems.add(path, "holds no trials", "write `model test target|nontarget` or `1|0 model test` lines")
            elif not is_new.all():
                print(f"{path}: {np.sum(~is_new):,} line(s) repeat an earlier trial, which counts once")
            self[path] = trials.subset(is_new)
        problems.check()

    def leading_names(self) -> set[str]:
        """A model is named as its speaker is, or by a path that starts at the speaker's folder."""
        return {part for trials in self.values() for model in trials.models for part in _components(model)[:1]}

    def _find(self, model_map: Path | None, data: DataDir, twins: dict[str, set[str]]) -> tuple[Owners, Owners]:
        """Return the models and the tests. A model is one of the map's, or else a speaker, or else an utterance."""
        problems = Problems()
        find = _finder(data, problems)
        mapped = _read_model_map(model_map, find, problems) if model_map else {}
        tests = {}
        mentions: dict[str, tuple[Path, int]] = {}  # the first of each model
        tested: dict[str, set[str]] = defaultdict(set)  # the utterances that each model is tried against
        for path, trials in self.items():
            for model, test, line in trials.rows():
                if test not in tests:
                    tests[test] = find(test, path, line)
                tested[model].update(utterance.id for utterance in tests[test])
                mentions.setdefault(model, (path, line))
        speakers = by_speaker(data.values())
        models = {}
        for model, (path, line) in mentions.items():
            if model in mapped or as_id(model) not in speakers:
                models[model] = mapped.get(model) or find(model, path, line)
                continue
            # A speaker is enrolled on their sessions that hold none of their tests or, failing those, on other audio.
            spare = [utterance for utterance in speakers[as_id(model)] if twins[utterance.id].isdisjoint(tested[model])]
            sessions = {data[key].session_key for key in tested[model]}
            models[model] = [utterance for utterance in spare if utterance.session_key not in sessions] or spare
            if not spare:
                problems.add(path, f"all of {model}'s audio is tested", "say what enrols them with --models", line)
        problems.check()
        return models, tests

    def evaluation(
        self, model_map: Path | None, corpus: Corpus, repeats: Repeats
    ) -> tuple[DataDir, DataDir, dict[str, Trials]]:
        """Return enroll/, test/ and the trials. Every trial stands, unless it compares a recording with itself."""
        twins = {key: {key} for key in corpus.data}
        for first, second in repeats:
            twins[first.id].add(second.id)
            twins[second.id].add(first.id)
        models, tests = self._find(model_map, corpus.data, twins)
        enrolled = {name: {key for utterance in model for key in twins[utterance.id]} for name, model in models.items()}
        persons = [{name: own[0].speaker for name, own in owners.items()} for owners in (models, tests)]
        problems = Problems()
        conditions = {}
        for name, path in self.conditions.items():
            trials = self[path]
            check_labels(path, trials, persons[0], persons[1], "the corpus's speakers (see --pattern)", problems)
            kept = np.ones(len(trials), bool)
            for row, (model, test, line) in enumerate(trials.rows()):
                if tests[test][0].id in enrolled[model]:
                    kept[row] = False
                    corpus.dropped.add(SELF_TRIALS, f"{path}:{line}: {model} {test}")
            if not kept.any():
                problems.add(path, "every trial compares a recording with itself", "leave it out")
            conditions[f"trials/{name}"] = trials.subset(kept)
        problems.check()
        return _data_directory(models), _data_directory(tests), conditions
