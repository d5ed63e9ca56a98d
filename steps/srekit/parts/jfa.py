"""Joint factor analysis (Kenny, §3). A speaker model has a row for each Gaussian: E[s − m], then its variance.

m, v, u and Σ are trained first, then d, then the others once more. v fits its own training speakers so well that they
would leave d near zero, so d is estimated on speakers that v has not yet seen.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from srekit.arrays import Floats, Ints
from srekit.data.datadir import by_speaker
from srekit.errors import NotRun
from srekit.maths import jfa
from srekit.maths.domain import supervector_shift
from srekit.maths.jfa import Jfa, ModelTerms, Speaker, UtteranceTerms
from srekit.maths.jfa_training import initial_jfa
from srekit.parts.backend import Backend
from srekit.parts.extractor_settings import StatisticsSettings
from srekit.parts.extractors import STATISTICS
from srekit.parts.jfa_em import MIN_SPEAKERS, Phase, run_phases
from srekit.parts.moments import BATCH, stack_moments
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import AUTO, Auto, Count, DataSize, Positive, Settings, chosen, round_size

MAX_RECORDINGS = 2 * BATCH  # of one training speaker, who must fit in memory whole
BY_MODEL = ("z", "zt")  # the normalisations that remove each model's offset


class Schedule(Settings):
    iterations: Positive = 4  # for m, v, u and Σ
    diagonal_iterations: Positive = 3  # then for d
    diagonal_damping: Count = 1000  # notional speakers who hold the entries of d together; 0 is the plain estimate
    diagonal_share: Annotated[float, Field(ge=0.05, le=0.5)] = 0.25  # of the speakers, kept from v for d
    final_iterations: Positive = 2  # then for m, v, u and Σ again, on all speakers
    refit_iterations: Positive = 2  # for m, u and Σ, on the speakers that a calibration set leaves
    microphone_iterations: Positive = 3  # for u and Σ


class JfaTraining(Settings):
    speaker_factors: Annotated[int, Field(ge=0, le=2000)] | Auto = AUTO
    channel_factors: Annotated[int, Field(ge=1, le=1000)] | Auto = AUTO
    statistics: StatisticsSettings = Field(default_factory=StatisticsSettings)
    jfa: Schedule = Field(default_factory=Schedule)
    seed: Count = 0

    def automatic(self, data: DataSize) -> dict[str, int]:
        """Only a speaker with several sessions shows what belongs to the voice, and what to the session."""
        speaker_factors = round_size(min(data.speakers / 3, data.recurring_speakers / 2, 300))
        return {"speaker_factors": speaker_factors, "channel_factors": round_size(min(data.speakers / 7, 75))}


class JfaScoring(Settings):
    enrolment: Literal["joint", "recursive"] = "joint"  # of a model's recordings (§3.1)
    uncertainty: bool | Auto = True  # the correction for short enrolment (§3.2)
    relative_uncertainty: bool = False  # whether the likelihood that a score is set against is corrected too
    score_norm: str = "none"

    @property
    def corrects(self) -> bool:
        """The correction lowers each model's scores by an amount of its own, so `auto` uses it only under z-norm."""
        return self.score_norm in BY_MODEL if self.uncertainty == AUTO else self.uncertainty


def _recordings_by_speaker(data: TrainingData) -> list[list[str]]:
    groups = by_speaker(data.utterances).values()
    return [[each.id for each in group[:: math.ceil(len(group) / MAX_RECORDINGS)]] for group in groups]


