"""Sorting work folders and outside score files into comparisons, one for each distinct trial list."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.io.trials import Trials, read_score_file, read_trials
from srekit.pipeline.fingerprints import audio_digest, trials_digest
from srekit.report.comparison import Comparison
from srekit.report.outside_scores import SAY_LLR, vetted
from srekit.report.runs import Run, Scores
from srekit.report.speakers import lists_around


@dataclass
class TrialList:
    """Identical trials, and the runs that scored them."""

    condition: str
    data: str
    trials: Trials
    lists: Lists | None
    pairs: str  # digests: of the pairs and labels,
    audio: str = ""  # and of the audio behind them
    scored_by: dict[str, str] = field(default_factory=dict)  # run → its name for the condition


def _joined(texts: Sequence[str], separator: str) -> str:
    return separator.join(dict.fromkeys(texts))


def _scored_lists(runs: Mapping[str, Run]) -> list[TrialList]:
    found: list[TrialList] = []
    for name, run in runs.items():
        for condition, path in run.conditions.items():
            trials = read_trials(path)
            identity = trials_digest(trials), audio_digest(run.work, trials) if len(runs) > 1 else ""
            same = [each for each in found if (each.pairs, each.audio) == identity and name not in each.scored_by]
            if not same:
                same = [TrialList(condition, "", trials, run.work.lists, *identity)]
                found += same
            entry = next((each for each in same if each.condition == condition), same[0])
            entry.scored_by[name] = condition
    for entry in found:
        entry.condition = _joined(list(entry.scored_by.values()), " = ")
        entry.data = _joined([runs[name].work.lists.description for name in entry.scored_by], "; ")
    return found


def _outside_list(path: Path, columns: str | None) -> TrialList:
    """A list that stands in a lists folder takes that folder's label, speakers and genders."""
    trials, lists = read_trials(path, columns=columns, option="--key-columns"), lists_around(path)
    data = (lists and lists.description) or f"the trials in {path}"
    return TrialList(path.name, data, trials, lists, trials_digest(trials))


class OutsideSystem:
    """Score files from elsewhere. Each joins the comparisons whose every trial it scores."""

    def __init__(self, name: str, files: Sequence[Path], calibrated: bool, negate: bool, columns: str | None) -> None:
        self.name, self.files, self.calibrated, self.negate, self.columns = name, files, calibrated, negate, columns
        self.used: set[Path] = set()
        self.faults: dict[Path, list[SrekitError]] = {file: [] for file in files}

    def scores(self, trials: Trials) -> Scores:
        found = {}
        for file in self.files:
            given = read_score_file(file, self.columns, f"--columns {self.name}")
            try:
                found[file] = given.matched(trials)
            except SrekitError as fault:
                self.faults[file].append(fault)
        if not found:
            first_fault = next(line for line in str(self.faults[self.files[0]][-1]).splitlines() if line[-1] != ":")
            return Scores(None, first_fault.strip())
        if len(found) > 1:
            raise SrekitError(f"{' and '.join(map(str, found))}: score the same trials; name them apart, as NAME=FILE")
        ((file, matched),) = found.items()
        values, notes = vetted(matched, self.negate, f"--negate {self.name}")
        self.used.add(file)
        lacking = None if self.calibrated else SAY_LLR
        return Scores(values, lacking, notes=["outside scores, matched to the trials by their ids alone", *notes])

    def check_used(self) -> None:
        for file in self.files:
            if file not in self.used:
                raise SrekitError(f"{file} scores none of the trial lists in full: {self.faults[file][0]}")


def _separation_notes(entry: TrialList, others: Sequence[TrialList]) -> list[str]:
    """Why runs that seem to belong here stand in another table."""
    notes = []
    for other in others:
        if apart := ", ".join(name for name in other.scored_by if name not in entry.scored_by):
            if other.pairs == entry.pairs:
                notes.append(f"{apart}: in another table, since the same ids stand for other audio there")
            elif set(other.scored_by.values()) & set(entry.scored_by.values()):
                notes.append(f"{apart}: in another table, since the trials or their labels differ there")
    return list(dict.fromkeys(notes))


def compare(
    runs: Mapping[str, Run],
    outside: Mapping[str, OutsideSystem],
    keys: Sequence[Path],
    replicates: int,
    seed: int,
    key_columns: str | None = None,
) -> list[Comparison]:
    """`keys` are further trial lists, for the outside systems. Of several runs, systems are named run/system."""
    entries = _scored_lists(runs)
    for key in (_outside_list(path, key_columns) for path in keys):
        if key.pairs not in (each.pairs for each in entries):
            entries.append(key)
    recordings = Counter(pairs for pairs, _ in {(each.pairs, each.audio) for each in entries})
    comparisons = []
    for entry in entries:
        comparison = Comparison(entry.condition, entry.data, entry.trials, entry.lists, replicates, seed)
        comparison.notes += _separation_notes(entry, entries)
        for name, condition in entry.scored_by.items():
            for system in runs[name].systems:
                scores = runs[name].scores(system, condition, entry.trials)
                comparison.add(f"{name}/{system}" if len(runs) > 1 else system, scores)
        for name, files in outside.items():
            scores = files.scores(entry.trials)
            if name in comparison.rows:
                raise SrekitError(f"{files.files[0]}: a work folder has a system called {name} too; write NAME=FILE")
            if scores.values is not None and recordings[entry.pairs] > 1:
                fault = "the work folders have these ids over different audio, and the scores could be of either"
                raise SrekitError(f"{files.files[0]}: {fault}; give only the folders with its audio")
            comparison.add(name, scores)
        comparisons.append(comparison)
    for files in outside.values():
        files.check_used()
    return comparisons


def choose_baseline(comparisons: Sequence[Comparison], name: str) -> None:
    """`name` may leave out the run, if that is not ambiguous."""
    for comparison in comparisons:
        matches = [name] if name in comparison.rows else [each for each in comparison.rows if each.endswith(f"/{name}")]
        if len(matches) > 1:
            raise SrekitError(f"--baseline {name}: several runs have that system; choose from {', '.join(matches)}")
        if matches and matches[0] in comparison.curves:
            comparison.baseline = matches[0]
        else:
            comparison.notes.append(f"no paired tests: {name} has no metrics on these trials")
    if not any(comparison.baseline for comparison in comparisons):
        measured = dict.fromkeys(system for comparison in comparisons for system in comparison.curves)
        raise SrekitError(f"--baseline {name}: no such system has metrics; choose from {', '.join(measured)}")
