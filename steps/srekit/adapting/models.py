"""A whole model, fitted to a user's audio."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from srekit.adapting.chains import ChainAdapter
from srekit.adapting.recalibration import Validation, recalibrate, require_trials, starting_weights
from srekit.adapting.trials import Pairs
from srekit.data.datadir import AUGMENTED, Utterance, by_session, by_speaker
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES
from srekit.errors import SrekitError, some
from srekit.extractors.base import Traits
from srekit.io.models import Store
from srekit.matcher import Heard, Matcher
from srekit.model import ADAPTED_TO, ChainKey, Condition, Model
from srekit.recordings import as_recording
from srekit.scoring.calibration import Calibration
from srekit.scoring.cohort import in_turn
from srekit.scoring.familiarity import ENROLMENT_SECONDS, REFERENCE, TEST_SECONDS, Reference, durations_name
from srekit.system import TELEPHONE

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


class _Hearing:
    """The user's recordings as the model's extractors hear them. Each has a gender if the model needs one."""

    def __init__(self, matcher: Matcher, utterances: Sequence[Utterance], side: int | None) -> None:
        self.matcher, self.side = matcher, side
        self.heard: dict[str, Heard] = {}
        self.traits: dict[str, list[Traits]] = {}  # for each chain
        self.utterances: list[Utterance] = []
        chosen, seen, copies = _choose(utterances), set[bytes](), []
        groups = list(by_speaker(chosen).values())
        with tqdm(desc="reading", total=len(chosen), unit=" files", disable=None, leave=False) as self.progress:
            results = [each for group in matcher.map(self._hear_speaker, groups) for each in group]
        for utterance, heard in results:
            if (content := heard.arrays[0].tobytes()) in seen:
                copies.append(utterance.id)
            else:
                seen.add(content)
                self.heard[utterance.id] = heard
                self.utterances.append(utterance)
        silent = sorted({each.id for each in chosen} - {each.id for each, _ in results})
        left_out = {"without speech": silent, "as copies of others": copies}
        self.notes = [f"left out {len(names):,} {why}: {some(names)}" for why, names in left_out.items() if names]
        if len(chosen) < len(utterances):
            self.notes.append(f"took {len(chosen):,} of the {len(utterances):,} recordings, spread over the speakers")

    def _hear_speaker(self, utterances: Sequence[Utterance]) -> list[tuple[Utterance, Heard]]:
        recordings = {each: as_recording(each, self.side) for each in utterances}
        spoken = {each: recording for each, recording in recordings.items() if self.matcher.has_speech(recording)}
        self.progress.update(len(utterances))
        if not spoken:
            return []
        gender = self.matcher.choose_gender(list(spoken.values()), utterances[0].gender)
        results = []
        for utterance, recording in spoken.items():
            heard = self.matcher.hear(recording, gender, is_test=False)
            chains = zip(self.matcher.chains(gender), heard.arrays, strict=True)
            self.traits[utterance.id] = [chain.traits(recording, array) for chain, array in chains]
            results.append((utterance if gender == POOLED else replace(utterance, gender=gender), heard))
        return results

    def drop_lone_genders(self) -> None:
        """One speaker has no non-target trials, so nothing shows what ratios their gender should get."""
        speakers = Counter(group[0].gender for group in by_speaker(self.utterances).values())
        for gender in self.matcher.genders or ([] if None in speakers else GENDER_NAMES):
            if speakers[gender] < 2:
                self.utterances = [each for each in self.utterances if each.gender != gender]
                self.notes.append(f"no ratios for {GENDER_NAMES[gender]} speakers: the data has fewer than two")

    def references(self, number: int, own: Sequence[Utterance]) -> Store:
        """What the calibration audio was like, for a member's chain that heard its `own` utterances."""
        traits, speakers = [self.traits[each.id][number] for each in own], len(by_speaker(self.utterances))
        timed = self.utterances if own and self.matcher.system.chains[number].extractor.hears_audio else []
        durations = [dict.fromkeys([ENROLMENT_SECONDS, TEST_SECONDS], self.heard[each.id].seconds) for each in timed]
        fitted: dict[str, Sequence[Traits]] = {REFERENCE: traits, durations_name(CONDITION): durations}
        return Store.holding(**{name: Reference.fit(each, speakers) for name, each in fitted.items()})

    def adapters(self) -> dict[ChainKey, tuple[int, ChainAdapter]]:
        """Each with the number of its member."""
        adapters, members = {}, [each.name for each in self.matcher.system.chains]
        for (name, gender, channel), store in self.matcher.model.stores.items():
            if channel == TELEPHONE:
                number, own = members.index(name), [each for each in self.utterances if gender in (POOLED, each.gender)]
                arrays = [self.heard[each.id].arrays[number] for each in own]
                adapter = ChainAdapter(self.matcher.system.chains[number], store, own, arrays)
                adapters[name, gender, channel] = number, adapter
        return adapters


