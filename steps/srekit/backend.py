"""The i-vector back ends: training a system's models, and turning them into scorers."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from srekit.arrays import Floats
from srekit.data.cohort import MIN_COHORT, draw_cohort
from srekit.data.datadir import Utterance
from srekit.data.folder import POOLED
from srekit.data.held_out import split_population
from srekit.errors import NotRun
from srekit.maths.gmix import ORACLE_LOG_ODDS
from srekit.maths.plda import Plda, shrink, train_plda
from srekit.maths.scorers import (
    CosineScorer,
    GmixScorer,
    Labelled,
    PldaScorer,
    Scorer,
    SymmetricScorer,
    gender_log_odds,
)
from srekit.maths.wccn import Wccn, add_lda, train_wccn
from srekit.runner.products import Product
from srekit.runner.rules import AUTO
from srekit.systems import GENDER_NAMES, System


def read_vectors(ivectors: Product, utterances: Sequence[Utterance]) -> tuple[Floats, list[Utterance]]:
    """The vectors (U, R) of those utterances that have speech, and which they are."""
    spoken, table = ivectors.speech_frames(each.id for each in utterances), ivectors.table("ivectors")
    vectors = np.array([table[key] for key in spoken], np.float64).reshape(len(spoken), ivectors.facts["dimension"])
    return vectors, [each for each in utterances if each.id in spoken]


def plda_populations(system: System, population: str) -> list[str]:
    if system.settings["scoring"] == "cosine":
        return []
    return list(GENDER_NAMES) if system.type.startswith("gmix") else [population]


def _require_repeats(utterances: Sequence[Utterance], population: str, by_source: bool) -> None:
    gender, _ = split_population(population)
    whose = "" if gender == POOLED else f"{GENDER_NAMES[gender]} "
    if len({each.speaker for each in utterances}) < 2:
        raise NotRun(f"needs at least two {whose}training speakers with speech")
    if max(Counter((each.speaker, by_source and each.source) for each in utterances).values()) < 2:
        within = " from one source" if by_source else ""
        raise NotRun(f"needs {whose}training speakers with two or more utterances{within}")


@dataclass(frozen=True)
class Cohort:
    vectors: Floats  # (U, R), after WCCN


def _train_pldas(
    system: System, population: str, vectors: Floats, utterances: Sequence[Utterance], notes: list[str]
) -> dict[str, Plda]:
    settings, pldas = system.settings, {}
    ranks = [
        vectors.shape[1] // 2 if settings[key] == AUTO else settings[key] for key in ("speaker_rank", "session_rank")
    ]
    for whose in plda_populations(system, population):
        rows = [row for row, each in enumerate(utterances) if split_population(whose)[0] in (POOLED, each.gender)]
        _require_repeats([utterances[row] for row in rows], whose, by_source=False)
        speakers = [utterances[row].speaker for row in rows]
        plda, said = train_plda(vectors[rows], speakers, max(1, ranks[0]), ranks[1], settings["iterations"])
        pldas[whose] = shrink(plda, settings["plda_shrinkage"]) if settings["plda_shrinkage"] else plda
        notes += [f"{note} ({whose})" for note in said]
    return pldas


@dataclass(frozen=True)
class Backend:
    """One system's models for the i-vectors of one extractor."""

    system: System
    wccn: Wccn
    pldas: dict[str, Plda]  # by population; Gmix has two, and cosine scoring none
    cohort: Cohort | None

    @classmethod
    def train(
        cls, system: System, population: str, vectors: Floats, utterances: Sequence[Utterance]
    ) -> tuple["Backend", list[str]]:
        settings, speakers = system.settings, [each.speaker for each in utterances]
        _require_repeats(utterances, population, "source" in settings["normalise"])
        sources = [tuple(getattr(each, label) for label in settings["normalise"]) for each in utterances]
        wccn, notes = train_wccn(vectors, speakers, sources, settings["wccn_shrinkage"])
        notes = [f"{note} ({population})" for note in notes]
        if settings["lda_dimension"]:
            wccn = add_lda(wccn, vectors, speakers, sources, settings["lda_dimension"])
        projected, cohort = wccn(vectors), None
        if settings["score_norm"] != "none":
            drawn = set(draw_cohort(utterances, settings["cohort_size"], "", 0, random.Random(0)))
            if len(drawn) < MIN_COHORT:
                raise NotRun(f"the cohort has {len(drawn)} utterances, too few to trust")
            cohort = Cohort(projected[[each in drawn for each in utterances]])
        return cls(system, wccn, _train_pldas(system, population, projected, utterances, notes), cohort), notes

    def models(self, population: str) -> dict[str, object]:
        """By the name of each one's file."""
        models: dict[str, object] = {f"plda.{whose}": plda for whose, plda in self.pldas.items()}
        models[f"wccn.{population}"] = self.wccn
        if self.cohort:
            models[f"cohort.{population}"] = self.cohort
        return models

    @classmethod
    def load(cls, product: Product, system: System, population: str) -> "Backend":
        pldas = {whose: product.model(f"plda.{whose}", Plda) for whose in plda_populations(system, population)}
        cohort = None if system.settings["score_norm"] == "none" else product.model(f"cohort.{population}", Cohort)
        return cls(system, product.model(f"wccn.{population}", Wccn), pldas, cohort)

    def gender_log_odds(self, raw: Labelled) -> Floats:
        return gender_log_odds(self.pldas["m"], self.pldas["f"], Labelled(self.wccn(raw.vectors), raw.names))

    def _plain_scorer(self, enrolment: Labelled, tests: Labelled) -> Scorer:
        plda = next(iter(self.pldas.values()), None)
        return PldaScorer(plda, enrolment, tests) if plda else CosineScorer(enrolment, tests)

    def scorer(
        self, enrolment: Labelled, tests: Labelled, genders: Sequence[Mapping[str, str | None]] = ({}, {})
    ) -> Scorer:
        """`genders`, of the models and of the tests, are read by the oracle alone."""
        settings = self.system.settings
        sides = [Labelled(self.wccn(side.vectors), side.names) for side in (enrolment, tests)]
        if self.cohort:
            method, closest = settings["score_norm"], settings["closest"]
            return SymmetricScorer(self._plain_scorer, sides, self.cohort.vectors, method, closest)
        if len(self.pldas) < 2:
            return self._plain_scorer(*sides)
        model_odds, test_odds = (
            np.array([ORACLE_LOG_ODDS * (1 if known[name] == "m" else -1) for name in side.rows])
            if self.system.type == "gmix-oracle"
            else self.gender_log_odds(side)
            for side, known in zip((enrolment, tests), genders, strict=True)
        )
        male, female = (PldaScorer(self.pldas[gender], *sides) for gender in "mf")
        return GmixScorer(male, female, model_odds, test_odds, settings["same_gender_trials"])
