"""Work folders of format version 1. They are read as they stand, and a rerun takes over all that they trained.

Features, UBMs, statistics and extractors have kept their places. What differs is how inputs were recognised, and
where back ends and cohorts stand.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.config import DEFAULTS, ENTRIES, Config, lookup
from srekit.data.datadir import EMBEDDINGS, Utterance
from srekit.errors import NotRun
from srekit.io.ark import split_location
from srekit.io.audio_source import files_of
from srekit.io.models import Arrays, Store, arrays_of, read_arrays
from srekit.io.text import read_pairs
from srekit.pipeline.layout import FRAME_COUNTS, Task
from srekit.pipeline.recordings import audio_key, embeddings_key, list_recordings
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput, digest
from srekit.scoring.cohort import Cohort
from srekit.scoring.normalisation import T_COHORT, Z_COHORT
from srekit.system import System

JFA = "jfa"  # the one back end with a folder of its own
FOLLOWERS = {  # at `auto`, each was another size divided by a number
    "backend.speaker_rank": ("extractor.dimension", 2),
    "backend.session_rank": ("extractor.dimension", 2),
    "microphone.components": ("ubm.components", 4),
}
DEMO_CODE = [  # the cache key of the demo corpus ended with the SHA-256 of four source files
    "d0bb52fbc36e6ba436d9f298c0037930808583388ee162a2373eb422a80526e4",
    "2939ded1f1f8d11727b412ec773ccacc7106232224aba0122e528647b7e94936",
    "14dafba428fb0c6b1f8f1deea39529b606f81fbd77674dbdd50687baff6de4f1",
    "1ee978f61e278246355c6cfd22c9afeb625b302fbcd25c4473ca6926891d74e4",
]


def _outputs(work: Work, pattern: str) -> list[StageOutput]:
    found = map(StageOutput.find, sorted(work.root.glob(pattern)))
    return [output for output in found if output and output.format_version == 1]


# Settings.


def upgrade_config(saved: Config) -> tuple[Config, dict[str, int]]:
    """The settings under which a rerun gives the same figures, and the sizes that seem to have followed others."""
    mfcc, automatic = saved.tree["features"]["mfcc"], {}
    if (mfcc["sample_rate"], mfcc.get("high_hz")) == (8000, 3900):  # every recipe gave this, which now follows the rate
        del mfcc["high_hz"]
    for key, (source, divisor) in FOLLOWERS.items():
        if isinstance(size := lookup(saved.tree, source), int):
            automatic[key] = size // divisor
    for name, system in saved.systems.items():
        if system.normalisation.lead_corpus and not system.is_fusion and system.chain.scoring != JFA:
            saved = saved.with_values({f"{ENTRIES}.{name}.lead_corpus": ""})  # only JFA's cohorts had one
    return saved, automatic


# Inputs were known by their paths, sizes and dates. What is made from unchanged ones gets the cache key of today.


def _rekey(output: StageOutput, then: Any, now: Any) -> None:
    if output.data == digest(then):
        replace(output, data=digest(now)).save()


def carry_over_demo(path: Path, key: list[Any]) -> None:
    if corpus := StageOutput.find(path):
        _rekey(corpus, [*key, DEMO_CODE], key)


def whole_span(work: Work, part: str) -> tuple[float, float] | None:
    """What keys and fingerprints hold for an utterance that is all of its recording."""
    return (0.0, -1.0) if work.path(f"lists/{part}/segments").exists() else None


def _size_and_date(entry: str) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files_of(entry))]


def _entries_then(scp: Path, entries: Mapping[str, str]) -> dict[str, str] | None:
    """These entries as the old lists have them, if they name the same files there, in whatever folders."""

    def without_folders(entry: str) -> str:
        return re.sub(r"^cd .*? && |(^| )'?[^|]*/", "", entry).replace("'", "")

    then = read_pairs(scp) if scp.exists() else {}
    if all(without_folders(then.get(key, "")) == without_folders(entry) for key, entry in entries.items()):
        return {key: then[key] for key in entries}
    return None


def _carry_over_features(work: Work, features: StageOutput, versions: Mapping[str, str]) -> None:
    part = features.path.name
    recordings, whole = list_recordings(work, part, versions), whole_span(work, part)
    if audio := _entries_then(work.path(f"lists/{part}/wav.scp"), {each["id"]: each["audio"] for each in recordings}):
        then = []
        for each in recordings:
            spans = {key: span or whole for key, span in each["segments"].items()}
            then.append(
                {**each, "audio": audio[each["id"]], "version": _size_and_date(each["audio"]), "segments": spans}
            )
        _rekey(features, then, audio_key(recordings))


def _carry_over_embeddings(work: Work, vectors: StageOutput, versions: Mapping[str, str]) -> None:
    """The key also covered the file of the first training vector, which set the dimension."""
    part, first = vectors.path.name, next(iter(work.lists.parts["train"].values()))
    listed = work.lists.parts[part]
    utterances = [listed[key] for key in read_pairs(vectors.path / FRAME_COUNTS) if key in listed]
    own = _entries_then(work.path(f"lists/{part}/{EMBEDDINGS}"), {each.id: each.audio for each in utterances})
    leading = _entries_then(work.path(f"lists/train/{EMBEDDINGS}"), {first.id: first.audio})
    if own and leading:
        files = {split_location(own[each.id])[0]: each.origin for each in utterances}
        files[split_location(leading[first.id])[0]] = first.origin
        then = [own, [_size_and_date(files[name]) for name in sorted(files)]]
        _rekey(vectors, then, embeddings_key(utterances, versions))


def carry_over_inputs(work: Work, versions: Mapping[str, str]) -> None:
    """In stage 0, while `work.lists` are the user's lists and the folder's own copy is still the old one."""
    if not _outputs(work, "lists"):
        return
    if work.lists.embedded:
        for vectors in _outputs(work, "ivectors/*/[!.]*"):
            _carry_over_embeddings(work, vectors, versions)
    else:
        for features in _outputs(work, "features/[!.]*"):
            _carry_over_features(work, features, versions)


# Back ends.


def _jfa_place(task: Task) -> str:
    return f"{task.trial_set}" + (("-mic-spliced" if task.spliced else "-mic") if task.on_microphone else "")


def _jfa_matches(work: Work, task: Task, old: StageOutput, utterances: Sequence[Utterance]) -> bool:
    speakers = [(each.id, each.speaker) for each in utterances]
    if not work.is_current(old):
        return False
    if task.on_microphone:  # it must have started from the telephone's
        parent = find_backend(work, task.on_telephone, work.splits.training(task.system.backend.role, task.subset))
        return parent is not None and parent.name in old.ancestors and old.data == digest(speakers)
    ranks = task.system.settings["training"].model_dump(include={"speaker_factors", "channel_factors"})
    return old.data == digest([{"type": JFA, **ranks}, speakers])


def _vectors_match(work: Work, task: Task, old: StageOutput) -> bool:
    """One output held the models of all a system's training subsets."""
    values = work.config.sections | old.settings[DEFAULTS] | old.settings[f"{ENTRIES}.{old.path.name}"]
    then = System(old.path.name, values).fitted_to(work.splits)
    if any(then.settings.get(link) != task.system.settings[link] for link in ("chain", "wccn", "training")):
        return False
    trial_sets = sorted(then.trial_sets(work.splits), key=lambda each: bool(each.calibration))
    subsets = dict.fromkeys(map(then.subset, trial_sets))
    utterances = [each for subset in subsets for each in work.splits.training("backend", subset)]
    labels: list[object] = [(each.id, each.speaker, each.gender, each.source) for each in utterances]
    if then.normalisation.cohorts:
        labels += [each.corpus for each in utterances if each.corpus]
    return task.subset in subsets and old.data == digest(labels)


