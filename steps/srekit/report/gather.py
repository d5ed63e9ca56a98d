"""Sorting work folders and outside score files into comparisons, one for each distinct trial list."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from srekit.data.folder import find_conditions
from srekit.data.overview import session_note
from srekit.io.containers import without_audio_suffix
from srekit.io.trials import Trials, read_trials
from srekit.report.comparison import Comparison, Method
from srekit.report.groups import split
from srekit.report.labels import Key, TrialList
from srekit.report.results import Scores
from srekit.report.speakers import find_speakers
from srekit.run.checksums import read_once

if TYPE_CHECKING:  # score files alone need none of the parts that a work folder's settings bring along
    from srekit.report.runs import Run

Runs = Mapping[str, Sequence["Run"]]  # by name
System = Callable[[Sequence[TrialList]], Iterable[Sequence[Scores]]]  # gives its runs on each list


def trials_digest(trials: Trials) -> int:
    """Hash the pairs and their labels, in any order, and whatever the coding that their ids end in."""
    ids = []
    pairs = np.zeros(1, int)
    for names, index in (trials.models, trials.model_index), (trials.tests, trials.test_index):
        bare = list(map(without_audio_suffix, names))
        ordered, ranks = np.unique(bare if len(set(bare)) == len(names) else names, return_inverse=True)
        ids.append(tuple(ordered))
        pairs = pairs * len(names) + ranks[index]
    return hash((*ids, np.sort(3 * pairs + trials.labels).tobytes()))


def _joined(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(texts))


def _trial_lists(runs: Iterable["Run"], keys: Sequence[Key]) -> list[TrialList]:
    """A run that has the same trials under a second name gets a second list."""
    found: dict[object, TrialList] = {}
    for run in runs:
        originals = find_conditions(run.work.corpus / "trials")  # the work folder's copies lack further columns
        for condition, path in run.conditions.items():
            new = TrialList(read_once(read_trials, path), run.lists)
            digest = trials_digest(new.trials)
            if run in (trial_list := found.setdefault(digest, new)).scored_by:
                trial_list = found.setdefault((digest, condition), new)
            trial_list.scored_by[run] = condition
            trial_list.folders += [run.root / "lists", run.work.corpus]
            if condition in originals:
                trial_list.keys.append(Key(originals[condition]))
    for key in keys:
        trials = key.read()
        found.setdefault(trials_digest(trials), TrialList(trials)).add_key(key)
    return list(found.values())


def _provenance_notes(own: TrialList, trial_lists: Sequence[TrialList], names: Mapping["Run", str]) -> Iterator[str]:
    if own.lists and (note := session_note(own.lists, own.trials)):
        yield note
    by_audio = defaultdict(list)
    for run in own.scored_by:
        if audio := len(own.scored_by) > 1 and run.audio(own.trials):
            by_audio[audio].append(names[run])
    if len(by_audio) > 1:
        sets = " / ".join(map(_joined, by_audio.values()))
        yield f"the ids and labels agree, but the audio or embeddings behind them differ: {sets}"
    if apart := _joined(
        names[run]
        for other in trial_lists
        for run, condition in other.scored_by.items()
        if run not in own.scored_by and condition in own.scored_by.values()
    ):
        yield f"{apart}: in another table, since the trials or their labels differ there"


def _scores_of_runs(runs: Sequence["Run"], system: str, trial_lists: Sequence[TrialList]) -> Iterator[list[Scores]]:
    changed = [key for run in runs for key, value in run.settings.items() if runs[0].settings.get(key, value) != value]
    notes = [f"its runs differ in more than the seed, such as in {key}" for key in changed[:1]]
    for trial_list in trial_lists:
        own = (run for run in runs if run in trial_list.scored_by and system in run.systems)
        found = (run.scores(system, trial_list.scored_by[run], trial_list.trials) for run in own)
        yield [scores._replace(details=[*scores.details, *notes]) for scores in found]


def run_systems(runs: Runs) -> dict[str, System]:
    """Where the runs have several names, a system is called run/system."""
    return {
        f"{name}/{system}" if len(runs) > 1 else system: partial(_scores_of_runs, own, system)
        for name, own in runs.items()
        for run in own
        for system in run.systems
    }


def compare(runs: Runs, systems: Mapping[str, System], method: Method, keys: Sequence[Key] = ()) -> list[Comparison]:
    """`keys` are further trial lists, for the outside systems."""
    names = {run: name for name in runs for run in runs[name]}
    trial_lists = _trial_lists(names, keys)
    comparisons = []
    for number, (own, groups) in enumerate(zip(trial_lists, split(method.by, trial_lists), strict=True), 1):
        columns = {
            "table": number,
            "condition": _joined(own.scored_by.values(), " = ") or own.name,
            "data": _joined((run.lists.description for run in own.scored_by), "; ") or own.data,
        }
        speakers = find_speakers(own.trials, own.lists, method.speakers) if method.replicates else ()
        comparisons.append(Comparison(columns, own.trials.labels, groups, speakers, method))
    for name, system in systems.items():
        for comparison, found in zip(comparisons, system(trial_lists), strict=True):
            if found:
                comparison.add(name, found)
    for comparison, own in zip(comparisons, trial_lists, strict=True):
        comparison.remark(*own.notes, *_provenance_notes(own, trial_lists, names))
    return [comparison for comparison in comparisons if comparison.systems]
