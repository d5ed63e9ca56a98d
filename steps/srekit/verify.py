"""Scoring recordings with a trained system, exactly as its recipe would.

verifier = Verifier("exp/my-corpus")
llr = verifier.score("a.wav", "b.wav")
"""

import os
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.backend import Backend
from srekit.batches import read_moments
from srekit.crim.mapper import MicrophoneMapper
from srekit.crim.panel_scores import cohort_against_itself
from srekit.crim.protocol import MICROPHONE, Protocol, Statistics
from srekit.crim.scoring import ChannelScorer, channel_inputs
from srekit.crim.sharing import ENROLMENT, MODEL, RAW_SCORES, Unit
from srekit.data.folder import POOLED
from srekit.data.held_out import EVALUATION, Panel
from srekit.errors import SrekitError
from srekit.frontend.pipeline import Analysis, FrontEnd
from srekit.io.audio import read_audio
from srekit.io.pipes import is_pipe
from srekit.maths.calibration import apply_calibration
from srekit.maths.gmm import Gmm, baum_welch, log_likelihoods
from srekit.maths.jfa import Jfa, enrol, enrol_recursively
from srekit.maths.score_norm import CohortScores, normalise
from srekit.maths.scorers import Labelled
from srekit.maths.subspace import Subspace, posterior_means
from srekit.runner.config import load_work_config
from srekit.runner.products import Product
from srekit.systems import GENDER_NAMES, System, get_system

Audio = str | os.PathLike[str]
FIRST = np.zeros(1, int)  # the row of the one model, or of the one test


