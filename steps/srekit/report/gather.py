"""Sorting work folders and outside score files into comparisons, one for each distinct trial list."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xxhash

from srekit.data.folder import Lists, find_conditions
from srekit.errors import SrekitError
from srekit.io.containers import without_audio_suffix
from srekit.io.trials import Trials, read_trials
from srekit.report.comparison import Comparison, Method
from srekit.report.groups import Grouping
from srekit.report.labels import Key, Labeller
from srekit.report.names import matching
from srekit.report.outside_systems import OutsideSystem, Probe
from srekit.report.runs import Run, Scores
from srekit.report.speakers import lists_around, lists_home

Runs = Mapping[str, Sequence[Run]]  # by name
Found = Iterator[tuple[int, Path, Scores]]  # the number of a trial list, and where its scores come from


@dataclass
class TrialList:
    """The same pairs with the same labels, and the runs that scored them."""

    trials: Trials
    lists: Lists | None
    pairs: str  # their digest
    conditions: list[str] = field(default_factory=list)  # what they are called
    data: list[str] = field(default_factory=list)  # what they are
    keys: list[Key] = field(default_factory=list)
    homes: list[Path] = field(default_factory=list)  # lists folders
    scored_by: dict[Run, str] = field(default_factory=dict)  # with its name for the condition
    audio: dict[str, list[str]] = field(default_factory=dict)  # digest → the names of the runs on it


def _without_suffixes(names: list[str]) -> list[str]:
    bare = list(map(without_audio_suffix, names))
    return bare if len(set(bare)) == len(names) else names


def trials_digest(trials: Trials) -> str:
    """Of the pairs and their labels, in any order, and whatever the coding that their ids end in."""
    models, tests = _without_suffixes(trials.models), _without_suffixes(trials.tests)
    model_ranks, test_ranks = (np.argsort(np.argsort(names)) for names in (models, tests))
    codes = 3 * (model_ranks[trials.model_index] * len(tests) + test_ranks[trials.test_index]) + trials.labels
    return xxhash.xxh3_128_hexdigest(repr([sorted(models), sorted(tests)]).encode() + np.sort(codes).tobytes())


def _joined(texts: Iterable[str], separator: str) -> str:
    return separator.join(dict.fromkeys(texts))


def _add_run(entries: list[TrialList], name: str, run: Run, among_others: bool) -> None:
    originals = find_conditions(run.corpus / "trials")
    for condition, path in run.conditions.items():
        trials = read_trials(path)
        pairs = trials_digest(trials)
        same = [each for each in entries if each.pairs == pairs and run not in each.scored_by]
        if not same:
            same = [TrialList(trials, run.lists, pairs)]
            entries += same
        entry = next((each for each in same if condition in each.conditions), same[0])
        entry.scored_by[run] = condition
        entry.conditions.append(condition)
        entry.data.append(run.lists.description)
        entry.homes += [run.root / "lists", run.corpus]
        entry.keys += [Key(originals[condition])] if condition in originals else []
        entry.audio.setdefault(run.audio_digest(trials) if among_others else "", []).append(name)


def _add_key(entries: list[TrialList], key: Key) -> None:
    """One that stands in a lists folder takes that folder's label, speakers and genders."""
    trials = key.read()
    pairs = trials_digest(trials)
    if not (same := [each for each in entries if each.pairs == pairs]):
        lists = lists_around(key.path)
        data = (lists and lists.description) or f"the trials in {key.path}"
        same = [TrialList(trials, lists, pairs, [key.path.name], [data])]
        entries += same
    for entry in same:
        entry.keys.insert(0, key)
        entry.homes += filter(None, [lists_home(key.path)])


def _provenance_notes(entry: TrialList, entries: Sequence[TrialList], runs: Runs) -> list[str]:
    notes = []
    if len(entry.audio) > 1:
        sets = " / ".join(_joined(names, ", ") for names in entry.audio.values())
        notes.append(f"the ids and labels agree, but the audio or embeddings behind them differ: {sets}")
    namesakes = [
        other for other in entries if other.pairs != entry.pairs and set(other.conditions) & set(entry.conditions)
    ]
    elsewhere = {run for other in namesakes for run in other.scored_by if run not in entry.scored_by}
    if apart := [name for name, own in runs.items() if elsewhere.intersection(own)]:
        notes.append(f"{', '.join(apart)}: in another table, since the trials or their labels differ there")
    return notes


