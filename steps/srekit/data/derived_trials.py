"""Calibration trials among held-out speakers, derived from the shape of a condition of the evaluation.

Only the shape of the condition is used: how many recordings enrol a model, how long they and the tests are, and
which sources they come from.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import median
from typing import Annotated

import numpy as np
from pydantic import Field

from srekit.arrays import Ints
from srekit.data.datadir import Utterance, by_session, by_speaker
from srekit.data.splits import MIN_SPEAKERS
from srekit.io.trials import NONTARGET, TARGET, TrialRows, Trials
from srekit.settings import Settings

EXCERPT = "@first"  # as in utterance@first300
MAX_MODELS_A_SPEAKER = 4
MAX_TESTS = 2000
MAX_NONTARGETS = 50_000
TOO_LONG = 1.5  # held-out utterances that are typically this much longer than the condition's are cut
TOO_SHORT = 3  # and those this much shorter cannot stand in for them


Sources = tuple[set[str], set[str]]  # the sources of the enrolments and of the tests


def split_excerpt(name: str) -> tuple[str, int | None]:
    """Return the utterance that a name stands for, and how many of its speech frames if it is an excerpt."""
    key, _, frames = name.rpartition(EXCERPT)
    return (key, int(frames)) if key and frames.isdecimal() else (name, None)


class DerivedTrialSettings(Settings):
    by_source: bool = False  # whether each pair of sources in a condition gets trials, and weights, of its own
    max_speakers: Annotated[int, Field(ge=MIN_SPEAKERS)] = 300  # of each gender


@dataclass(frozen=True)
class Shape:
    recordings: int  # of a typical model
    enrolment_frames: Sequence[int]  # of each enrolment utterance
    test_frames: Sequence[int]
    sources: Sources | None = None  # None is any; with more than one, a test must not share its model's


def find_crossing(trials: Trials, models: Sequence[str], tests: Sequence[str]) -> Sources | None:
    """Return the sources on each side, if no trial stays within one. A model's sources are joined by +."""
    enrolled = [model.split("+") for model in models]
    sources, test_source = np.unique(tests, return_inverse=True)
    shared = np.array([np.isin(sources, own) for own in enrolled])  # (models, sources)
    crossing = set(chain(*enrolled)), set(tests)
    within = shared[trials.model_index, test_source[trials.test_index]].any()
    return None if within or "" in chain(*crossing) else crossing


@dataclass
class TrialDeriver:
    frames: Mapping[str, int]  # of the training utterances that have speech
    rng: random.Random
    settings: DerivedTrialSettings
    models: dict[str, list[str]] = field(default_factory=dict)

    def _fit(self, utterances: Sequence[Utterance], lengths: Sequence[int], may_cut: bool) -> dict[str, str]:
        """Utterance → itself or an excerpt, for those that can pass for ones of these lengths."""
        spoken = [entry.id for entry in utterances if self.frames.get(entry.id, 0) >= min(lengths) / TOO_LONG]
        spoken = spoken or [entry.id for entry in utterances if entry.id in self.frames]
        ratio = median(self.frames[key] for key in spoken) / median(lengths) if spoken else 0
        if ratio < 1 / TOO_SHORT:
            return {}
        names = {key: key for key in spoken}
        if may_cut and ratio > TOO_LONG:
            for key in spoken:
                if (kept := self.rng.choice(lengths)) < self.frames[key]:
                    names[key] = f"{key}{EXCERPT}{kept}"
        return names

    def _sample_pairs(self, tests: Mapping[str, Ints]) -> list[tuple[str, int]]:
        """Some of each model's tests, drawn without listing the millions of pairs."""
        models, starts = list(tests), np.cumsum([0, *map(len, tests.values())])
        drawn = self.rng.sample(range(starts[-1]), min(starts[-1], MAX_NONTARGETS))
        owners = (np.searchsorted(starts, drawn, "right") - 1).tolist()
        return [(models[row], tests[models[row]][pair - starts[row]]) for row, pair in zip(owners, drawn, strict=True)]

    def trials(
        self, shape: Shape, enrolment: Sequence[Utterance], tests: Sequence[Utterance], cut_tests: bool = True
    ) -> TrialRows:
        """(model, test, label) rows in random order. No target trial stays within a session."""
        crosses = len(set(chain(*shape.sources or ()))) > 1
        if shape.sources:
            enrolment = [entry for entry in enrolment if entry.source in shape.sources[0]]
            tests = [entry for entry in tests if entry.source in shape.sources[1]]
        enrolment_names = self._fit(enrolment, shape.enrolment_frames, may_cut=True)
        test_names = self._fit(tests, shape.test_frames, cut_tests)
        speakers = list(by_speaker(entry for entry in enrolment if entry.id in enrolment_names).values())
        speakers = self.rng.sample(speakers, min(len(speakers), self.settings.max_speakers))
        chosen = {group[0].speaker for group in speakers}
        tests = [entry for entry in tests if entry.id in test_names and entry.speaker in chosen]
        tests = self.rng.sample(tests, min(len(tests), MAX_TESTS))
        names = [test_names[entry.id] for entry in tests]
        test_speakers = np.array([entry.speaker for entry in tests], str)
        test_sources = np.array([entry.source or "" for entry in tests], str)

        targets, impostors = [], {}
        for sessions in map(by_session, speakers):
            for first in range(min(len(sessions), MAX_MODELS_A_SPEAKER)):
                usable = (sessions[first:] + sessions[:first])[:-1] or sessions  # one is left for the tests
                members = [entry for session in usable for entry in session][: shape.recordings]
                if 2 * len(members) < shape.recordings:
                    continue
                model = f"derived{len(self.models)}-{members[0].speaker}"
                used = {entry.session_key for entry in members}
                self.models[model] = [enrolment_names[entry.id] for entry in members]
                barred = [entry.source or "" for entry in members if crosses]
                allowed = ~np.isin(test_sources, barred)
                own = test_speakers == members[0].speaker
                impostors[model] = np.flatnonzero(allowed & ~own)
                unheard = (row for row in np.flatnonzero(allowed & own) if tests[row].session_key not in used)
                targets += [(model, names[row], TARGET) for row in unheard]
        rows = targets + [(model, names[row], NONTARGET) for model, row in self._sample_pairs(impostors)]
        return self.rng.sample(rows, len(rows))
