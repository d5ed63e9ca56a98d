"""The names of things in a work folder, and the records that stages leave in their stamps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from srekit.data.splits import Subset, TrialSet
from srekit.errors import NotRun, SrekitError, some
from srekit.extractors.base import Extractor
from srekit.frontend.features import FrontEndChanges
from srekit.io.text import read_pairs, write_pairs
from srekit.pipeline.home import CONFIG as CONFIG
from srekit.runner.outputs import StageOutput
from srekit.scoring.calibration import NO_CALIBRATION_SET, Calibration
from srekit.system import MICROPHONE, TELEPHONE, System

CHECKSUMS = ".checksums.json"
TABLES, FIGURE = ("results.tsv", "RESULTS.md", "report.html"), "figure1.png"
SUMMARIES = (*TABLES, FIGURE)
FRAME_COUNTS = "utt2num_frames"
TRAITS_TABLE = "traits"  # beside the features
UNFAMILIAR = "unfamiliar"  # the folder that lists such recordings, for each condition
MADE_BY = {
    "lists": "00_lists.py",
    "network": "01_network.py",
    "features": "01_features.py",
    "splice": "02_splice.py",
    "ubm": "03_ubm.py",
    "protocol": "04_protocol.py",
    "statistics": "04_statistics.py",
    "extractor": "05_extractor.py",
    "ivectors": "06_ivectors.py",
    "embeddings": "06_ivectors.py",
    "backend": "07_backend.py",
    "enrolment": "07_enrol.py",
    "raw": "08_scores.py",
    "normalised": "09_normalise.py",
    "adapted": "09_adapt.py",
    "scores": "10_calibrate.py",
    "familiarity": "10_familiarity.py",
}

Item = tuple[str, str, int]  # an entry of a table: its name, its utterance, and how many of the frames; 0 is all


@dataclass(frozen=True)
class Portion:
    """What one of an extractor's tables covers."""

    part: str  # train, enroll or test
    spliced: bool = False  # its microphone recordings, mapped to the telephone
    excerpts_of: TrialSet | None = None  # the pieces of training utterances that a calibration set uses

    def __str__(self) -> str:
        if self.excerpts_of:
            return f"excerpts-{self.excerpts_of.calibration}-{self.excerpts_of.gender}"
        return f"{self.part}-spliced" if self.spliced else self.part


def features_name(front_end: FrontEndChanges, part: str) -> str:
    return str(Path("features", front_end.name, part))


@dataclass(frozen=True)
class Extraction:
    """An extractor, as trained on one subset over one front end. Systems that agree on these share it."""

    kind: type[Extractor]
    subset: Subset
    front_end: FrontEndChanges
    source: "Extraction | None"

    @property
    def lineage(self) -> list["Extraction"]:
        return [*self.source.lineage, self] if self.source else [self]

    @property
    def model(self) -> str:
        return str(Path(str(self.kind.model_folder), self.front_end.name, str(self.subset)))

    def table(self, portion: Portion) -> str:
        return str(Path(self.kind.table_folder, self.front_end.name, str(self.subset), str(portion)))


@dataclass(frozen=True)
class Task:
    """One chain's work on those conditions of a trial set whose tests come through one channel."""

    system: System
    trial_set: TrialSet
    channel: str = TELEPHONE

    @property
    def subset(self) -> Subset:
        return self.system.subset(self.trial_set)

    @property
    def on_microphone(self) -> bool:
        return self.channel == MICROPHONE

    @property
    def on_telephone(self) -> "Task":
        """Enrolment is always there."""
        return Task(self.system, self.trial_set)

    @property
    def on_evaluation(self) -> "Task":
        return Task(self.system, TrialSet(self.trial_set.gender), self.channel)

    @property
    def spliced(self) -> bool:
        return self.on_microphone and self.system.splices

    @property
    def training(self) -> Portion:
        return Portion("train", self.spliced)

    def _portions(self, part: str) -> list[Portion]:
        if self.trial_set.calibration:
            return [self.training, Portion("train", excerpts_of=self.trial_set)]
        return [Portion(part, self.spliced)]

    @property
    def enrolment(self) -> list[Portion]:
        return self.on_telephone._portions("enroll")

    @property
    def tests(self) -> list[Portion]:
        return self._portions("test")


