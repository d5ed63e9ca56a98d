"""A run as its work folder shows it: the systems' scores, or why there are none, and what each stage took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from srekit.arrays import Floats
from srekit.config import flattened
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.data.splits import Splits
from srekit.errors import SrekitError
from srekit.io.text import read_pairs
from srekit.io.trials import Trials, read_scores
from srekit.report.results import NOT_CALIBRATED, NOT_RUN
from srekit.run.checksums import Checksums, digest, read_once
from srekit.run.output import STAMP, Output
from srekit.selection import chosen_rows, table_rows
from srekit.stored import open_work
from srekit.sweep import read_sweep as read_sweep
from srekit.work import AUDIO_CHECKSUMS, CONFIG, FIGURE, ScoreFacts, Work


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


class Run:
    """It shows the systems that were chosen, and any others whose scores are still up to date."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.root = work.root
        self.recipe = work.config.recipe
        self.seed = work.config.seed
        self.corpus = work.corpus
        self.lists = read_once(read_lists, work.root / "lists")
        self.settings = work.config.tree
        self.results = work.config.results
        self.figure = work.root / FIGURE if (work.root / FIGURE).is_file() else None
        listed = self.lists.conditions
        self.conditions = {name: listed[name] for name in [*self.results.conditions, *listed] if name in listed}

        self._rows = {} if work.config.model else table_rows(work.config, Splits(self.lists))
        unscored = {
            row.name: row.reason or "it has no scores yet; run the recipe again"
            for row in chosen_rows(work.config, self._rows)
        }
        reasons = unscored | {name: scores.not_run for name, scores in work.scores.items()}
        self.systems = [name for name in work.config.systems if name in reasons]
        self.not_run = {name: reason for name in self.systems if (reason := reasons[name])}

    def audio_digest(self, trials: Trials) -> str:
        """Return a digest of the audio behind these trials, or nothing if that is not known."""
        files = [self.root / "lists" / part / AUDIO_CHECKSUMS for part in ("enroll", "test")]
        if not all(map(Path.is_file, files)):
            return ""
        enrolled, tested = map(read_pairs, files)
        speakers = by_speaker(self.lists.parts["enroll"].values())
        models = [sorted(enrolled[utterance.id] for utterance in speakers[name]) for name in sorted(trials.models)]
        return digest([models, [tested[name] for name in sorted(trials.tests)]])

    def notes(self, system: str) -> list[str]:
        """Return what the steps had to say about a system."""
        return self.work.scores[system].notes if system in self.work.scores else []

    def system_settings(self, system: str) -> dict[str, Any]:
        """Return the settings of the system and its members, but for the seed, by dotted keys."""
        row = self._rows.get(system)
        chains = {**row.members, system: row.settings} if row and system in self.work.scores else {}
        return {
            key: value for name in chains for key, value in flattened(chains[name].model_dump(exclude={"seed"})).items()
        }

    def scores(self, system: str, condition: str, trials: Trials) -> Scores:
        output = self.work.scores.get(system)
        facts = ScoreFacts(**output.facts if output else {})
        if not output or condition not in facts.no_speech:
            return Scores(None, facts.not_run.get(condition) or self.not_run[system])
        if condition in output.changed_files(Checksums()):
            raise SrekitError(f"{output.folder / condition}: is missing, or was changed; run the recipe again")
        counts = {"no_speech": facts.no_speech[condition], "gender_eer": facts.gender_eer}
        counts["unfamiliar"] = self.work.unfamiliar.get(system, {}).get(condition)
        figures = {name: value for name, value in counts.items() if value is not None}
        values = read_scores(output.folder / condition, trials)
        return Scores(values, facts.uncalibrated.get(condition), figures, output.notes, self.seed)

    def stage_seconds(self) -> dict[str, float]:
        """Return the time that each step took over the outputs that stand here, earliest first."""
        stamps = (stamp for folder in self.root.iterdir() if folder.name != "outdated" for stamp in folder.rglob(STAMP))
        seconds: dict[str, float] = {}
        for output in filter(None, (Output.find(stamp.parent) for stamp in stamps)):
            seconds[output.maker] = seconds.get(output.maker, 0) + output.seconds
        return {maker: seconds[maker] for maker in sorted(seconds) if maker[:1].isdecimal()}


def open_run(root: Path) -> Run:
    if not ((root / "lists").is_dir() and (root / CONFIG).is_file()):
        raise SrekitError(f"{root}: is not a work folder; give the --work of a run.sh or of sweep.py, or a score file")
    run = Run(open_work(root))
    if len(run.not_run) == len(run.systems):
        raise SrekitError(f"{root}: has no scores that are up to date; run the recipe to its end")
    return run