class Verifier:
    def __init__(self, work: str | os.PathLike[str], system: str | None = None, condition: str | None = None) -> None:
        """`system` and `condition`, whose calibration is used, are by default the first in the work folder's table."""
        self.work = Path(work)
        self.config = load_work_config(self.work)
        self.system, self._scores = self._find_system(system)
        self.condition = self._find_condition(condition)
        self._front_end = FrontEnd.from_settings(self.config["features"])
        self._ubm = cache(lambda population: Product.open(self.work / "ubm" / population).model("ubm", Gmm))
        self._extractor = cache(lambda name: Product.open(self.work / "extractor" / name).model("extractor", Subspace))

    @property
    def is_calibrated(self) -> bool:
        """The sre10 recipe, like its paper, has no calibration stage: its scores are PLDA's own likelihood ratios."""
        return self.condition is not None

    def _find_system(self, wanted: str | None) -> tuple[System, Product]:
        found = {name: Product.find(self.work / "scores" / name) for name in self.config["systems"]}
        ready = {
            name: scores
            for name, scores in found.items()
            if scores and not scores.not_run and scores.is_current(self.work, self.config)
        }
        if (name := wanted or next(iter(ready), "")) not in ready:
            cure = f"choose from {', '.join(ready)}" if ready else "run the recipe to its end"
            raise SrekitError(f"{self.work}: has no up-to-date system {name}".rstrip() + f"; {cure}")
        if not any(ancestor.startswith("features/") for ancestor in ready[name].ancestors):
            raise SrekitError(f"{self.work}: was trained on embeddings, and cannot score audio; run it on new trials")
        system = get_system(self.config, name)
        if any(each.settings.get("adapt") for each in (system, *system.members)):
            raise SrekitError(f"{name} adapts to earlier trials, so one pair has no score of its own; choose another")
        return system, ready[name]

    def _find_condition(self, wanted: str | None) -> str | None:
        if (weights := self._scores.facts.get("weights")) is None:
            return None
        names = [name for name in dict.fromkeys([*self.config["results.conditions"], *weights]) if name in weights]
        if (condition := wanted or next(iter(names), "")) not in names:
            cure = f"choose from {', '.join(names)}" if names else "see the notes in its RESULTS.md"
            raise SrekitError(f"{self.system.name} was not calibrated for {wanted or 'any condition'}; {cure}")
        return condition

    def _analyse(self, audio: Audio, side: int | None) -> Analysis:
        if not Path(audio).is_file():
            raise SrekitError(f"{audio}: no such file")
        source = f"cat {shlex.quote(str(audio))} |" if is_pipe(str(audio)) else str(audio)  # a name is never a command
        analysis = self._front_end(read_audio(source, self._front_end.mfcc.sample_rate, side))
        if analysis.no_speech:
            raise SrekitError(f"{audio}: has no speech ({analysis.no_speech})")
        return analysis

    def _statistics(self, population: str, features: Sequence[Floats]) -> dict[str, Floats]:
        ubm = self._ubm(population)
        return {str(number): baum_welch(ubm, each, order=1) for number, each in enumerate(features)}

    def _choose_gender(self, enrolment: Sequence[Analysis], given: str | None) -> str:
        """A trial has the gender of its model. Unless given, it is the one whose UBM fits the enrolment best."""
        trained = [each for each in GENDER_NAMES if f"ubm/{each}" in self._scores.ancestors]
        if self.condition:
            known = list(self._scores.facts["weights"][self.condition])
        else:
            known = trained if self.system.type == "gd" else list(GENDER_NAMES)
        if given in known:
            return str(given)
        if given or self.system.type == "gmix-oracle" or (self.condition and not set(known) <= set(trained)):
            raise SrekitError(f"{self.system.name} needs the enrolment's gender; give one of {', '.join(known)}")
        frames = np.vstack([each.features for each in enrolment])
        fits = {each: log_likelihoods(self._ubm(each), frames).sum(dtype=float) for each in known if each in trained}
        return max(fits, key=fits.__getitem__, default=POOLED)

    def _ivector_score(self, system: System, gender: str, enrolment: Sequence[Analysis], test: Analysis) -> float:
        population = gender if system.type == "gd" else POOLED
        table = self._statistics(population, [each.features for each in (*enrolment, test)])
        moments = read_moments(table, list(table), self._front_end.dimension)
        vectors = posterior_means(self._extractor(population), *moments)
        backend = Backend.load(Product.open(self.work / "backend" / system.name), system, population)
        sides = Labelled(vectors[:-1], [""] * len(enrolment)), Labelled(vectors[-1:], [""])
        return backend.scorer(*sides, genders=[{"": gender}] * 2)(FIRST, FIRST).item()

    def _jfa_score(self, system: System, gender: str, enrolment: Sequence[Analysis], test: Analysis) -> float:
        unit, work, settings = Unit(self.config, system, Panel(EVALUATION, gender, gender)), self.work, system.settings
        protocol = Protocol(Product.open(work / "protocol" / unit.panel.name))
        channel, enrolled = protocol.product.facts["channels"][self.condition], unit.open(work / "enrolment", ENROLMENT)
        statistics = Statistics(work / "statistics" / gender, unit.panel, protocol)
        scorer = ChannelScorer.open(**channel_inputs(unit, channel, work / "jfa", statistics, enrolled)[0])

        heard = test.features
        if channel == MICROPHONE and settings["splice"]:
            mapper = MicrophoneMapper(Product.open(work / "splice" / gender / "models"), self._front_end)
            heard = mapper(test.cepstra, test.features)[1]
        tests = self._statistics(gender, [heard])
        table = self._statistics(gender, [each.features for each in enrolment])
        moments = read_moments(table, list(table), self._front_end.dimension)
        enrol_speaker = enrol_recursively if settings["enrolment"] == "recursive" else enrol
        model = {"": enrol_speaker(unit.open(work / "jfa", MODEL).model("jfa", Jfa), *moments).to_matrix()}

        impostors = enrolled.table("tnorm")
        z = scorer.grid(model, [""], scorer.cohort, scorer.z_keys)
        t = scorer.grid(impostors, list(impostors), tests, list(tests)).T
        cohort = CohortScores(z, t, *cohort_against_itself(enrolled, unit.open(work / "raw", RAW_SCORES), channel))
        raw = scorer.grid(model, [""], tests, list(tests))[0]
        return normalise(settings["score_norm"], raw, FIRST, FIRST, cohort, settings["closest"]).item()

    def score(
        self, enrolment: Audio | Sequence[Audio], test: Audio, gender: str | None = None, side: int | None = None
    ) -> float:
        """The natural log of the likelihood ratio that the speaker of `enrolment`, one file or several, is in `test`.

        `gender` is m or f. `side` is 0 for side A of two-channel audio and 1 for side B.
        """
        files = [enrolment] if isinstance(enrolment, str | os.PathLike) else enrolment
        if not files:
            raise SrekitError("the enrolment is empty; give at least one recording")
        enrolled, tested = [self._analyse(each, side) for each in files], self._analyse(test, side)
        gender = self._choose_gender(enrolled, gender)
        scores = [
            (self._jfa_score if each.type == "jfa" else self._ivector_score)(each, gender, enrolled, tested)
            for each in self.system.members or [self.system]
        ]
        if not self.condition:
            return scores[0]
        weights = self._scores.facts["weights"][self.condition][gender]
        return float(apply_calibration(np.array(weights), np.array(scores)))
