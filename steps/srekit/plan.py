"""From a run's settings and lists to the commands that they call for.

Each method returns the path of an output, after adding the command that makes it and those that this one needs.
A command gets only the settings that bear on it. So systems whose chains begin alike ask for the same commands,
and share their outputs, under the first one's name.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srekit.config import Config, flattened
from srekit.data.folder import PARTS, POOLED
from srekit.data.protocol import TRIALS
from srekit.data.splits import MICROPHONE, TELEPHONE, Splits, Subset, TrialSet
from srekit.model import FINGERPRINTS
from srekit.parts.calibration import CalibrationSettings
from srekit.parts.norm import Z_COHORT, NormSettings
from srekit.selection import Row, trial_genders
from srekit.settings import AUTO, Settings
from srekit.system import AdaptationSettings, Sections, System

STEPS = [  # in an order in which none needs a later one
    *("00_unpack", "00_lists", "00_subset", "01_network", "01_features", "01_duplicates", "01_genders"),
    *("02_protocol", "02_splice", "02_map", "03_ubm", "04_statistics", "05_extractor", "06_ivectors", "06_embeddings"),
    *("07_backend", "07_cohort", "07_enrol", "08_scores", "08_classify", "09_adapt"),
    *("10_calibrate", "10_model", "10_apply", "10_decide", "10_domain", "11_figure", "11_results"),
]

PLAIN_WORD = re.compile(r'(?<!\\)"(?!null")([a-z][\w.-]*)"')  # needs no quotes in YAML

Keys = Iterable[str | type[Settings]]  # names of settings, or all those of a part


@dataclass(frozen=True, eq=False)
class Command:
    step: str
    words: list[str]
    output: Path
    needs: list["Command"]

    @property
    def stage(self) -> int:
        return int(self.step[:2])


def _assignments(tree: dict[str, Any]) -> list[str]:
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in flattened(tree).items() if value != {}}
    return [f"{key}={PLAIN_WORD.sub(lambda word: word[1], text)}" for key, text in texts.items()]


def _changed(system: Settings, keys: Keys) -> dict[str, Any]:
    """Return those of the settings that do not have their defaults."""
    names = {name for key in keys for name in ([key] if isinstance(key, str) else key.model_fields)}
    return system.model_dump(mode="json", include=names, exclude_defaults=True)


def settings(
    system: Settings, *keys: str | type[Settings], entry: str = "backend", omit: Iterable[str] = ()
) -> list[str]:
    """Return some of a system's settings as `--set` takes them. Its own keys go under the `entry`."""
    tree = {name: value for name, value in _changed(system, keys).items() if name not in omit}
    return _assignments({name if name in Sections.model_fields else f"{entry}.{name}": tree[name] for name in tree})


def _chain_keys(system: System) -> list[str | type[Settings]]:
    """Return the settings that say which parts a chain has, and how they enrol and score."""
    return ["type", "scoring", *system.training[:-1], system.backend.Scoring, system.policy.Scoring]


def _words(option: str, value: Any) -> list[Any]:
    """A list repeats its option, and a tuple gives it several words."""
    if isinstance(value, list):
        return [word for item in value for word in _words(option, item)]
    flag = "--" + option.replace("_", "-")
    if value in (None, False, True):
        return [flag] if value else []
    if isinstance(value, str) and value.startswith("-"):
        return [f"{flag}={value}"]
    return [flag, *value] if isinstance(value, tuple) else [flag, value]


