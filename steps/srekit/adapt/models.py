"""A whole model, fitted to a user's audio."""

import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from tqdm import tqdm

from srekit.adapt.chains import ChainAdapter
from srekit.adapt.recalibration import Validation, recalibrate, require_trials, starting_weights
from srekit.adapt.trials import Pairs
from srekit.data.datadir import AUGMENTED, Utterance, by_session, by_speaker
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES, TELEPHONE
from srekit.errors import NoSpeech, SrekitError, some
from srekit.io.models import ParameterSet
from srekit.model import ADAPTED_TO, ChainKey, Condition, Model
from srekit.parts.calibration import Calibration
from srekit.parts.cohort import in_turn
from srekit.parts.domain import ENROLMENT_SECONDS, REFERENCE, TEST_SECONDS, Reference, durations_name
from srekit.parts.recording import Quality
from srekit.recordings import as_recordings
from srekit.scorer import Extracted, Scorer

CONDITION = "adapted"  # an adapted model's only one
NO_LABELS = "it was adapted without speaker labels; for ratios, run utils/adapt.py on recordings of known speakers"
MIN_RECORDINGS, MAX_RECORDINGS = 20, 1000
SPEAKER_RECORDINGS = 20  # at most, so that no one voice rules


@dataclass(frozen=True)
class Adapted:
    model: Model
    utterances: list[Utterance]  # that were used
    validation: Validation | None  # None without labels
    notes: list[str]


def has_labels(utterances: Sequence[Utterance]) -> bool:
    """Lists without labels make each recording a speaker of its own."""
    return len(by_speaker(utterances)) < len({each.recording for each in utterances})