def find_backend(work: Work, task: Task, utterances: Sequence[Utterance]) -> StageOutput | None:
    """One that was trained from the same table, utterances and settings."""
    source = work.find(work.extraction(task).table(task.training))
    is_jfa = task.system.chain.scoring == JFA
    for old in _outputs(work, f"{JFA}/*/{_jfa_place(task)}" if is_jfa else "backend/*"):
        if old.not_run or old.missing_files() or not source or old.ancestors.get(source.name) != source.id:
            continue
        if _jfa_matches(work, task, old, utterances) if is_jfa else _vectors_match(work, task, old):
            return old
    return None


def _backend_files(task: Task, old: StageOutput) -> dict[str, Path | None]:
    """By their names in a store. Cosine scoring had no file."""
    system = task.system
    if system.chain.scoring == JFA:
        return {JFA: old.path / "jfa.npz"}
    files: dict[str, Path | None] = {"wccn": old.path / f"wccn.{task.subset}.npz"}
    for gender in system.policy.backend_genders:
        whose = gender if len(system.policy.backend_genders) > 1 else task.subset
        files[system.backend_name(gender)] = old.path / f"plda.{whose}.npz" if system.chain.scoring == "plda" else None
    return files


def vector_store(task: Task, old: StageOutput) -> Store:
    files = _backend_files(task, old)
    return Store({name: partial(read_arrays, path) if path else dict for name, path in files.items()})


