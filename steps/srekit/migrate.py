"""What earlier releases stored. No other file knows of it.

Work folders of format versions 1 and 2 are read as they stand. Each of their outputs has a stamp that names its
ancestors, and those lead from a system's scores to the parts that made them. A rerun moves all of it aside.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from srekit.config import Config, assign, flattened
from srekit.config_files import Layer, file_layer, load_config
from srekit.data.folder import POOLED, read_lists
from srekit.data.splits import MICROPHONE, TELEPHONE, Splits
from srekit.errors import NotRun, SrekitError
from srekit.io.ark import Table, read_scp
from srekit.io.models import Arrays, ParameterSet, arrays_of
from srekit.io.text import read_pairs
from srekit.model import ChainKey, Condition, Model
from srekit.parts.calibration import NO_CALIBRATION_SET, Calibration
from srekit.parts.cohort import Cohort
from srekit.parts.domain import Domain
from srekit.parts.norm import T_COHORT, Z_COHORT
from srekit.parts.recording import VECTOR
from srekit.run.folders import move_aside
from srekit.run.output import FORMAT_VERSION, STAMP, Output
from srekit.selection import table_rows
from srekit.settings import AUTO
from srekit.system import JFA, System
from srekit.work import CONFIG, CONFIG_STAMP, Work

Stamp = dict[str, Any]

STORED = (  # the last two make it a work folder
    "scores decisions results.tsv RESULTS.md report.html figure1.png familiarity fingerprints adapted normalised raw "
    "enrolment backend jfa embeddings ivectors extractor statistics protocol ubm splice features network "
    f".results.txt .written.json .checksums.json .automatic.json {CONFIG} lists"
).split()
FOLLOWERS = {  # in version 1, each of these at `auto` was another size divided by a number
    "backend.speaker_rank": ("extractor.dimension", 2),
    "backend.session_rank": ("extractor.dimension", 2),
    "microphone.components": ("ubm.components", 4),
}


def _stamp(folder: Path) -> Stamp:
    """Return nothing for a folder that is not a released output."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stamp = json.loads((folder / STAMP).read_bytes())
        if stamp["format_version"] < FORMAT_VERSION:
            return {"outcome": stamp.get("facts"), **stamp}
    return {}


def is_released(root: Path) -> bool:
    return (root / CONFIG).is_file() and bool(_stamp(root / "lists")) and not (root / CONFIG_STAMP).exists()


# Exported models.


def read_file(path: Path, header: dict[str, Any]) -> Model:
    system = header["system"]
    members = {member["name"]: member["values"] for member in system["members"] or [system]}
    for name, condition in header["conditions"].items():
        condition["calibration"]["reason"] = condition["calibration"].pop("lacking")
        condition["sources"] = _named_sources(name)
    return _with_domains(Model.of_file(path, header | {"name": system["name"], "members": members}))


def _domain(model: Model, channel: str, name: str) -> Any:
    """Return the widest of the chains' ranges under that name, and the fields of a `Domain` for their vectors."""
    ranges: dict[str, Any] = {}
    distance: Any = ()
    for stored in (
        parts[name]() for key, parts in model.parameters.items() if key.channel == channel and name in parts
    ):
        for measure, limits in zip(stored["names"], stored["limits"].tolist(), strict=True):
            both = [*limits, *ranges.get(measure, ())]
            ranges[measure] = min(both), max(both)
        if size := len(stored["centre"]):
            farthest = ranges["distance"][1] * size**0.5  # the distance was a root mean square
            distance = VECTOR, [stored["centre"].tolist()], [stored["scale"].tolist()], farthest, 2
    return ranges, distance


def _with_domains(model: Model) -> Model:
    """The limits on long speech, and on how well an extractor fits it, refused only good audio, and are not read."""
    for name, condition in model.conditions.items():
        seconds = _domain(model, condition.channel, f"durations.{name}")[0]
        domains = []
        for channel, side in [(TELEPHONE, "enrolment_seconds"), (condition.channel, "test_seconds")]:
            ranges, distance = _domain(model, channel, "reference")
            domains.append(Domain(seconds.get(side, [0])[0], ranges, *distance))
        model.conditions[name] = replace(condition, domains=domains)
    return model


def _named_sources(condition: str) -> list[tuple[str, str]]:
    """Sources were kept only in names such as `all:tel-mic`."""
    return re.findall(r":([^-]+)-([^-]+)$", condition)


# Work folders.


