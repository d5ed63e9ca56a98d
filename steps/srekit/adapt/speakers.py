"""Some speakers' recordings, and simulated copies of them, as a model's extractors see them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
from tqdm import tqdm

from srekit.adapt.chains import ChainAdapter
from srekit.data.datadir import AUGMENTED, Utterance, by_speaker
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES, TELEPHONE
from srekit.errors import NoSpeech, some
from srekit.frontend.channels import KINDS, VARIANTS, degrade
from srekit.io.models import ParameterSet
from srekit.model import ChainKey, Condition, Model
from srekit.parts.calibration import Calibration
from srekit.parts.cohort import in_turn
from srekit.parts.recording import Recording
from srekit.recordings import as_recordings
from srekit.scorer import Extracted, Scorer
from srekit.system import System

SPEAKER_RECORDINGS = 20  # at most, so that no one voice rules
MAX_COPIED = 120  # recordings
COPY_SECONDS, SHORT_SECONDS = (1.5, 20), (0.8, 4)  # the range of a degraded copy's length, and of a plain one's


def raw_scorer(members: dict[str, System], parameters: dict[ChainKey, ParameterSet], data: str = "") -> Scorer:
    """Return one that only extracts, as for an enrolment."""
    conditions = {"": Condition(TELEPHONE, Calibration({}, None))}
    return Scorer(Model(id="", name="cosine", data=data, members=members, conditions=conditions, parameters=parameters))


def spread(speakers: Iterable[list[list[Utterance]]], most: int) -> list[Utterance]:
    """Choose evenly from the speakers, and from each one's sessions. Too many speakers are thinned over the list."""
    groups = [in_turn(sessions)[:SPEAKER_RECORDINGS] for sessions in speakers]
    least = sum(len(group[:4]) for group in groups)  # a speaker needs a few, to have target trials
    return in_turn(groups[:: least // (most + 1) + 1])[:most]


class Speakers:
    """Each has a gender if the model needs one. A copy is of its recording's session."""

    def __init__(self, scorer: Scorer, chosen: Sequence[Utterance], copying: bool, side: int | None = None) -> None:
        self.scorer = scorer
        self.side = side
        self.copied = spread(recurring_speakers(chosen), MAX_COPIED) if copying else []
        self.cells: dict[Utterance, tuple[int, int]] = {}  # the kind and the variant of each copy
        self.extracted: dict[Utterance, Extracted] = {}  # the copies too
        with tqdm(desc="reading", total=len(chosen), unit=" files", disable=None, leave=False) as self.progress:
            groups = scorer.map(self._extract, by_speaker(chosen).values())
        seen = set()
        left_out = dict.fromkeys([utterance.id for utterance in chosen], "without speech")
        for name, versions in chain(*groups):
            if (content := hash(next(iter(versions.values())).arrays[0].tobytes())) in seen:
                left_out[name] = "as copies of others"
            else:
                del left_out[name]
                seen.add(content)
                self.extracted |= versions
        self.notes = [
            f"left out {count:,} {why}: {some([name for name in left_out if left_out[name] == why])}"
            for why, count in Counter(left_out.values()).items()
        ]

    def _extract(self, utterances: Sequence[Utterance]) -> list[tuple[str, dict[Utterance, Extracted]]]:
        """These are all of one speaker. Return each that has speech, with any copies: one of each kind."""
        front_end = self.scorer.model.features
        rate = front_end.sample_rate
        spoken = {}
        for utterance, recording in zip(utterances, as_recordings(utterances, self.side), strict=True):
            with suppress(NoSpeech):
                recording.quality(front_end)
                spoken[utterance] = recording
        gender = self.scorer.choose_gender(spoken.values(), utterances[0].gender)
        found = []
        for utterance, recording in spoken.items():
            known = utterance if gender == POOLED else replace(utterance, gender=gender)
            versions = {known: self.scorer.extract(recording, gender)}
            rng = np.random.default_rng(list(utterance.id.encode()))
            for kind, name in enumerate(KINDS if utterance in self.copied else ()):
                # A copy is cut to a random length around some speech.
                length = int(rate * np.exp(rng.uniform(*np.log(COPY_SECONDS if kind else SHORT_SECONDS))))
                end = rng.choice(np.flatnonzero(recording.speech(front_end))) * front_end.mfcc.shift + length // 2
                variant = int(rng.integers(VARIANTS))
                samples = degrade(recording.samples(rate)[: max(end, length)][-length:], rate, name, variant).astype(
                    np.float32
                )
                copy = replace(known, id=f"{known.id}@{name}", corpus=AUGMENTED)
                with suppress(NoSpeech):
                    versions[copy] = self.scorer.extract(Recording(copy.id, {rate: samples}.__getitem__), gender)
                    self.cells[copy] = kind, variant
            found.append((utterance.id, versions))
        self.progress.update(len(utterances))
        return found

    def drop_lone_genders(self) -> None:
        """One speaker has no non-target trials, so nothing shows what ratios their gender should get."""
        speakers = Counter(group[0].gender for group in by_speaker(self.extracted).values())
        for gender in self.scorer.genders or ([] if None in speakers else GENDER_NAMES):
            if speakers[gender] < 2:
                self.extracted = {entry: own for entry, own in self.extracted.items() if entry.gender != gender}
                self.notes.append(f"no ratios for {GENDER_NAMES[gender]} speakers: the data has fewer than two")

    def adapters(self) -> dict[ChainKey, ChainAdapter]:
        model = self.scorer.model
        names = list(model.members)
        return {
            key: ChainAdapter(
                model.members[key.member],
                parameters,
                {
                    entry: own.arrays[names.index(key.member)]
                    for entry, own in self.extracted.items()
                    if key.gender in (POOLED, entry.gender)
                },
                len(names) == 1,
            )
            for key, parameters in model.parameters.items()
            if key.channel == TELEPHONE
        }
