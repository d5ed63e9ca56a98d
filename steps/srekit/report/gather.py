"""Sorting work folders and outside score files into comparisons, one for each distinct trial list."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from srekit.data.folder import find_conditions
from srekit.data.sessions import session_note
from srekit.errors import SrekitError
from srekit.io.containers import without_audio_suffix
from srekit.io.trials import Trials, read_trials
from srekit.report.comparison import Comparison, Method
from srekit.report.groups import by_gender, split
from srekit.report.labels import Key, Labeller
from srekit.report.names import Runs, run_systems
from srekit.report.outside_systems import OutsideSystem
from srekit.report.runs import Run, Scores
from srekit.report.speakers import find_speakers


@dataclass
class TrialList(Labeller):
    """The same pairs with the same labels, and the runs that scored them."""

    digest: int = 0
    conditions: list[str] = field(default_factory=list)  # what they are called
    data: list[str] = field(default_factory=list)  # what they are
    scored_by: dict[Run, str] = field(default_factory=dict)  # with its name for the condition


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


def _trial_lists(runs: Runs, keys: Sequence[Key]) -> list[TrialList]:
    found: list[TrialList] = []
    for run in (run for own in runs.values() for run in own):
        originals = find_conditions(run.corpus / "trials")  # the work folder's copies lack further columns
        for condition, path in run.conditions.items():
            trials = read_trials(path)
            digest = trials_digest(trials)
            same = [known for known in found if known.digest == digest and run not in known.scored_by]
            if not same:
                same = [TrialList(trials, run.lists, digest=digest)]
                found += same
            trial_list = max(same, key=lambda known: condition in known.conditions)
            trial_list.scored_by[run] = condition
            trial_list.conditions.append(condition)
            trial_list.data.append(run.lists.description)
            trial_list.folders += [run.root / "lists", run.corpus]
            trial_list.keys += [Key(originals[condition])] if condition in originals else []
    for key in keys:
        trials = read_trials(key.path, columns=key.columns, option="--key-columns")
        digest = trials_digest(trials)
        if not any(known.digest == digest for known in found):
            found.append(TrialList(trials, digest=digest, conditions=[key.path.name]))
        for known in found:
            if known.digest == digest:
                known.add_key(key)
                known.data = known.data or [(known.lists and known.lists.description) or f"the trials in {key.path}"]
    return found


def _provenance_notes(own: TrialList, trial_lists: Sequence[TrialList], runs: Runs) -> Iterator[str]:
    if own.lists and (note := session_note(own.lists, own.trials)):
        yield note
    names = {run: name for name in runs for run in runs[name]}
    by_audio = defaultdict(list)
    for run in own.scored_by if len(own.scored_by) > 1 else ():
        by_audio[run.audio_digest(own.trials)].append(names[run])
    by_audio.pop("", None)  # the audio of these runs is not known
    if len(by_audio) > 1:
        sets = " / ".join(map(_joined, by_audio.values()))
        yield f"the ids and labels agree, but the audio or embeddings behind them differ: {sets}"
    namesakes = (other for other in trial_lists if set(other.conditions) & set(own.conditions))
    if apart := _joined(names[run] for other in namesakes for run in other.scored_by if run not in own.scored_by):
        yield f"{apart}: in another table, since the trials or their labels differ there"


def _scores_of_runs(runs: Sequence[Run], system: str, trial_list: TrialList) -> Iterator[tuple[Path, Scores]]:
    ran = [run for run in runs if system in run.systems and system not in run.not_run]
    settings = [run.system_settings(system) for run in ran]
    changed = [key for own in settings for key in settings[0] | own if own.get(key) != settings[0].get(key)]
    notes = [f"its runs differ in more than the seed, such as in {key}" for key in changed[:1]]
    for run in runs:
        if run in trial_list.scored_by and system in run.systems:
            scores = run.scores(system, trial_list.scored_by[run], trial_list.trials)
            yield run.root, replace(scores, notes=[*run.notes(system), *scores.notes, *notes] if run in ran else [])


def compare(
    runs: Runs,
    shown: Mapping[str, str],
    method: Method,
    outside: Mapping[str, OutsideSystem] = {},
    keys: Sequence[Key] = (),
) -> list[Comparison]:
    """`shown` has the name to show for each chosen system. `keys` are further trial lists, for the outside systems."""
    trial_lists = _trial_lists(runs, keys)
    places = run_systems(runs)
    matched = {system: outside[system].match(trial_lists) for system in shown if system in outside}
    comparisons = []
    for number, (trial_list, (groups, notes)) in enumerate(
        zip(trial_lists, split(method.by, trial_lists), strict=True)
    ):
        columns = {
            "table": number + 1,
            "condition": _joined(trial_list.conditions, " = "),
            "data": _joined(trial_list.data, "; "),
        }
        trials = trial_list.trials
        speakers = find_speakers(trials, trial_list.lists, method.speakers) if method.replicates else ()
        comparison = Comparison(
            columns, trials.labels, groups if method.by else by_gender(trial_list), speakers, method
        )
        for system, name in shown.items():
            found = matched[system][number] if system in outside else list(_scores_of_runs(*places[system], trial_list))
            for (path, first), (other, second) in combinations(found, 2):  # a run given twice shrinks the deviation
                if first.values is not None and first.seed == second.seed and np.all(first.values == second.values):
                    hint = "give runs with different seeds, or name them apart, as NAME=PATH"
                    raise SrekitError(f"{path} and {other}: are one run of {name}, with the same scores; {hint}")
            if found:
                comparison.add(name, [scores for _, scores in found])
        if comparison.rows:
            comparison.remark([*notes, *_provenance_notes(trial_list, trial_lists, runs)])
            comparisons.append(comparison)
    return comparisons