class Plan:
    def __init__(self, work: Path, corpus: Path, config: Config, splits: Splits) -> None:
        self.work = work
        self.corpus = corpus
        self.config = config
        self.splits = splits
        self.lists = work / "lists"
        self.commands: dict[Path, Command] = {}  # by output
        self._outputs: dict[tuple[Any, ...], Path] = {}

    def command(
        self, step: str, output: Path, inputs: Sequence[Any], after: Iterable[Path] = (), **options: Any
    ) -> Command:
        words = [*inputs, output, *(word for option, value in options.items() for word in _words(option, value))]
        paths = (path for word in [*after, *words] if isinstance(word, Path) for path in (word, word.parent))
        needs = dict.fromkeys(self.commands[path] for path in paths if path in self.commands)
        return Command(step, list(map(str, words)), output, list(needs))

    def add(self, step: str, name: str, *inputs: Any, after: Iterable[Path] = (), **options: Any) -> Path:
        identity = (step, *inputs, repr(options), name if step >= "10" else "")
        if identity not in self._outputs:
            output = self.work / name
            while output in self.commands:  # another system has made something else under this name
                output = output.with_name(f"{output.name}+")
            self.commands[output] = self.command(step, output, inputs, after, **options)
            self._outputs[identity] = output
        return self._outputs[identity]

    # What all systems share.

    def subset(self, subset: Subset, role: str) -> Path:
        return (
            self.add("00_subset", f"subsets/{subset}", self.lists, gender=subset.gender, without=subset.without) / role
        )

    def features(self, part: str, system: System | None = None) -> Path:
        """A system with a front end of its own keeps the speech frames of the shared one, as a fusion needs."""
        if not (system and system.front_end.name):
            return self.add("01_features", f"features/{part}", self.lists / part, set=settings(self.config, "features"))
        own = settings(Sections(features=system.own_features.but(keep_cepstra=False)), "features")
        return self.add(
            "01_features",
            f"features/{system.front_end.name}/{part}",
            self.lists / part,
            speech=self.features(part),
            set=own,
        )

    def checked_features(self, model: Path | None = None) -> list[Path]:
        """Return the features of every part, and the search for duplicates among them."""
        if self.splits.lists.embedded:
            return []
        features = [self.features(part) for part in PARTS if self.splits.lists.parts[part]]
        return [
            *features,
            self.add("01_duplicates", "duplicates", self.corpus, self.work / "features", after=features, model=model),
        ]

    def protocol(self, trial_set: TrialSet, genders: Path | None = None) -> Path:
        keys = ["seed", "calibration_trials"] if trial_set.calibration else []
        conditions = _assignments({"microphone.conditions": self.microphone_conditions or {}})
        return self.add(
            "02_protocol",
            f"protocol/{trial_set}",
            self.lists,
            after=self.checked_features(),
            features=None if self.splits.lists.embedded else self.work / "features",
            gender=trial_set.gender,
            calibration=trial_set.calibration,
            genders=genders,
            set=conditions + settings(self.config, *keys),
        )

    @property
    def microphone_conditions(self) -> list[str]:
        return [name for name in self.splits.lists.conditions if name in self.config.microphone.conditions]

    def channels(self, trial_set: TrialSet) -> list[str]:
        return self.splits.channels(trial_set) if self.microphone_conditions else [TELEPHONE]

    # Trained parts. A `subset` is the speakers who train a chain.

    def _ubm_subset(self, system: System, subset: Subset) -> Subset:
        """Where the lists give both a calibration set and roles/ubm, one UBM serves all of JFA, as CRIM's did."""
        given = subset.without and "ubm" in self.splits.lists.roles and not self.splits.is_derived(subset.without)
        return Subset(subset.gender) if system.share_extractors or (given and system.input == "statistics") else subset

    def _extractor_subset(self, system: System, subset: Subset) -> Subset:
        """T remembers its training speakers, so calibration sets may share it only if it is cross-fitted."""
        return Subset(subset.gender) if system.share_extractors and system.extractor.folds else subset

    def splice(self, system: System, subset: Subset) -> Path:
        subset = self._ubm_subset(system, subset)
        own = settings(system.but(microphone=system.microphone.but(conditions=())), "microphone", "seed")
        microphones = self.subset(subset, "microphones")
        return self.add(
            "02_splice",
            f"splice/{subset}/models",
            self.lists / "train",
            self.features("train"),
            utterances=microphones,
            set=own,
        )

    def ubm(self, system: System, subset: Subset) -> Path:
        subset = self._ubm_subset(system, subset)
        name = f"ubm/{system.front_end.name}/{subset}"
        return self.add(
            "03_ubm",
            name,
            self.features("train", system),
            utterances=self.subset(subset, "ubm"),
            set=settings(system, "ubm", "seed"),
        )

    def extractor(self, system: System, subset: Subset) -> Path:
        own = self._extractor_subset(system, subset)
        return self.add(
            "05_extractor",
            f"extractor/{system.front_end.name}/{own}",
            self.statistics(system, subset, "train"),
            utterances=self.subset(own, "subspace"),
            data=self.lists / "train" if system.extractor.folds else None,
            set=settings(system, "extractor", "seed"),
        )

    def network(self, system: System, subset: Subset) -> Path:
        own = settings(system.but(network=system.network.but(name="")), "network")
        rate = f"features.mfcc.sample_rate={system.features.sample_rate}"
        return self.add("01_network", "network/pooled", system.network.name, set=[*own, rate])

    def backend(self, name: str, system: System, subset: Subset, channel: str) -> Path:
        data = self.lists / "train"
        table = self.table(system, subset, "train")
        keys: Keys = ["type", "scoring", *system.training]
        if channel == MICROPHONE and system.backend.retrains:
            return self.add(
                "07_backend",
                f"backend/{name}/{subset}-mic",
                data,
                table,
                retrain=self.backend(name, system, subset, TELEPHONE),
                more=[self.table(system, subset, "train", channel)] if system.splice else [],
                utterances=self.subset(subset, "stereo" if system.telephone_twins else "microphones"),
                set=settings(system, *keys),
            )
        follows = subset.without and (system.refit or system.open_choices)
        return self.add(
            "07_backend",
            f"backend/{name}/{subset}",
            data,
            table,
            like=self.backend(name, system, Subset(subset.gender), TELEPHONE) if follows else None,
            utterances=self.subset(subset, system.backend.role),
            set=settings(system, *keys, "refit", omit=system.open_choices) if follows else settings(system, *keys),
        )

    def cohorts(self, name: str, system: System, subset: Subset, channel: str) -> list[Path]:
        """On microphones, only the z-norm recordings differ from the telephone's."""
        channels = dict.fromkeys([TELEPHONE, channel if Z_COHORT in system.cohorts else TELEPHONE])
        keys = [*_chain_keys(system), NormSettings, *["seed"] * (not system.backend.symmetric)]
        return [
            self.add(
                "07_cohort",
                f"enrolment/{name}/cohort/{subset}{'-mic' * (own == MICROPHONE)}",
                self.lists / "train",
                self.table(system, subset, "train", own),
                self.backend(name, system, subset, TELEPHONE),
                utterances=self.subset(subset, "microphones" if own == MICROPHONE else system.backend.cohort_role),
                microphones=own == MICROPHONE,
                set=settings(system, *keys),
            )
            for own in (channels if system.cohorts else ())
        ]

    # Tables. `excerpts` names the calibration set whose cut utterances of train/ are wanted.

    def _needed(self, gender: str, part: str, spliced: bool, excerpts: TrialSet | None) -> tuple[str, Path | None]:
        """Return a table's name, and the file that lists its utterances unless it has them all."""
        if excerpts:
            return f"excerpts-{excerpts.calibration}-{excerpts.gender}", self.protocol(excerpts) / "excerpts"
        if spliced:
            return f"{part}-spliced", None
        if gender == POOLED:
            return part, None
        return part, self.subset(Subset(gender), "all") if part == "train" else self.protocol(TrialSet(gender)) / part

    def mapped(self, system: System, subset: Subset, part: str) -> Path:
        is_test = part == "test"
        return self.add(
            "02_map",
            f"splice/{self._ubm_subset(system, subset)}/{part}",
            self.features(part),
            self.splice(system, subset),
            utterances=self.protocol(TrialSet(subset.gender)) / "test-mic"
            if is_test
            else self.subset(Subset(subset.gender), "microphones"),
            truth=self.lists / part if is_test else None,
        )

    def statistics(
        self, system: System, subset: Subset, part: str, spliced: bool = False, excerpts: TrialSet | None = None
    ) -> Path:
        """Only training reads the second order."""
        name, utterances = self._needed(subset.gender, part, spliced, excerpts)
        return self.add(
            "04_statistics",
            f"statistics/{system.front_end.name}/{self._ubm_subset(system, subset)}/{name}",
            self.mapped(system, subset, part) if spliced else self.features(part, system),
            self.ubm(system, subset),
            utterances=utterances,
            set=settings(system, "statistics") if part == "train" and not excerpts else [],
        )

    def table(
        self, system: System, subset: Subset, part: str, channel: str = TELEPHONE, excerpts: TrialSet | None = None
    ) -> Path:
        """Return what the system's extractor makes of one part of the lists."""
        if system.input == "embeddings":
            return self.add("06_embeddings", f"ivectors/pooled/{part}", self.lists / part)
        if system.input == "network":
            name, utterances = self._needed(POOLED, part, False, excerpts)
            return self.add(
                "06_embeddings",
                f"embeddings/pooled/{name}",
                self.lists / part,
                network=self.network(system, subset),
                speech=self.features(part),
                utterances=utterances,
                set=_assignments({"network": _changed(system.network, ["piece_seconds", "provider"])}),
            )
        statistics = self.statistics(system, subset, part, system.splice and channel == MICROPHONE, excerpts)
        if system.input == "statistics":
            return statistics
        name = f"ivectors/{system.front_end.name}/{self._extractor_subset(system, subset)}/{statistics.name}"
        cross_fitted = part == "train" and bool(system.extractor.folds)
        return self.add("06_ivectors", name, statistics, self.extractor(system, subset), cross_fitted=cross_fitted)

    def tables(
        self, system: System, subset: Subset, trial_set: TrialSet, part: str, channel: str = TELEPHONE
    ) -> list[Path]:
        """Return the tables for one side of a trial set."""
        if not trial_set.calibration:
            return [self.table(system, subset, part, channel)]
        whole = self.table(system, subset, "train", channel)
        return (
            [whole]
            if system.input == "embeddings"
            else [whole, self.table(system, subset, "train", excerpts=trial_set)]
        )

    # Scores.

    def chain_scores(self, name: str, system: System, trial_set: TrialSet, channel: str) -> Path:
        subset = trial_set.subset if system.policy.by_gender else Subset(without=trial_set.calibration)
        protocol = self.protocol(trial_set)
        enrolled, *more = self.tables(system, subset, trial_set, "enroll")
        telephone = self.backend(name, system, subset, TELEPHONE)
        own = settings(system, *_chain_keys(system), omit=["score_norm"])
        models = self.add(
            "07_enrol", f"enrolment/{name}/{trial_set}", protocol, enrolled, telephone, more=more, set=own
        )

        tested, *more = self.tables(system, subset, trial_set, "test", channel)
        place = f"{name}/{trial_set}{'-mic' * (channel == MICROPHONE)}"
        inputs = [protocol / TRIALS[channel], models, tested, self.backend(name, system, subset, channel)]
        options: dict[str, Any] = {"more": more, "cohort": self.cohorts(name, system, subset, channel)}
        options["genders"] = protocol / "utt2gender" if system.policy.reads_labels else None
        options["set"] = settings(system, *_chain_keys(system), "score_norm", "closest")
        scores = self.add("08_scores", f"raw/{place}", *inputs, **options)
        if not system.adapt:
            return scores

        options["set"] = options["set"] + settings(system, AdaptationSettings)
        if system.adaptation_threshold == AUTO and trial_set.calibration:
            options["choose"] = protocol
        elif system.adaptation_threshold == AUTO and system.calibration:
            first = TrialSet(trial_set.gender, system.calibration[0])
            if not self.splits.missing_speakers(first) and channel in self.channels(first):
                options["thresholds"] = [self.chain_scores(name, system, first, channel) / "thresholds.json"]
        return self.add("09_adapt", f"adapted/{place}", *inputs, scores, **options)

    def _scores_options(self, members: dict[str, System], trial_sets: Iterable[TrialSet]) -> list[tuple[Any, ...]]:
        return [
            (member, channel, self.protocol(trial_set), self.chain_scores(member, system, trial_set, channel))
            for member, system in members.items()
            for trial_set in trial_sets
            for channel in self.channels(trial_set)
        ]

    def _member_settings(self, row: Row, keys: Any) -> list[str]:
        """Return the entry of each member, with the settings that `keys` gives for it."""
        entries = [f"systems.{member}={{}}" for member in row.members]
        for member, system in row.members.items():
            entries += settings(
                system.but(network=system.network.but(name="")), *keys(system), entry=f"systems.{member}"
            )
        return list(dict.fromkeys(entries))

    def calibration(self, row: Row, evaluation: list[TrialSet], rows: Iterable[Row]) -> Path:
        """A system that would, uncalibrated, only repeat an earlier one with fewer calibration sets is then not run."""
        sets = [TrialSet(own.gender, name) for name in row.settings.calibration for own in evaluation]
        missing = list(filter(self.splits.missing_speakers, sets))
        uncalibrated = row.settings.but(calibration=())
        first = next(other.settings for other in rows if other.settings.but(calibration=()) == uncalibrated)
        return self.add(
            "10_calibrate",
            f"calibration/{row.name}",
            protocol=list(map(self.protocol, evaluation + missing)),
            scores=self._scores_options(row.members, [own for own in sets if own not in missing]),
            or_not_run=len(first.calibration) < len(row.settings.calibration) > 1,
            set=settings(row.settings, CalibrationSettings, "familiarity")
            + self._member_settings(row, lambda _: ["type"]),
        )

    def _parts(self, name: str, system: System, subset: Subset, channel: str) -> list[Path]:
        """Return the outputs behind one chain, from audio to normalisation."""
        trained = {"statistics": [self.ubm], "ivectors": [self.ubm, self.extractor], "network": [self.network]}
        parts = [part(system, subset) for part in trained.get(system.input, [])]
        if system.splice and channel == MICROPHONE:
            parts.append(self.splice(system, subset))
        if self.splits.lists.parts["train"] and not self.splits.lists.embedded:
            parts.append(self.features("train") / f"{FINGERPRINTS}.npz")
        return [*parts, self.backend(name, system, subset, channel), *self.cohorts(name, system, subset, channel)]

    def model(self, row: Row, evaluation: list[TrialSet], rows: Iterable[Row]) -> Path:
        chains = {
            (member, subset.gender, channel): self._parts(member, system, subset, channel)
            for member, system in row.members.items()
            for trial_set in evaluation
            for subset in [trial_set.subset if system.policy.by_gender else Subset()]
            for channel in self.channels(trial_set)
        }
        keys = ["input", "features", "front_end", "statistics", "network", "splice", "adapt", NormSettings]
        return self.add(
            "10_model",
            f"models/{row.name}",
            protocol=list(map(self.protocol, evaluation)),
            calibration=self.calibration(row, evaluation, rows) if row.settings.calibration else None,
            chain=[(*key, *parts) for key, parts in chains.items()],
            data=self.splits.lists.description,
            note=row.notes,
            set=self._member_settings(row, lambda system: keys + _chain_keys(system))
            + _assignments({"results": _changed(self.config.results, ["conditions"])}),
        )

    def _results(
        self,
        name: str,
        members: dict[str, System],
        model: Path,
        evaluation: list[TrialSet],
        is_calibrated: bool,
        checks_domain: bool,
    ) -> list[Path]:
        trials = self.lists / "trials"
        scores = self._scores_options(members, evaluation)
        log_odds = [
            self.add(
                "08_classify",
                f"genders/{name}/{part}",
                self.lists / part,
                self.table(system, Subset(), part),
                self.backend(name, system, Subset(), TELEPHONE),
                set=settings(system, *_chain_keys(system)),
            )
            / "log_odds"
            for system in filter(None, [members.get(name)])
            for part in ("enroll", "test") * system.policy.classifies
        ]
        outputs = [self.add("10_apply", f"scores/{name}", trials, model, scores=scores, log_odds=log_odds)]
        if is_calibrated:
            outputs.append(self.add("10_decide", f"decisions/{name}", trials, outputs[0]))
        if is_calibrated and checks_domain:
            outputs.append(self.add("10_domain", f"familiarity/{name}", model, scores=scores))
        return outputs

    def results(self, row: Row, rows: Iterable[Row]) -> list[Path]:
        """Return a system's final scores, and whatever else is made from them."""
        evaluation = [TrialSet(gender) for gender in trial_genders(row.settings, self.splits)]
        model = self.model(row, evaluation, rows)
        return self._results(
            row.name, row.members, model, evaluation, bool(row.settings.calibration), self.config.familiarity.check
        )

    def figure(self, shown: Iterable[Row]) -> Command | None:
        """The panels are the least and the most normalised of the systems that have one WCCN and one back end."""
        rows = [row for row in shown if row.settings.type == "gi" and "wccn" in row.settings.transforms]
        rows.sort(key=lambda row: len(row.settings.normalise))
        panels = [
            (
                f"after {row.name.removesuffix('-gi').upper()}",
                self.table(row.settings, Subset(), "train"),
                self.backend(row.name, row.settings, Subset(), TELEPHONE),
            )
            for row in rows[:1] + rows[1:][-1:]
        ]
        return self.command("11_figure", self.work, [self.lists], panel=panels) if panels else None
