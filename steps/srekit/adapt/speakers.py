"""Some speakers' recordings, and simulated copies of them, as a model's extractors see them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tqdm import tqdm

from srekit.adapt.chains import ChainAdapter
from srekit.adapt.copies import choose_copied, copies_of
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES, TELEPHONE
from srekit.errors import NoSpeech, some
from srekit.io.models import ParameterSet
from srekit.model import ChainKey, Condition, Model
from srekit.parts.calibration import Calibration
from srekit.parts.recording import Recording
from srekit.recordings import as_recordings, distinct
from srekit.scorer import Extracted, Scorer
from srekit.system import System


def raw_scorer(members: dict[str, System], parameters: dict[ChainKey, ParameterSet], data: str = "") -> Scorer:
    """Return one that only extracts, as for an enrolment."""
    conditions = {"": Condition(TELEPHONE, Calibration({}, None))}
    return Scorer(Model(id="", name="cosine", data=data, members=members, conditions=conditions, parameters=parameters))


class Speakers:
    """Each has a gender if the model needs one. A copy is of its recording's session."""

    def __init__(self, scorer: Scorer, chosen: Sequence[Utterance], copying: bool, side: int | None = None) -> None:
        self.scorer = scorer
        self.side = side
        self.turns = choose_copied(chosen) if copying else {}
        unique = {own.name for own in distinct(as_recordings(chosen, side), scorer.model.features.sample_rate)}
        speakers = by_speaker(utterance for utterance in chosen if utterance.id in unique).values()
        with tqdm(desc="reading", total=len(unique), unit=" files", disable=None, leave=False) as self.progress:
            groups = scorer.map(self._extract, speakers)
        self.extracted = {entry: own for group in groups for entry, own in group.items()}  # the copies too
        left_out = {
            "as copies of others": {utterance.id for utterance in chosen} - unique,
            "without speech": unique - {utterance.id for utterance in self.extracted},
        }
        self.notes = [f"left out {len(ids):,} {why}: {some(sorted(ids))}" for why, ids in left_out.items() if ids]

    def _extract(self, utterances: Sequence[Utterance]) -> dict[Utterance, Extracted]:
        """These are all of one speaker. Return each that has speech, and any copies."""
        front_end = self.scorer.model.features
        spoken = {}
        for utterance, recording in zip(utterances, as_recordings(utterances, self.side), strict=True):
            with suppress(NoSpeech):
                recording.quality(front_end)
                spoken[utterance] = recording
        gender = self.scorer.choose_gender(spoken.values(), utterances[0].gender)
        found = {}
        for utterance, recording in spoken.items():
            known = utterance if gender == POOLED else replace(utterance, gender=gender)
            found[known] = self.scorer.extract(recording, gender)
            if known.id in self.turns:
                for copy, samples in copies_of(known, recording, front_end, self.turns[known.id]):
                    simulated = Recording(copy.id, {front_end.sample_rate: samples}.__getitem__)
                    with suppress(NoSpeech):
                        found[copy] = self.scorer.extract(simulated, gender)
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
