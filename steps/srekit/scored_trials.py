"""The chains' scores for some trial sets, as the steps of stage 10 take them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from srekit.arrays import Floats
from srekit.data.protocol import TRIALS, Protocol
from srekit.errors import NotRun
from srekit.inputs import FOLDER, read_qualities
from srekit.io.trials import Trials, read_scores, read_trials
from srekit.parts.recording import SECONDS, Quality, total_seconds
from srekit.run.checksums import read_once
from srekit.run.output import Output
from srekit.step import Input

PROTOCOL = "protocol.json"
ENROLMENT_QUALITY, TEST_QUALITY = "quality-enroll.npz", "quality-test.npz"  # beside a chain's scores
NO_STEREO = "needs microphone recordings of each gender, paired with telephone ones in train/stereo"

PROTOCOLS = Input(
    "--protocol", FOLDER, "a trial set that has no --scores, from 02_protocol.py; repeatable", labels=0, nargs=1
)
SCORES = Input(
    "--scores",
    FOLDER,
    "a chain's scores for a trial set, from 08_scores.py; repeatable",
    labels=2,
    nargs=4,
    metavar=("SYSTEM", "tel|mic", "PROTOCOL", "SCORES"),
)

protocols = TypeAdapter(Protocol)


def read_protocol(folder: Path) -> Protocol:
    return protocols.validate_json((folder / PROTOCOL).read_bytes())


@dataclass
class ScoredSet:
    folder: Path
    protocol: Protocol
    score_folders: dict[tuple[str, str], Path] = field(default_factory=dict)  # by member and channel

    def trials(self, condition: str) -> Trials:
        return read_once(read_trials, self.folder / TRIALS[self.protocol.channels[condition]] / condition)

    def _score_folder(self, member: str, condition: str) -> Path:
        """Raise NotRun if the member has no scores for the condition."""
        if not (folder := self.score_folders.get((member, self.protocol.channels[condition]))):
            raise NotRun(NO_STEREO)
        if (output := Output.find(folder)) and (
            reason := output.not_run or output.facts.get("unscored", {}).get(condition)
        ):
            raise NotRun(reason)
        return folder

    def has_scores(self, members: Iterable[str], condition: str) -> bool:
        try:
            return all(self._score_folder(member, condition) for member in members)
        except NotRun:
            return False

    def scores(self, members: Iterable[str], condition: str) -> Floats:
        """Return the members' scores, (trials, members)."""
        files = [self._score_folder(member, condition) / "scores" / condition for member in members]
        return np.column_stack([read_scores(file, self.trials(condition)) for file in files])

    def qualities(self, member: str, channel: str) -> tuple[dict[str, Quality], dict[str, Quality]]:
        """Return those of the enrolment utterances, and of the tests. A chain that was not run has none."""
        folders = [self.score_folders[member, channel]] if (member, channel) in self.score_folders else []
        return read_qualities(*folders, name=ENROLMENT_QUALITY), read_qualities(*folders, name=TEST_QUALITY)

    def is_timed(self, member: str, condition: str) -> bool:
        """Whether the seconds of speech are known, which those behind outside embeddings are not."""
        return SECONDS in next(iter(self.qualities(member, self.protocol.channels[condition])[1].values()), ())

    def seconds(self, member: str, condition: str) -> tuple[Floats, Floats]:
        """Return the speech in each model of a condition's trials, and in each of its tests."""
        enrolled, tested = self.qualities(member, self.protocol.channels[condition])
        trials = self.trials(condition)
        models = [total_seconds(enrolled.get(key, {}) for key in self.protocol.models[name]) for name in trials.models]
        return np.array(models), np.array([total_seconds([tested.get(name, {})]) for name in trials.tests])

    def trial_seconds(self, member: str, condition: str) -> tuple[Floats, Floats]:
        """Return the same for each trial."""
        enrolled, tested = self.seconds(member, condition)
        return enrolled[self.trials(condition).model_index], tested[self.trials(condition).test_index]


def read_scored_sets(
    protocol: Sequence[tuple[Path]], scores: Sequence[tuple[str, str, Path, Path]] = ()
) -> list[ScoredSet]:
    """Take the values of the options PROTOCOLS and SCORES."""
    folders = [*(folder for (folder,) in protocol), *(folder for _, _, folder, _ in scores)]
    sets = {folder: ScoredSet(folder, read_protocol(folder)) for folder in dict.fromkeys(folders)}
    for member, channel, folder, score_folder in scores:
        sets[folder].score_folders[member, channel] = score_folder
    return list(sets.values())
