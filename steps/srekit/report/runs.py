"""A run as its work folder shows it: the systems' scores, or why there are none, and what each stage took."""

from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

from srekit.config import flattened
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.data.splits import Splits
from srekit.errors import SrekitError
from srekit.io.text import read_pairs
from srekit.io.trials import Trials, read_scores
from srekit.report.results import NOT_CALIBRATED, NOT_RUN, OK, Scores
from srekit.run.checksums import Checksums, read_once
from srekit.run.output import STAMP, Output
from srekit.selection import chosen_rows, table_rows
from srekit.stored import open_work
from srekit.work import AUDIO_CHECKSUMS, CONFIG, FIGURE, ScoreFacts


class Run:
    """It shows the systems that were chosen, and any others whose scores are still up to date."""

    def __init__(self, root: Path) -> None:
        if not (root / CONFIG).is_file():
            raise SrekitError(f"{root}: is not a work folder; give the --work of run.sh or sweep.py, or a score file")
        self.root = root = root.resolve()
        self.work = open_work(root)
        self.config = config = self.work.config
        self.lists = read_once(read_lists, root / "lists")
        self.figure = root / FIGURE
        listed = self.lists.conditions
        self.conditions = {name: listed[name] for name in [*config.results.conditions, *listed] if name in listed}
        self.settings = flattened(config.model_dump(exclude={"seed", "run", "results"}))  # that its scores rest on

        rows = chosen_rows(config, {} if config.model else table_rows(config, Splits(self.lists)))
        reasons = {row.name: row.reason or "it has no scores yet; run the recipe again" for row in rows}
        reasons |= {name: scores.not_run or "" for name, scores in self.work.scores.items()}
        self.systems = {name: reasons[name] for name in config.systems if name in reasons}  # with why they did not run
        if all(self.systems.values()):
            said = "; ".join(f"{name}: {reason}" for name, reason in self.systems.items())
            raise SrekitError(f"{root}: has no scores that are up to date: {said}")

    def audio(self, trials: Trials) -> Hashable:
        """Return the checksums of the audio behind these trials, or None if they are not known."""
        try:
            enrolled, tested = (read_pairs(self.root / "lists" / part / AUDIO_CHECKSUMS) for part in ("enroll", "test"))
        except FileNotFoundError:
            return None
        speakers = by_speaker(self.lists.parts["enroll"].values())
        models = (frozenset(enrolled[utterance.id] for utterance in speakers[name]) for name in sorted(trials.models))
        return *models, *map(tested.get, sorted(trials.tests))

    def scores(self, system: str, condition: str, trials: Trials) -> Scores:
        if reason := self.systems[system]:
            return Scores(None, f"{NOT_RUN}: {reason}")
        output = self.work.scores[system]
        facts = ScoreFacts(**output.facts)
        if condition not in facts.no_speech:
            return Scores(None, f"{NOT_RUN}: {facts.not_run.get(condition)}", output.notes)
        if condition in output.changed_files(Checksums()):
            raise SrekitError(f"{output.folder / condition}: is missing, or was changed; run the recipe again")
        counts = {"no_speech": facts.no_speech[condition], "gender_eer": facts.gender_eer}
        counts["unfamiliar"] = self.work.unfamiliar.get(system, {}).get(condition)
        figures = {name: value for name, value in counts.items() if value is not None}
        note = f"{NOT_CALIBRATED}: {reason}" if (reason := facts.uncalibrated.get(condition, "")) else OK
        values = read_scores(output.folder / condition, trials)
        return Scores(values, note, output.notes, self.root, self.config.seed, figures)

    def stage_seconds(self) -> dict[str, float]:
        """Return the time that each step took over the outputs that stand here."""
        seconds: dict[str, float] = defaultdict(float)
        for stamp in (stamp for top in self.root.iterdir() if top.name != "outdated" for stamp in top.rglob(STAMP)):
            if (output := Output.find(stamp.parent)) and output.maker[:1].isdecimal():
                seconds[output.maker] += output.seconds
        return dict(sorted(seconds.items()))