def _choose(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Evenly from the speakers, and from each one's sessions. Too many are thinned over the whole list."""
    speakers = by_speaker(each for each in utterances if each.corpus != AUGMENTED).values()
    groups = [in_turn(by_session(group))[:SPEAKER_RECORDINGS] for group in speakers]
    least = sum(min(len(group), 4) for group in groups)  # a speaker needs a few, to have target trials
    return in_turn(groups[:: least // MAX_RECORDINGS + 1])[:MAX_RECORDINGS]


class _Speakers:
    """The user's recordings as the model's extractors see them. Each has a gender if the model needs one."""

    def __init__(self, scorer: Scorer, chosen: Sequence[Utterance], side: int | None) -> None:
        self.scorer = scorer
        self.side = side
        self.extracted: dict[str, Extracted] = {}
        self.utterances: list[Utterance] = []
        with tqdm(desc="reading", total=len(chosen), unit=" files", disable=None, leave=False) as self.progress:
            results = [pair for group in scorer.map(self._extract, by_speaker(chosen).values()) for pair in group]
        seen = set()
        copies = []
        for utterance, extracted in results:
            if (content := hash(extracted.arrays[0].tobytes())) in seen:
                copies.append(utterance.id)
            else:
                seen.add(content)
                self.extracted[utterance.id] = extracted
                self.utterances.append(utterance)
        silent = sorted({utterance.id for utterance in chosen} - {utterance.id for utterance, _ in results})
        left_out = {"without speech": silent, "as copies of others": copies}
        self.notes = [f"left out {len(names):,} {why}: {some(names)}" for why, names in left_out.items() if names]

    def _extract(self, utterances: Sequence[Utterance]) -> list[tuple[Utterance, Extracted]]:
        """These are all of one speaker."""
        spoken = {}
        for utterance, recording in zip(utterances, as_recordings(utterances, self.side), strict=True):
            with suppress(NoSpeech):
                recording.quality(self.scorer.model.features)
                spoken[utterance] = recording
        self.progress.update(len(utterances))
        if not spoken:
            return []
        gender = self.scorer.choose_gender(spoken.values(), utterances[0].gender)
        return [
            (
                utterance if gender == POOLED else replace(utterance, gender=gender),
                self.scorer.extract(recording, gender),
            )
            for utterance, recording in spoken.items()
        ]

    def drop_lone_genders(self) -> None:
        """One speaker has no non-target trials, so nothing shows what ratios their gender should get."""
        speakers = Counter(group[0].gender for group in by_speaker(self.utterances).values())
        for gender in self.scorer.genders or ([] if None in speakers else GENDER_NAMES):
            if speakers[gender] < 2:
                self.utterances = [utterance for utterance in self.utterances if utterance.gender != gender]
                self.notes.append(f"no ratios for {GENDER_NAMES[gender]} speakers: the data has fewer than two")

    def references(self, number: int, own: Sequence[Utterance]) -> ParameterSet:
        """Return what the calibration audio was like, for a member's chain that has its `own` utterances."""
        qualities = [self.extracted[utterance.id].qualities[number] for utterance in own]
        timed = self.utterances if own and self.scorer.model.takes_audio else []
        durations = [
            dict.fromkeys([ENROLMENT_SECONDS, TEST_SECONDS], self.extracted[utterance.id].seconds)
            for utterance in timed
        ]
        fitted: dict[str, Sequence[Quality]] = {REFERENCE: qualities, durations_name(CONDITION): durations}
        speakers = len(by_speaker(self.utterances))
        return ParameterSet.holding(**{name: Reference.fit(measures, speakers) for name, measures in fitted.items()})

    def adapters(self) -> dict[ChainKey, tuple[int, ChainAdapter]]:
        """Return each with the number of its member."""
        model = self.scorer.model
        adapters = {}
        for key, parameters in model.parameters.items():
            if key.channel == TELEPHONE:
                number = list(model.members).index(key.member)
                own = [utterance for utterance in self.utterances if key.gender in (POOLED, utterance.gender)]
                arrays = [self.extracted[utterance.id].arrays[number] for utterance in own]
                adapters[key] = number, ChainAdapter(model.members[key.member], parameters, own, arrays)
        return adapters


def _calibrate(
    old: Calibration, speakers: _Speakers, adapters: Sequence[tuple[int, ChainAdapter]]
) -> tuple[Calibration, Validation]:
    scorer = speakers.scorer
    pairs = Pairs.among(speakers.utterances)
    scores = np.full((len(pairs.enrolled), len(scorer.model.members)), np.nan)
    columns = scorer.map(pairs.held_out_scores, [adapter for _, adapter in adapters])
    for (number, _), column in zip(adapters, columns, strict=True):
        np.copyto(scores[:, number], column, where=~np.isnan(column))
    present = {utterance.gender or POOLED for utterance in speakers.utterances}
    genders = sorted(present) if scorer.genders or len(present) == 1 else [POOLED]  # one alone serves no other
    seconds = np.array([speakers.extracted[utterance.id].seconds for utterance in speakers.utterances])
    return recalibrate(starting_weights(old), genders, pairs, scores, seconds)


def adapt_model(
    model: Model, utterances: Sequence[Utterance], name: str, labelled: bool, side: int | None = None
) -> Adapted:
    """`name` says what the utterances are. If they are `labelled` with their speakers, the result is calibrated.

    The user's audio stands on both sides of a trial, so all of it takes the path of an enrolment.
    """
    chosen = _choose(utterances)
    if labelled:
        require_trials(chosen)  # before the audio is read, too
    old = min(
        model.conditions.values(),
        key=lambda condition: (condition.channel != TELEPHONE, bool(condition.calibration.reason)),
    )
    scorer = Scorer(
        model.model_copy(update={"conditions": {CONDITION: Condition(TELEPHONE, Calibration({}, NO_LABELS))}})
    )
    speakers = _Speakers(scorer, chosen, side)
    if len(chosen) < len(utterances):
        speakers.notes.append(f"took {len(chosen):,} of the {len(utterances):,} recordings, spread over the speakers")
    if labelled:
        speakers.drop_lone_genders()
        require_trials(speakers.utterances)
    if len(used := speakers.utterances) < MIN_RECORDINGS:
        raise SrekitError(f"{name}: has {len(used)} recording(s) with speech; give at least {MIN_RECORDINGS}")

    adapters = speakers.adapters()
    if labelled:
        calibration, validation = _calibrate(old.calibration, speakers, list(adapters.values()))
        described = f"{len(by_speaker(used))} speakers"
        if unknown := sum(not utterance.session for utterance in used):
            described += ", sessions unknown"
            speakers.notes.append(
                f"{unknown:,} recordings name no session, and each is taken for one of its own. If a speaker's were "
                "made together, the Cllr is too low and the ratios are wrong: give speaker/session/file"
            )
    else:
        joining = dict.fromkeys(scorer.genders or [POOLED], starting_weights(old.calibration))
        calibration = Calibration(joining if len(model.members) > 1 else {}, NO_LABELS)
        validation = None
        described = f"{len(used):,} unlabelled recordings"

    def final_parameters(member: tuple[int, ChainAdapter]) -> ParameterSet:
        """A model without calibration audio warns of nothing, whatever the old one's was like."""
        number, adapter = member
        return ParameterSet(
            adapter(adapter.utterances) | speakers.references(number, adapter.utterances if labelled else [])
        )

    sources = sorted({utterance.source for utterance in used if utterance.source})
    adapted = Model(
        id=uuid.uuid4().hex,
        name=model.name,
        data=f"{model.data.partition(ADAPTED_TO)[0]}{ADAPTED_TO}{name} ({described})",
        members=scorer.model.members,
        conditions={CONDITION: Condition(TELEPHONE, calibration, list(product(sources, sources)))},
        parameters=dict(zip(adapters, scorer.map(final_parameters, adapters.values()), strict=True)),
    )
    return Adapted(adapted, used, validation, speakers.notes)