def _config(root: Path) -> Config:
    config = load_config([file_layer(root / CONFIG)])
    if _stamp(root / "lists")["format_version"] > 1:
        return config
    on_vectors = [name for name in config.systems if config.system(name).scoring != JFA]
    unused = {f"systems.{name}.lead_corpus": "" for name in on_vectors if config.system(name).lead_corpus}
    return config.with_values(unused)  # only JFA's cohorts had a lead corpus


def _is_current(root: Path, stamp: Stamp) -> bool:
    """An ancestor that was deleted, as features are to save space, outdates nothing."""
    ancestors = stamp.get("ancestors", {}).items()
    return bool(stamp) and all(_stamp(root / name).get("id", made_from) == made_from for name, made_from in ancestors)


def _as_output(folder: Path, stamp: Stamp) -> Output:
    outcome = stamp["outcome"]
    weighted = {**outcome.get("weights", {}), **outcome.get("groups", {})}
    raw = {name: NO_CALIBRATION_SET for name in outcome.get("no_speech", ()) if name not in weighted}
    facts = outcome | {"uncalibrated": raw | outcome.get("uncalibrated", {})}
    return Output(stamp=folder / STAMP, not_run=stamp["not_run"], notes=stamp["notes"], facts=facts)


def read_work(root: Path) -> Work:
    config = _config(root)
    scores = {}
    unfamiliar = {}
    for name in config.systems:
        if _is_current(root, stamp := _stamp(root / "scores" / name)):
            scores[name] = _as_output(root / "scores" / name, stamp)
            if _is_current(root, check := _stamp(root / "familiarity" / name)):
                unfamiliar[name] = check["outcome"].get("trials", {})
    return Work(root, config, Path(_stamp(root / "lists")["outcome"]["corpus"]), scores, unfamiliar)


class _Ancestors(NamedTuple):
    """The outputs behind one chain's scores. Systems shared their work, so a folder may bear another's name."""

    root: Path
    name: str
    system: System
    gender: str

    def folders(self, *patterns: str) -> list[Path]:
        names = _stamp(self.root / "scores" / self.name)["ancestors"]
        folders = [self.root / name for pattern in patterns for name in names if re.fullmatch(pattern, name)]
        if not folders or any(_stamp(folder).get("not_run") for folder in folders):
            raise NotRun(patterns[0])
        return folders

    def parameters(self, channel: str) -> ParameterSet:
        place = f"(.+/)?{self.gender}"
        patterns = [f"ubm/{place}", f"extractor/{place}", "network/pooled"]
        patterns += [f"splice/{self.gender}/models"] * (channel == MICROPHONE and self.system.splice)
        if _stamp(self.root / "scores" / self.name)["format_version"] > 1:
            own = "(-mic)?" * (channel == MICROPHONE)
            patterns += [f"backend/{place}", f"backend/{place}{own}", f"enrolment/.+/cohort/{self.gender}"]
            return ParameterSet.of_folders(*self.folders(*patterns, f"enrolment/.+/cohort/{self.gender}{own}"))
        extractors = ParameterSet.of_folders(*self.folders(*patterns, "lists"))
        return ParameterSet(extractors | (self._jfa(channel) if self.system.scoring == JFA else self._vectors()))

    def _jfa(self, channel: str) -> ParameterSet:
        """Version 1 kept only the names of a cohort's recordings."""
        spliced = "-spliced" * (channel == MICROPHONE and self.system.splice)
        place = f"[^/]+/evaluation/{self.gender}"
        (model,) = self.folders(f"jfa/{place}{'-mic' * (channel == MICROPHONE)}{spliced}")
        (enrolment,) = self.folders(f"enrolment/{place}")
        statistics = self.root / f"statistics/{self.gender}/train{spliced}/stats.scp"

        def cohort(listed: Path, scp: Path) -> Arrays:
            entries = read_scp(scp).items()
            table = Table({key: "/".join([str(scp.parent), *entry.split("/")[-2:]]) for key, entry in entries})
            train = read_lists(self.root / "lists").parts["train"]
            keys = list(read_pairs(listed))
            return arrays_of(Cohort.of([train[key] for key in keys], [table[key] for key in keys]))

        cohorts = {
            T_COHORT: (enrolment / "tnorm", enrolment / "tnorm.scp"),
            Z_COHORT: (enrolment / f"znorm.{channel}", statistics),
        }
        drawn = {name: partial(cohort, *cohorts[name]) for name in self.system.cohorts if cohorts[name][0].exists()}
        return ParameterSet(ParameterSet.of_folders(model) | drawn)

    def _vectors(self) -> ParameterSet:
        """Version 1 kept all of a system's back ends in one folder, and its cohort as it was after WCCN."""
        stored = ParameterSet.of_folders(*self.folders(re.escape(f"backend/{self.name}")))
        if f"wccn.{self.gender}" not in stored:
            raise NotRun(self.gender)
        parameters = ParameterSet(wccn=stored[f"wccn.{self.gender}"])
        for gender, name in self.system.backend_names.items():
            parameters[name] = stored.get(f"plda.{self.gender if gender == POOLED else gender}", dict)
        if self.system.cohorts:
            wccn = parameters["wccn"]()
            vectors = stored[f"cohort.{self.gender}"]()["vectors"]
            recordings = vectors @ np.linalg.pinv(wccn["projection"]) + wccn["mean"]  # exact, but for their lengths
            unnamed = dict.fromkeys(["utterances", "speakers", "genders"], np.full(len(vectors), ""))
            parameters[T_COHORT] = partial(dict, arrays=vectors[:, None], **unnamed)
            parameters[Z_COHORT] = partial(dict, arrays=recordings, **unnamed)
        return parameters