def copy_backend(task: Task, old: StageOutput, build: Build) -> None:
    build.say(f"taken over from {old.checked().name}")
    for name, path in _backend_files(task, old).items():
        if path:
            shutil.copyfile(path, build.folder / f"{name}.npz")
        else:
            build.save({name: task.system.backend.Parameters()})
    if not task.subset.without:
        build.notes += old.notes


# Reading a trained system.


def _ancestor(work: Work, scores: StageOutput, pattern: str) -> StageOutput:
    """Systems shared their work, so its folder may bear another's name."""
    name = next((name for name in scores.ancestors if re.fullmatch(pattern, name)), None)
    if name is None or (output := work.open(name)).not_run:
        raise NotRun(f"{scores.name} has no {pattern}")
    return output


def _jfa_store(work: Work, task: Task) -> Store:
    own = work.open(f"scores/{task.system.name}")  # a fusion's ancestors would mix its members'
    model = _ancestor(work, own, f"{JFA}/[^/]+/{_jfa_place(task)}")
    enrolment = _ancestor(work, own, f"enrolment/[^/]+/{task.trial_set}")
    listed = {T_COHORT: enrolment.path / "tnorm", Z_COHORT: enrolment.path / f"znorm.{task.channel}"}

    def cohort(name: str) -> Arrays:
        table = enrolment.table("tnorm") if name == T_COHORT else work.table(task, [task.training])
        utterances = [work.lists.parts["train"][key] for key in read_pairs(listed[name])]
        return arrays_of(Cohort.of(utterances, [table[each.id] for each in utterances]))

    drawn = [name for name in task.system.normalisation.cohorts if listed[name].exists()]  # for channels with trials
    return Store(Store.of_files(model.path / "jfa.npz") | {name: partial(cohort, name) for name in drawn})


def backend_store(work: Work, task: Task, scores: StageOutput) -> Store:
    """The transforms, the back end and the cohorts behind some scores."""
    if task.system.chain.scoring == JFA:
        return _jfa_store(work, task)
    old = _ancestor(work, scores, re.escape(f"backend/{task.system.name}"))
    store = vector_store(task, old)
    if task.system.normalisation.cohorts:
        # The cohort was kept after WCCN. The z-norm recordings are put back before it, which is exact but for length.
        wccn, vectors = store["wccn"](), read_arrays(old.path / f"cohort.{task.subset}.npz")["vectors"]
        unnamed = dict.fromkeys(["utterances", "speakers", "genders"], np.full(len(vectors), ""))
        store[T_COHORT] = lambda: {"arrays": vectors[:, None], **unnamed}
        store[Z_COHORT] = lambda: {"arrays": vectors @ np.linalg.pinv(wccn["projection"]) + wccn["mean"], **unnamed}
    return store