def _scores_of_runs(runs: Sequence[Run], system: str, entries: Sequence[TrialList]) -> Found:
    settings = [run.system_settings(system) for run in runs if system in run.systems and system not in run.not_run]
    changed = [key for own in settings for key in settings[0] | own if own.get(key) != settings[0].get(key)]
    notes = [f"its runs differ in more than the seed, such as in {key}" for key in changed[:1]]
    for number, entry in enumerate(entries):
        for run in (run for run in runs if run in entry.scored_by and system in run.systems):
            scores = run.scores(system, entry.scored_by[run], entry.trials)
            yield number, run.root, replace(scores, notes=[*scores.notes, *notes])


def _add_system(comparisons: Sequence[Comparison], name: str, found: Found) -> None:
    """A run that is given twice would make the deviation too small."""
    seen: dict[tuple[int, int | None, int], Path] = {}
    for number, path, scores in found:
        if scores.values is not None:
            identity = number, scores.seed, xxhash.xxh3_64_intdigest(scores.values.data)
            if identity in seen:
                cure = "give runs with different seeds, or name them apart, as NAME=PATH"
                raise SrekitError(f"{seen[identity]} and {path}: are one run of {name}, with the same scores; {cure}")
            seen[identity] = path
        comparisons[number].add(name, scores)


def system_names(runs: Runs, outside: Mapping[str, OutsideSystem]) -> dict[str, tuple[str, str] | None]:
    """Each with its run and its name there, or None if it is from outside. Of several runs, it is named run/system."""
    names: dict[str, tuple[str, str] | None] = {
        f"{name}/{system}" if len(runs) > 1 else system: (name, system)
        for name, own in runs.items()
        for run in own
        for system in run.systems
    }
    if twice := next((name for name in outside if name in names), None):
        raise SrekitError(f"{outside[twice].files[0]}: a work folder has a system called {twice} too; write NAME=FILE")
    return names | dict.fromkeys(outside)


def compare(
    runs: Runs,
    outside: Mapping[str, OutsideSystem],
    keys: Sequence[Key],
    shown: Mapping[str, str],
    method: Method,
    grouping: Grouping | None = None,
) -> list[Comparison]:
    """`keys` are further trial lists, for the outside systems. `shown` has the name to show for each chosen system."""
    entries: list[TrialList] = []
    for name, own in runs.items():
        for run in own:
            _add_run(entries, name, run, among_others=sum(map(len, runs.values())) > 1)
    for key in keys:
        _add_key(entries, key)

    comparisons = []
    for entry in entries:
        labeller = Labeller(entry.trials, list(dict.fromkeys(entry.keys)), entry.lists, entry.homes)
        groups, notes = grouping.split(labeller) if grouping else (None, [])
        condition, data = _joined(entry.conditions, " = "), _joined(entry.data, "; ")
        comparisons.append(Comparison(condition, data, entry.trials, entry.lists, method, groups))
        comparisons[-1].notes += [*notes, *_provenance_notes(entry, entries, runs)]
    if grouping:
        grouping.check_found()

    places, probes = system_names(runs, outside), [Probe(entry.trials) for entry in entries]
    for system, name in shown.items():
        if place := places[system]:
            _add_system(comparisons, name, _scores_of_runs(runs[place[0]], place[1], entries))
        else:
            _add_system(comparisons, name, outside[system].scores(probes))
            for comparison in comparisons:
                if name not in comparison.rows:
                    comparison.add(name, Scores(None, "no file of that name scores all these trials"))
    return [comparison for comparison in comparisons if comparison.rows]


def choose_baseline(comparisons: Sequence[Comparison], name: str, shown: Mapping[str, str]) -> None:
    """By its old name or its new one, which may leave out the run if that is not ambiguous."""
    candidates = matching(name, shown.values()) or [shown[each] for each in matching(name, shown)]
    for comparison in comparisons:
        matches = [each for each in candidates if each in comparison.rows]
        if len(matches) > 1:
            raise SrekitError(f"--baseline {name}: fits several systems; choose from {', '.join(matches)}")
        if matches and "eer" in comparison.rows[matches[0]].figures:
            comparison.baseline = matches[0]
        else:
            comparison.notes.append(f"no paired tests: {name} has no metrics on these trials")
    if not any(comparison.baseline for comparison in comparisons):
        measured = (system for each in comparisons for system, row in each.rows.items() if "eer" in row.figures)
        raise SrekitError(f"--baseline {name}: no such system has metrics; choose from {_joined(measured, ', ')}")