class JfaBackend(Backend):
    takes = STATISTICS
    Parameters, Training, Scoring = Jfa, JfaTraining, JfaScoring
    role, cohort_role = "subspace", "cohort"
    symmetric = False
    batch = BATCH
    retrains = True
    parameters: Jfa
    settings: JfaScoring

    @classmethod
    def warning(cls, settings: JfaScoring) -> str | None:
        if settings.corrects and settings.score_norm not in BY_MODEL:
            return "without z- or zt-norm, the uncertainty correction spoils the scores; set uncertainty: auto"
        return None

    @classmethod
    def train(cls, settings: JfaTraining, data: TrainingData, trainer: Trainer) -> Jfa:
        schedule = settings.jfa
        speakers = _recordings_by_speaker(data)
        repeats = sum(len(keys) - 1 for keys in speakers)
        if len(speakers) < MIN_SPEAKERS or not repeats:
            raise NotRun(f"needs {MIN_SPEAKERS} {data.whom} in train/, some with two or more utterances")
        asked = chosen(settings.speaker_factors), chosen(settings.channel_factors)
        for_v = for_d = speakers
        if asked[0]:  # an even share of the speakers with many recordings and with few
            ranked, every = sorted(speakers, key=len, reverse=True), round(1 / schedule.diagonal_share)
            for_v, for_d = [keys for rank, keys in enumerate(ranked) if rank % every != 1], ranked[1::every]
        ranks = min(asked[0], len(for_v) - 1), min(asked[1], repeats)
        if ranks != asked:
            trainer.note(f"JFA ({data.name}) has {ranks[0]} + {ranks[1]} factors: its data spans no more")

        components, width = data.table[data.keys[0]].shape  # a count, and the moments of each dimension
        initial = initial_jfa(
            components, (width - 1) // settings.statistics.order, *ranks, np.random.default_rng(settings.seed)
        )
        phases = [
            Phase("loadings", for_v, schedule.iterations),
            Phase("diagonal", for_d, schedule.diagonal_iterations, schedule.diagonal_damping),
            Phase("loadings", speakers, schedule.final_iterations),
        ]
        return run_phases(trainer, data.table, initial, phases)

    def refit(self, settings: JfaTraining, data: TrainingData, trainer: Trainer) -> Jfa:
        """The last phase again. Each M-step builds m, u and Σ from these speakers' sums alone; d stays.

        v remembers the speakers who are gone through several M-steps, and would flatter their trials. A model with
        speaker factors is therefore trained anew.
        """
        if self.parameters.speaker.size:
            return self.train(settings, data, trainer)
        phase = Phase("loadings", _recordings_by_speaker(data), settings.jfa.refit_iterations)
        return run_phases(trainer, data.table, self.parameters, [phase])

    def retrain(self, settings: JfaTraining, data: TrainingData, trainer: Trainer) -> Jfa:
        """u and Σ only."""
        if not data.utterances:
            raise NotRun("no microphone recording of train/stereo has speech")
        phase = Phase("channel", _recordings_by_speaker(data), settings.jfa.microphone_iterations)
        return run_phases(trainer, data.table, self.parameters, [phase])

    def adapt(self, recordings: Sequence[Floats], speakers: Sequence[str]) -> Jfa:
        """Centring moves m. What all the recordings share would otherwise be enrolled as part of each speaker."""
        old, (counts, first) = self.parameters, self._moments(recordings)
        shift = supervector_shift(counts, old.whiten(counts, first), speakers) / old.scale
        return replace(old, mean=old.mean + shift)

    @classmethod
    def shift(cls, recordings: Floats, old: Jfa, new: Jfa) -> Floats:
        """Only F moves, since scoring does not read S."""
        moved, shift = recordings.copy(), (new.mean - old.mean).astype(np.float32)
        moved[..., 1 : 1 + shift.shape[1]] += recordings[..., :1] * shift
        return moved

    def _moments(self, recordings: Sequence[Floats]) -> tuple[Floats, Floats]:
        return stack_moments(recordings, len(recordings), self.parameters.mean.shape[1])

    def enrol(self, recordings: Sequence[Floats]) -> Floats:
        enrol = jfa.enrol_recursively if self.settings.enrolment == "recursive" else jfa.enrol
        return enrol(self.parameters, *self._moments(recordings)).to_matrix()

    def update(self, model: Floats, recording: Floats) -> Floats:
        counts, first = self._moments([recording])
        white = self.parameters.whiten(counts, first)
        return jfa.update(self.parameters, Speaker.from_matrix(model), counts, white).to_matrix()

    def prepare_models(self, models: Sequence[Floats]) -> ModelTerms:
        speakers = list(map(Speaker.from_matrix, models))
        return jfa.model_terms(self.parameters, speakers, self.settings.corrects, self.settings.relative_uncertainty)

    def prepare_tests(self, recordings: Sequence[Floats]) -> UtteranceTerms:
        return jfa.utterance_terms(self.parameters, *self._moments(recordings))

    def score(self, models: ModelTerms, tests: UtteranceTerms, model_rows: Ints, test_rows: Ints) -> Floats:
        return jfa.score(tests, models)[test_rows, model_rows]