def _calibrate(
    old: Calibration, hearing: _Hearing, adapters: Sequence[tuple[int, ChainAdapter]]
) -> tuple[Calibration, Validation]:
    pairs, matcher = Pairs.among(hearing.utterances), hearing.matcher
    scores = np.full((len(pairs.enrolled), len(matcher.system.chains)), np.nan)
    columns = matcher.map(pairs.held_out_scores, [adapter for _, adapter in adapters])
    for (number, _), column in zip(adapters, columns, strict=True):
        np.copyto(scores[:, number], column, where=~np.isnan(column))
    present = {each.gender or POOLED for each in hearing.utterances}
    genders = sorted(present) if matcher.genders or len(present) == 1 else [POOLED]  # one alone serves no other
    seconds = np.array([hearing.heard[each.id].seconds for each in hearing.utterances])
    return recalibrate(starting_weights(old), genders, pairs, scores, seconds)


def adapt_model(
    model: Model, utterances: Sequence[Utterance], name: str, labelled: bool, side: int | None = None
) -> Adapted:
    """`name` says what the utterances are. If they are `labelled` with their speakers, the result is calibrated.

    The user's audio stands on both sides of a trial, so all of it takes the path of an enrolment.
    """
    if labelled:
        require_trials(utterances)  # before the audio is read, too
    old = min(model.conditions.values(), key=lambda each: (each.channel != TELEPHONE, bool(each.calibration.lacking)))
    matcher = Matcher(replace(model, conditions={CONDITION: Condition(TELEPHONE, Calibration({}, NO_LABELS))}))
    hearing = _Hearing(matcher, utterances, side)
    if labelled:
        hearing.drop_lone_genders()
        require_trials(hearing.utterances)
    if len(used := hearing.utterances) < MIN_RECORDINGS:
        raise SrekitError(f"{name}: has {len(used)} recording(s) with speech; give at least {MIN_RECORDINGS}")

    adapters = hearing.adapters()
    if labelled:
        calibration, validation = _calibrate(old.calibration, hearing, list(adapters.values()))
        described = f"{len(by_speaker(used))} speakers"
        if unknown := sum(not each.session for each in used):
            described += ", sessions unknown"
            hearing.notes.append(
                f"{unknown:,} recordings name no session, and each is taken for one of its own. If a speaker's were "
                "made together, the Cllr is too low and the ratios are wrong: give speaker/session/file"
            )
    else:
        joining = dict.fromkeys(matcher.genders or [POOLED], starting_weights(old.calibration))
        calibration = Calibration(joining if model.system.is_fusion else {}, NO_LABELS)
        validation, described = None, f"{len(used):,} unlabelled recordings"

    def final_store(member: tuple[int, ChainAdapter]) -> Store:
        """A model without calibration audio doubts nothing, whatever the old one's was like."""
        number, adapter = member
        return Store(adapter(adapter.utterances) | hearing.references(number, adapter.utterances if labelled else []))

    stores = matcher.map(final_store, adapters.values())
    data = f"{model.data.partition(ADAPTED_TO)[0]}{ADAPTED_TO}{name} ({described})"
    conditions = {CONDITION: Condition(TELEPHONE, calibration)}
    adapted = Model(uuid.uuid4().hex, model.system, data, conditions, dict(zip(adapters, stores, strict=True)))
    return Adapted(adapted, used, validation, hearing.notes)
