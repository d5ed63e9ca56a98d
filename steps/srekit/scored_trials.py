"""The chains' scores for some trial sets, as the steps of stage 10 take them."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from srekit.arrays import Floats
from srekit.data.protocol import TRIALS, Protocol
from srekit.errors import NotRun
from srekit.inputs import FOLDER, files, read_qualities
from srekit.io.trials import Trials, read_scores, read_trials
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
CHAINS = Input(
    "--chain",
    files("*.npz"),
    "SYSTEM GENDER tel|mic, and the outputs that hold its parts; repeatable",
    labels=3,
    nargs="+",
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

    def scores(self, members: Iterable[str], condition: str) -> Floats:
        """Return the members' scores, (trials, members)."""
        paths = [self._score_folder(member, condition) / "scores" / condition for member in members]
        return np.column_stack([read_scores(file, self.trials(condition)) for file in paths])

    def sides(self, members: Iterable[str], condition: str) -> list[Any]:
        """Return the recordings of each model of a condition's trials, and of each of its tests.

        A recording has its `id`, the measures of all the members, and the first vector among them.
        """
        trials = self.trials(condition)
        groups = {
            ENROLMENT_QUALITY: map(self.protocol.models.__getitem__, trials.models),
            TEST_QUALITY: zip(trials.tests),
        }
        sides = []
        for file, own in groups.items():
            tables: Any = [read_qualities(self._score_folder(member, condition), name=file) for member in members]
            sides.append(
                [[ChainMap({"id": key}, *(table.get(key, {}) for table in tables)) for key in keys] for keys in own]
            )
        return sides


def read_scored_sets(
    protocol: Sequence[tuple[Path]], scores: Sequence[tuple[str, str, Path, Path]] = ()
) -> list[ScoredSet]:
    """Take the values of the options PROTOCOLS and SCORES."""
    folders = [*(folder for (folder,) in protocol), *(folder for _, _, folder, _ in scores)]
    sets = {folder: ScoredSet(folder, read_protocol(folder)) for folder in dict.fromkeys(folders)}
    for member, channel, folder, score_folder in scores:
        sets[folder].score_folders[member, channel] = score_folder
    return list(sets.values())