class Outcome(BaseModel):
    model_config = ConfigDict(defer_build=True)


class ListsOutcome(Outcome):
    corpus: str
    mean_seconds: float  # of a recording that trains the UBM
    trial_digests: dict[str, str] = {}  # of each condition's file in the corpus
    narrow_band: str | None = None  # why the audio is not wide-band; looked into only if the rate is left at `auto`


class SpliceOutcome(Outcome):
    microphones: list[str] = []  # in the order of their numbers


class ProtocolOutcome(Outcome):
    conditions: list[str] = []  # that have trials
    unsupported: list[str] = []  # that have trials on microphones, but no stereo data to train for them


class BackendOutcome(Outcome):
    chosen: dict[str, bool | float] = {}  # the settings that were left to cross-validation


class AdaptedOutcome(Outcome):
    thresholds: dict[str, float | None] = {}  # by condition; None is not to adapt
    unscored: dict[str, str] = {}  # condition → why


class ScoresOutcome(Outcome):
    """By condition. One with several pairs of sources has weights and bounds for each, as `condition:tel-mic`."""

    weights: dict[str, dict[str, list[float]]] = {}  # then by gender
    bounds: dict[str, dict[str, tuple[float, float]]] = {}
    uncalibrated: dict[str, str] = {}  # why
    not_run: dict[str, str] = {}  # why
    no_speech: dict[str, int] = {}  # trials, in each condition that was scored
    groups: dict[str, list[str]] = {}  # the names of those weights, where there are several
    gender_eer: float | None = None

    def lacking(self, condition: str) -> str | None:
        """Why its scores are raw, if they are."""
        weighted = condition in self.weights or condition in self.groups
        return self.uncalibrated.get(condition, None if weighted else NO_CALIBRATION_SET)

    def calibrations(self, condition: str) -> dict[str, Calibration]:
        return {
            name: Calibration(self.weights.get(name, {}), self.lacking(condition), self.bounds.get(name, {}))
            for name in self.groups.get(condition, [condition])
        }


class FamiliarityOutcome(Outcome):
    trials: dict[str, int] = {}  # by calibrated condition: those with a side that is unlike the calibration audio


def reference_folder(task: Task) -> str:
    """Within a system's familiarity output."""
    return f"references/{task.system.name}/{task.subset.gender}-{task.channel}"


def model_files(outputs: Iterable[StageOutput], folder: str = ".") -> list[Path]:
    """For `Store.of_files`. NotRun if one of the outputs was not."""
    files = []
    for output in outputs:
        if output.not_run:
            raise NotRun(output.not_run)
        files += [
            output.path / name for name in output.files if name.endswith(".npz") and Path(name).parent == Path(folder)
        ]
    return files


def write_frame_counts(folder: Path, keys: Iterable[str], speech_frames: Mapping[str, int]) -> None:
    write_pairs(folder / FRAME_COUNTS, ((key, speech_frames.get(key, 0)) for key in keys))


def speech_frames(output: StageOutput, keys: Iterable[str] | None = None) -> dict[str, int]:
    """Frame counts of those of the utterances that have speech. One that was never processed is an error."""
    if output.not_run:
        raise NotRun(output.not_run)
    counts = read_pairs(output.path / FRAME_COUNTS)
    keys = list(counts if keys is None else keys)
    if unknown := [key for key in keys if key not in counts]:
        raise SrekitError(f"{output.path}: made for other lists, without {some(unknown)}; run its stage again")
    return {key: int(counts[key]) for key in keys if counts[key] != "0"}
