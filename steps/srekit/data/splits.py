"""Who is held out for calibration, and so who is left to train the models that score them."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from srekit.data.datadir import AUGMENTED, Utterance
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import CALIBRATION_SETS, POOLED, Lists
from srekit.io.trials import read_trials

GENDER_NAMES = {"m": "male", "f": "female"}
TELEPHONE, MICROPHONE = "tel", "mic"  # the channels of tests, each of which has a chain of its own
MIN_SPEAKERS = 5  # a trial set for calibration with fewer is not trusted
MAX_SPEAKERS = 100
SHARE = 1 / 3  # of the speakers who could give target trials, for each calibration set
MIN_MICROPHONE_RECORDINGS = 10


@dataclass(frozen=True)
class Subset:
    """A training subset: one gender or both, perhaps without the speakers of a calibration set."""

    gender: str = POOLED
    without: str | None = None

    def __str__(self) -> str:
        return f"{self.gender}-without-{self.without}" if self.without else self.gender

    @property
    def speakers(self) -> str:
        """For messages."""
        return "speakers" if self.gender == POOLED else f"{GENDER_NAMES[self.gender]} speakers"

    def admits(self, utterance: Utterance) -> bool:
        return self.gender in (POOLED, utterance.gender)


@dataclass(frozen=True)
class TrialSet:
    """The trials of the evaluation, or of a calibration set: all, or those whose models have one gender."""

    gender: str = POOLED
    calibration: str | None = None

    def __str__(self) -> str:
        return f"{self.calibration or 'evaluation'}/{self.gender}"

    @property
    def subset(self) -> Subset:
        """The speakers of its gender who may train what scores it."""
        return Subset(self.gender, self.calibration)


def _draw_speakers(utterances: Iterable[Utterance], calibration: str) -> set[str]:
    """The sets get disjoint speakers, and the models of each keep at least half of them."""
    candidates = [sessions[0][0].speaker for sessions in recurring_speakers(utterances)]
    size = min(max(round(SHARE * len(candidates)), MIN_SPEAKERS), MAX_SPEAKERS)
    if 2 * size > len(candidates):
        return set()
    shuffled = random.Random(0).sample(candidates, len(candidates))
    return set(shuffled[size * CALIBRATION_SETS.index(calibration) :][:size])


class Splits:
    """The training subsets and the trial sets of some lists."""

    def __init__(self, lists: Lists) -> None:
        self.lists, self._train = lists, lists.parts["train"]
        self.held_out = cache(self._held_out)
        self.microphones = cache(self._microphones)

    @cached_property
    def missing_genders(self) -> str | None:
        """Why nothing can be done by gender, if it cannot."""
        labelled = {"train": self.lists.role("backend"), "enroll": list(self.lists.parts["enroll"].values())}
        for part, utterances in labelled.items():
            if lack := missing_label(utterances, "gender", f"{part}/spk2gender"):
                return lack
        return None

    @cached_property
    def genders(self) -> list[str]:
        """Those of the models. As in NIST's evaluations, a trial has the gender of its model."""
        return [POOLED] if self.missing_genders else sorted(map(str, set(self.lists.model_genders().values())))

    def is_derived(self, calibration: str) -> bool:
        return calibration not in self.lists.calibration and calibration not in self.lists.roles

    def _in_calls_session(self, key: str) -> Utterance:
        """A microphone recording is of its telephone twin's session, whatever utt2session says or leaves unsaid."""
        twin = self.lists.stereo.get(key)
        return replace(self._train[key], session=self._train[twin].session_key[1]) if twin else self._train[key]

    def _held_out(self, subset: Subset) -> list[Utterance]:
        """The utterances that a calibration set's trials may use. Those on microphones come from the stereo pairs."""
        lists, calibration = self.lists, subset.without
        if not calibration:
            return []
        if subset.gender == POOLED and not self.missing_genders:
            return [entry for gender in "fm" for entry in self.held_out(Subset(gender, calibration))]
        keys = set(lists.roles.get(calibration, ()))
        keys.update(*lists.calibration.get(calibration, {}).values())
        keys.update(*(read_trials(path).tests for path in lists.trials_in(calibration).values()))
        recorded = list(filter(subset.admits, map(self._in_calls_session, lists.stereo)))
        if self.is_derived(calibration):
            on_microphone = {entry.speaker for entry in recorded}
            pool = lists.role("subspace", subset.gender)
            pool = [entry for entry in pool if entry.speaker not in on_microphone and entry.corpus != AUGMENTED]
            drawn = _draw_speakers(pool, calibration)
            keys.update(entry.id for entry in pool if entry.speaker in drawn)
        drawn = _draw_speakers(recorded, calibration)
        keys.update(key for entry in recorded if entry.speaker in drawn for key in (entry.id, lists.stereo[entry.id]))
        return list(filter(subset.admits, map(self._in_calls_session, sorted(keys))))

    def missing_speakers(self, trial_set: TrialSet) -> str | None:
        """Why there is no such trial set, if there is none."""
        if trial_set.calibration and len({entry.speaker for entry in self.held_out(trial_set.subset)}) < MIN_SPEAKERS:
            whom = f"{MIN_SPEAKERS} {trial_set.subset.speakers} with two or more sessions"
            return f"train/ cannot spare {whom} for {trial_set.calibration}"
        return None

    def _remaining(self, utterances: Iterable[Utterance], subset: Subset) -> list[Utterance]:
        """A person may stand under several speaker ids, as copies at other speeds do. All of them are held out."""
        held_out = {name for entry in self.held_out(subset) for name in (entry.speaker, entry.person) if name}
        return [entry for entry in utterances if subset.admits(entry) and not {entry.speaker, entry.person} & held_out]

    def training(self, role: str, subset: Subset) -> list[Utterance]:
        return self._remaining(self.lists.role(role), subset)

    def _microphones(self, subset: Subset) -> list[Utterance]:
        """The microphone side of the stereo pairs, if there is enough of it to train on."""
        recordings = self._remaining((self._train[key] for key in self.lists.stereo), subset)
        return recordings if len(recordings) >= MIN_MICROPHONE_RECORDINGS else []

    def channels(self, trial_set: TrialSet) -> list[str]:
        """Return those that its chains can be trained for. Microphones need stereo data."""
        return [TELEPHONE, MICROPHONE] if self.microphones(trial_set.subset) else [TELEPHONE]

    def telephone_sides(self, recordings: Iterable[Utterance]) -> list[Utterance]:
        """The telephone side of these microphone recordings. Several may share one."""
        return [self._train[key] for key in sorted({self.lists.stereo[entry.id] for entry in recordings})]


def missing_label(utterances: Sequence[Utterance], label: str, file: str, varied: bool = False) -> str | None:
    """What a part lacks that needs a label on every utterance, and with `varied` more than one value of it."""
    values = {getattr(entry, label) for entry in utterances}
    if None in values:
        return f"needs {file} for every speaker" if len(values) > 1 else f"needs {file}"
    return f"needs more than one {label} in {file}" if varied and len(values) < 2 else None
