"""The commands that train one chain, and take the lists through it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from srekit.data.folder import PARTS, POOLED
from srekit.data.protocol import TRIALS
from srekit.data.splits import MICROPHONE, TELEPHONE, Subset, TrialSet
from srekit.parts.norm import Z_COHORT, NormSettings
from srekit.plan.commands import Commands, Key, settings
from srekit.settings import AUTO
from srekit.system import AdaptationSettings, Sections, System


@dataclass(frozen=True)
class ChainPlan:
    """A system's chain for the trials of one set whose tests come through one channel."""

    plan: Commands
    name: str
    system: System
    trial_set: TrialSet
    channel: str = TELEPHONE

    @property
    def subset(self) -> Subset:
        """Return the speakers who train it."""
        return self.trial_set.subset if self.system.policy.by_gender else Subset(without=self.trial_set.calibration)

    @property
    def telephone(self) -> Self:
        """Return the chain that enrols its speakers."""
        return replace(self, channel=TELEPHONE)

    @property
    def on_microphones(self) -> bool:
        return self.channel == MICROPHONE

    @property
    def is_spliced(self) -> bool:
        return self.on_microphones and self.system.splice

    @property
    def keys(self) -> list[Key]:
        """Return the settings that say which parts it has, and how they enrol and score."""
        return ["type", "scoring", *self.system.training[:-1], self.system.backend.Scoring, self.system.policy.Scoring]

    def _add(self, step: str, name: str, *inputs: Any, keys: list[Key], **options: Any) -> Path:
        """Add a command that has an output of its own for microphones."""
        return self.plan.add(
            step, name + "-mic" * self.on_microphones, *inputs, **options, set=settings(self.system, *keys)
        )

    # Trained parts.

    @property
    def _ubm_subset(self) -> Subset:
        """Where the lists give both a calibration set and roles/ubm, one UBM serves all of JFA, as CRIM's did."""
        splits = self.plan.splits
        given = self.subset.without and "ubm" in splits.lists.roles and not splits.is_derived(self.subset.without)
        is_shared = self.system.share_extractors or (given and self.system.input == "statistics")
        return Subset(self.subset.gender) if is_shared else self.subset

    @property
    def extractor_subset(self) -> Subset:
        """T remembers its training speakers, so calibration sets may share it only if it is cross-fitted."""
        return (
            Subset(self.subset.gender) if self.system.share_extractors and self.system.extractor.folds else self.subset
        )

    def splice(self) -> Path:
        return self.plan.add(
            "02_splice",
            f"splice/{self._ubm_subset}/models",
            self.plan.lists / "train",
            self.plan.features("train"),
            utterances=self.plan.subset(self._ubm_subset) / "microphones",
            set=settings(self.system, "microphone", "seed", omit=["microphone.conditions"]),
        )

    def ubm(self) -> Path:
        return self.plan.add(
            "03_ubm",
            f"ubm/{self.system.front_end.name}/{self._ubm_subset}",
            self.telephone.features("train"),
            utterances=self.plan.subset(self._ubm_subset) / "ubm",
            set=settings(self.system, "ubm", "seed"),
        )

    def extractor(self) -> Path:
        return self.plan.add(
            "05_extractor",
            f"extractor/{self.system.front_end.name}/{self.extractor_subset}",
            self.telephone.statistics("train"),
            utterances=self.plan.subset(self.extractor_subset) / "subspace",
            data=self.plan.lists / "train" if self.system.extractor.folds else None,
            set=settings(self.system, "extractor", "seed"),
        )

    def network(self) -> Path:
        """Only training audio may set the ranges of int8."""
        network = self.system.network
        may_round = network.precision != "exact" and self.plan.splits.lists.parts["train"]
        data = self.plan.lists / "train" if may_round else None
        rate = f"features.mfcc.sample_rate={self.system.features.sample_rate}"
        return self.plan.add(
            "01_network", "network/pooled", network.name, data=data, set=[*settings(self.system, "network"), rate]
        )

    def backend(self) -> Path:
        """Where there are copies, a WCCN also learns to shrink the directions in which they differ."""
        trained = self._trained_backend()
        if "wccn" in self.system.transforms and (copies := self.plan.copies(self.system)):
            name = f"backend/{self.name}/across-copies/{self.subset}"
            return self.plan.add("07_sources", name, self.plan.data(copies), self.table(copies), trained)
        return trained

    def _trained_backend(self) -> Path:
        """One for a calibration set takes the choices of the evaluation's, and may be refitted from it."""
        system = self.system
        if not self.plan.splits.lists.parts["train"]:  # only a chain without parameters runs, so any folder will do
            return self.plan.subset(self.subset)
        if self.on_microphones and not system.backend.retrains:
            return self.telephone.backend()
        role = system.backend.role
        keys: list[Key] = ["type", "scoring", *system.training]
        options: dict[str, Any] = {}
        if self.on_microphones:
            role = "stereo" if system.telephone_twins else "microphones"
            options = {"retrain": self.telephone.backend(), "more": self.table("train") if system.splice else None}
        elif self.subset.without and (system.refit or system.open_choices):
            options = {"like": replace(self, trial_set=TrialSet(self.trial_set.gender))._trained_backend()}
            keys = ["refit", *system.backend.Training.model_fields.keys() & Sections.model_fields]
        inputs = self.plan.lists / "train", self.telephone.table("train")
        utterances = self.plan.subset(self.subset) / role
        return self._add(
            "07_backend", f"backend/{self.name}/{self.subset}", *inputs, utterances=utterances, keys=keys, **options
        )

    def cohorts(self) -> list[Path]:
        """On microphones, only the z-norm recordings differ from the telephone's."""
        earlier = self.telephone.cohorts() if self.on_microphones else []
        if not self.system.cohorts or (earlier and Z_COHORT not in self.system.cohorts):
            return earlier
        own = self._add(
            "07_cohort",
            f"enrolment/{self.name}/cohort/{self.subset}",
            self.plan.lists / "train",
            self.table("train"),
            self.telephone.backend(),
            utterances=self.plan.subset(self.subset) / ("microphones" if earlier else self.system.backend.cohort_role),
            microphones=self.on_microphones,
            keys=[*self.keys, NormSettings] + ([] if self.system.backend.symmetric else ["seed"]),
        )
        return [*earlier, own]

    def parts(self) -> list[Path]:
        """Return the outputs that hold its parameters, and the fingerprints of its training audio."""
        trained = {"statistics": [self.ubm], "ivectors": [self.ubm, self.extractor], "network": [self.network]}
        parts = [part() for part in trained.get(self.system.input, []) + [self.splice] * self.is_spliced]
        if self.plan.has_audio and self.plan.splits.lists.parts["train"]:
            parts.append(self.plan.duplicates())
        return [*parts, self.backend(), *self.cohorts()]

    # Tables. `excerpts` is the file that lists a calibration set's cut utterances of train/.

    def features(self, part: str) -> Path:
        """A front end of its own keeps the speech frames of the shared one, as a fusion needs."""
        shared = self.plan.features(part)
        if self.is_spliced:
            is_test = part == "test"
            gender = self.subset.gender
            needed = (
                self.plan.protocol(TrialSet(gender)) / "test-mic"
                if is_test
                else self.plan.subset(Subset(gender)) / "microphones"
            )
            truth = self.plan.lists / part if is_test else None
            return self.plan.add(
                "02_map", f"splice/{self._ubm_subset}/{part}", shared, self.splice(), utterances=needed, truth=truth
            )
        if name := self.system.front_end.name:
            own = settings(Sections(features=self.system.own_features), "features")
            return self.plan.add("01_features", f"features/{name}/{part}", self.plan.data(part), speech=shared, set=own)
        return shared

    def _table_name(self, part: str, excerpts: Path | None) -> str:
        return (
            f"excerpts-{self.trial_set.calibration}-{self.trial_set.gender}"
            if excerpts
            else part + "-spliced" * self.is_spliced
        )

    def statistics(self, part: str, excerpts: Path | None = None) -> Path:
        """A chain for one gender takes its utterances and all copies. Only training reads the second order."""
        gender = self.subset.gender
        needed = excerpts
        if part in PARTS and not (excerpts or self.is_spliced or gender == POOLED):
            needed = (
                self.plan.subset(Subset(gender)) / "all"
                if part == "train"
                else self.plan.protocol(TrialSet(gender)) / part
            )
        return self.plan.add(
            "04_statistics",
            f"statistics/{self.system.front_end.name}/{self._ubm_subset}/{self._table_name(part, excerpts)}",
            self.features(part),
            self.ubm(),
            utterances=needed,
            set=settings(self.system, "statistics") if part == "train" and not excerpts else [],
        )

    def table(self, part: str, excerpts: Path | None = None) -> Path:
        """Return what its extractor makes of one part of the lists."""
        name = self._table_name(part, excerpts)
        data = self.plan.data(part)
        if self.system.input == "embeddings":
            return self.plan.add("06_embeddings", f"ivectors/pooled/{part}", data)
        if self.system.input == "network":
            options = {"network": self.network(), "speech": self.plan.features(part), "utterances": excerpts}
            return self.plan.add(
                "06_embeddings", f"embeddings/pooled/{name}", data, **options, set=settings(self.system, "network")
            )
        if self.system.input == "statistics":
            return self.statistics(part, excerpts)
        return self.plan.add(
            "06_ivectors",
            f"ivectors/{self.system.front_end.name}/{self.extractor_subset}/{name}",
            self.statistics(part, excerpts),
            self.extractor(),
            cross_fitted=part == "train" and bool(self.system.extractor.folds),
        )

    # Scores.

    def scores(self) -> Path:
        """A calibration set has both sides of its trials in train/."""
        system = self.system
        calibration = self.trial_set.calibration
        protocol = self.plan.protocol(self.trial_set)
        place = f"{self.name}/{self.trial_set}"
        more = self.telephone.table("train", protocol / "excerpts") if calibration and self.plan.has_audio else None
        enrolled = self.telephone.table("train" if calibration else "enroll")
        own = settings(system, *self.keys, omit=["score_norm"])
        models = self.plan.add(
            "07_enrol", f"enrolment/{place}", protocol, enrolled, self.telephone.backend(), more=more, set=own
        )

        inputs = protocol / TRIALS[self.channel], models, self.table("train" if calibration else "test"), self.backend()
        options: dict[str, Any] = {"more": more, "cohort": self.cohorts()}
        options["genders"] = protocol / "utt2gender" if system.policy.reads_labels else None
        keys = [*self.keys, "score_norm", "closest"]
        scores = self._add("08_scores", f"raw/{place}", *inputs, keys=keys, **options)
        if not system.adapt:
            return scores

        if system.adaptation_threshold == AUTO and calibration:
            options["choose"] = protocol
        elif system.adaptation_threshold == AUTO and system.calibration:
            first = TrialSet(self.trial_set.gender, system.calibration[0])
            if not self.plan.splits.missing_speakers(first) and self.channel in self.plan.channels(first):
                options["thresholds"] = replace(self, trial_set=first).scores() / "thresholds.json"
        return self._add("09_adapt", f"adapted/{place}", *inputs, scores, keys=[*keys, AdaptationSettings], **options)

    def scores_among(self, copies: str) -> tuple[str, str, Path]:
        """Return a value of `--scores` for 10_conditions.py."""
        protocol = self.plan.data(copies) / "protocol"
        place = f"{self.name}/{copies}/{self.subset.gender}"
        keys = settings(self.system, *self.keys, "score_norm", "closest")
        inputs = self.table(copies), self.backend()
        models = self.plan.add("07_enrol", f"enrolment/{place}", protocol, *inputs, set=keys)
        options = {"cohort": self.cohorts(), "genders": protocol / "spk2gender", "set": keys}
        scores = self.plan.add("08_scores", f"raw/{place}", protocol / "trials", models, *inputs, **options)
        return self.name, self.subset.gender, scores

    def gender_odds(self, part: str) -> Path:
        inputs = self.plan.lists / part, self.table(part), self.backend()
        return self._add("08_classify", f"genders/{self.name}/{part}", *inputs, keys=self.keys) / "log_odds"
