"""A run as its work folder shows it: the systems' scores, or why there are none, and what each stage took."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.trials import Trials, read_scores
from srekit.pipeline.fingerprints import Fingerprints, audio_digest, read_fingerprints
from srekit.pipeline.layout import CONFIG, FIGURE, MADE_BY, FamiliarityOutcome, ListsOutcome, ScoresOutcome
from srekit.pipeline.sweep import read_sweep as read_sweep
from srekit.pipeline.trained import open_work
from srekit.pipeline.work import Work
from srekit.report.results import NOT_CALIBRATED, NOT_RUN


@dataclass(frozen=True)
class Scores:
    """What one system has for one trial list."""

    values: Floats | None
    lacking: str | None  # why they are absent, or else why they are raw; None if they are log-likelihood ratios
    figures: Mapping[str, float] = field(default_factory=dict)  # further columns of results.tsv
    notes: Sequence[str] = ()
    seed: int | None = None  # of the run, if that is known

    @property
    def is_calibrated(self) -> bool:
        return self.lacking is None

    @property
    def status(self) -> str:
        return "" if self.is_calibrated else f"{NOT_RUN if self.values is None else NOT_CALIBRATED}: {self.lacking}"


def _dotted(tree: Mapping[str, Any], section: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= _dotted(value, f"{section}{key}.") if isinstance(value, dict) else {section + key: value}
    return flat


class Run:
    """It shows the systems that were chosen, and any others whose scores are still up to date."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.outputs = {name: scores.checked() for name, scores in work.current_scores().items()}
        self.root = work.root
        self.recipe = work.config.recipe
        self.seed = work.config.seed
        self.corpus = Path(work.open("lists").read_outcome(ListsOutcome).corpus)  # the lists folder that it ran on
        self.lists = work.lists  # the work folder's copy, whose files are under root/lists
        self.settings = work.config.tree
        self.results = work.config.results
        self.figure = work.root / FIGURE if (work.root / FIGURE).is_file() else None

    @property
    def systems(self) -> list[str]:
        return [name for name in self.work.config.systems if name in self.work.chosen or name in self.outputs]

    @property
    def conditions(self) -> dict[str, Path]:
        """The paper's come first."""
        listed = self.work.lists.conditions
        return {name: listed[name] for name in [*self.work.config.results.conditions, *listed] if name in listed}

    @cached_property
    def not_run(self) -> dict[str, str]:
        """Why, for each system that has no scores at all."""
        reasons = {}
        for name in self.systems:
            if name in self.outputs:
                output = self.outputs[name]
                outcome = output.read_outcome(ScoresOutcome)
                reasons[name] = output.not_run or ("" if outcome.no_speech else "; ".join(outcome.not_run.values()))
            else:
                lack = "its scores are out of date" if self.work.find(f"scores/{name}") else "it has no scores yet"
                reasons[name] = self.work.unsupported.get(name) or f"{lack}; run the recipe again"
        return {name: reason for name, reason in reasons.items() if reason}

    @cached_property
    def version(self) -> str:
        """It changes with anything that the run's results show."""
        checks = filter(None, map(self.work.familiarity, self.outputs))
        ids = [each.id for each in (self.work.open("lists"), *self.outputs.values(), *checks)]
        return hashlib.sha256(repr([ids, self.not_run, self.work.config.tree]).encode()).hexdigest()

    @cached_property
    def fingerprints(self) -> Sequence[Fingerprints]:
        return read_fingerprints(self.work)

    def audio_digest(self, trials: Trials) -> str:
        """Two runs give the same digest if they had the same audio, or embeddings, behind these trials."""
        return audio_digest(self.fingerprints, trials)

    def notes(self, system: str) -> list[str]:
        """Return what the stages had to say about a system."""
        return list(self.outputs[system].notes) if system in self.outputs else []

    def system_settings(self, system: str) -> dict[str, Any]:
        """Return all that the system's scores depend on, but for the seed, by dotted keys."""
        recorded = self.outputs[system].settings if system in self.outputs else {}
        current = self.work.config._records[0]
        flat: dict[str, Any] = {}
        for key in recorded:
            flat |= _dotted({key.partition("/")[0]: current.get(key)})
        flat.pop("seed", None)
        return flat

    def scores(self, system: str, condition: str, trials: Trials) -> Scores:
        output = self.outputs.get(system)
        outcome = output.read_outcome(ScoresOutcome) if output else ScoresOutcome()
        if not output or condition not in outcome.no_speech:
            return Scores(None, outcome.not_run.get(condition) or self.not_run[system])
        figures: dict[str, float] = {"no_speech": outcome.no_speech[condition]}
        if outcome.gender_eer is not None:
            figures["gender_eer"] = outcome.gender_eer
        notes = list(output.notes)
        if familiarity := self.work.familiarity(system):
            if familiarity.not_run:
                notes.append(f"not checked for unfamiliar recordings: {familiarity.not_run}")
            elif condition in (counts := familiarity.read_outcome(FamiliarityOutcome).trials):
                figures["unfamiliar"] = counts[condition]
        values = read_scores(output.path / condition, trials)
        return Scores(values, outcome.lacking(condition), figures, notes, self.work.config.seed)

    def stage_seconds(self) -> dict[str, float]:
        """For each kind of output that led to the scores, earliest first, the time that making it took."""
        names = dict.fromkeys(["lists", *(name for each in self.outputs.values() for name in each.ancestors)])
        outputs = [*filter(None, map(self.work.find, names)), *self.outputs.values()]
        seconds: dict[str, float] = {}
        for output in outputs:
            kind = output.name.partition("/")[0]
            seconds[kind] = seconds.get(kind, 0) + output.seconds
        return {kind: seconds[kind] for kind in MADE_BY if kind in seconds} | seconds


def open_run(root: Path) -> Run:
    """Scores that the folder's present lists, settings or models have outdated count as not run."""
    if not ((root / "lists").is_dir() and (root / CONFIG).is_file()):
        raise SrekitError(f"{root}: is not a work folder; give the --work of a run.sh or of sweep.py, or a score file")
    run = Run(open_work(root))
    if len(run.not_run) == len(run.systems):
        raise SrekitError(f"{root}: has no scores that are up to date; run the recipe to its end")
    return run