def _conditions(config: Config, facts: Mapping[str, Any], needs_weights: bool) -> dict[str, Condition]:
    conditions = {}
    for condition in (name for name in [*config.results.conditions, *facts["no_speech"]] if name in facts["no_speech"]):
        channel = MICROPHONE if condition in config.microphone.conditions else TELEPHONE
        for name in facts.get("groups", {}).get(condition, [condition]):
            weights, bounds = (facts.get(kind, {}).get(name, {}) for kind in ("weights", "bounds"))
            if weights or not needs_weights:
                calibration = Calibration(weights, facts["uncalibrated"].get(condition), bounds)
                conditions[name] = Condition(channel, calibration, _named_sources(name))
    return conditions


def read_model(work: Work, name: str) -> Model:
    lists = read_lists(work.root / "lists")
    splits = Splits(lists)
    row = table_rows(work.config, splits)[name]
    stamp = _stamp(work.root / "scores" / name)
    lost_weights = stamp["format_version"] == 1 and bool(row.settings.calibration)  # it kept those that gave ratios
    conditions = _conditions(work.config, work.scores[name].facts, lost_weights or len(row.members) > 1)
    if (
        stamp["format_version"] > 1
        and row.settings.calibration
        and work.config.familiarity.check
        and name not in work.unfamiliar
    ):
        raise SrekitError(f"{work.root}: {name} does not yet know its calibration audio; run the recipe to its end")
    parameters = {}
    for member, system in row.members.items():
        for gender in splits.genders if system.policy.by_gender and member in work.scores else [POOLED]:
            for channel in dict.fromkeys([TELEPHONE, *(condition.channel for condition in conditions.values())]):
                references = work.root / f"familiarity/{name}/references/{member}/{gender}-{channel}"
                with suppress(NotRun):  # a gender or a channel without trials need not have been trained
                    trained = _Ancestors(work.root, member, system, gender).parameters(channel)
                    parameters[ChainKey(member, gender, channel)] = ParameterSet(
                        trained | ParameterSet.of_folders(references)
                    )
    model = Model(
        id=stamp["id"],
        name=name,
        data=lists.description,
        members=row.members,
        conditions=conditions,
        parameters=parameters,
    )
    return _with_domains(model)


# A rerun.


def last_run(root: Path) -> dict[str, Any]:
    """Return what today's work folders remember of their last run. Sizes that were chosen go back to `auto`."""
    config = _config(root)
    values = flattened(config.tree)
    try:
        automatic = json.loads((root / ".automatic.json").read_bytes())
    except (OSError, ValueError):
        automatic = {
            key: values[source] // by for key, (source, by) in FOLLOWERS.items() if isinstance(values.get(source), int)
        }
        if (config.features.sample_rate, config.features.mfcc.high_hz) == (8000, 3900):  # which now follows the rate
            values.pop("features.mfcc.high_hz", None)
    automatic.pop("extractor.svd_passes", None)  # the run keeps its start, which version 2 chose by another rule
    tree: dict[str, Any] = {}
    for key, value in values.items():
        assign(tree, key, AUTO if key in automatic and automatic[key] == value else value)
    corpus = _stamp(root / "lists")["outcome"]["corpus"]
    if Path(corpus).name == "corpus" and _stamp(root / "corpus"):  # a demo moves with its work folder
        corpus = ""
    layer = Layer("the earlier settings", yaml.safe_dump(tree, sort_keys=False))
    return {"corpus": corpus, "recipe": config.recipe, "model": config.model, "layers": [layer]}


def move_released_aside(root: Path, outdated: Path) -> None:
    """What is moved is still a work folder, which verifies, exports and compares as before."""
    for name in STORED:
        if (root / name).exists():
            move_aside(root / name, outdated / name)
