"""The commands that take simulated copies of a calibration set's audio through a chain."""

from pathlib import Path

from srekit.data.evaluation import recurring_speakers
from srekit.data.splits import MIN_SPEAKERS, Subset
from srekit.plan.chains import ChainPlan
from srekit.plan.commands import Commands, settings
from srekit.system import System


class Copies(str):
    """This is the path of their folder. It serves as one more part of the lists, whose outputs are named `copies`."""

    def __format__(self, specification: str) -> str:
        return "copies"


def detector(plan: Commands) -> list[str]:
    """Return the settings for the copies' features. They are cut around speech, so Silero VAD would only cost time."""
    return settings(plan.config, "features", omit=["features.vad.drop_other_sounds"])


def find_copies(plan: Commands, system: System) -> Copies | None:
    """Return those of a system's first calibration set, if it wants them and the lists allow them."""
    if not (system.calibrate_conditions and system.calibration and plan.has_audio) or plan.microphone_conditions:
        return None
    first = system.calibration[0]
    if len(recurring_speakers(plan.splits.held_out(Subset(without=first)))) < MIN_SPEAKERS:
        return None
    return Copies(plan.add("01_copies", "copies", plan.lists, calibration=first, set=detector(plan)))


def score_copies(chain: ChainPlan, copies: Copies) -> tuple[str, str, Path]:
    """Return a value of `--scores` for 10_conditions.py."""
    protocol = Path(copies, "protocol")
    place = f"{chain.name}/copies/{chain.subset.gender}"
    vectors = chain.table(copies)
    keys = settings(chain.system, *chain.keys, "score_norm", "closest")
    models = chain.plan.add("07_enrol", f"enrolment/{place}", protocol, vectors, chain.backend(), set=keys)
    inputs = protocol / "trials", models, vectors, chain.backend()
    scores = chain.plan.add(
        "08_scores", f"raw/{place}", *inputs, cohort=chain.cohorts(), genders=protocol / "spk2gender", set=keys
    )
    return chain.name, chain.subset.gender, scores


class CopyingChain(ChainPlan):
    def _table_name(self, part: str, excerpts: Path | None) -> str:
        return f"{part}" if isinstance(part, Copies) else super()._table_name(part, excerpts)

    def statistics(self, part: str, excerpts: Path | None = None) -> Path:
        """Even a chain for one gender takes all the copies."""
        return super().statistics(part, Path(part, "utt2spk") if isinstance(part, Copies) else excerpts)

    def backend(self) -> Path:
        """A WCCN also learns to shrink the directions in which the copies differ."""
        trained = ChainPlan(**vars(self)).backend()  # which starts from others that are not normalised
        if "wccn" in self.system.transforms and (copies := find_copies(self.plan, self.system)):
            name = f"backend/{self.name}/across-copies/{self.subset}"
            return self.plan.add("07_sources", name, Path(copies), self.table(copies), trained)
        return trained
