"""Telling whether two runs were given the same trials: the same pairs and labels, over the same audio."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from srekit.data.datadir import Utterance, by_speaker
from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.extractors.precomputed import Precomputed
from srekit.io.audio_source import audio_file, files_of, parse_sph2pipe
from srekit.io.containers import without_audio_suffix
from srekit.io.text import read_pairs, write_pairs
from srekit.io.trials import Trials
from srekit.pipeline import version1
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import digest

FINGERPRINTS = "fingerprints"  # in a work folder
READERS = 4  # threads, which mostly wait for the disk
SAMPLES, SAMPLE_BYTES = 8, 2048  # of each file, so that a large corpus is not read a second time
EVALUATED, SIDES = ("enroll", "test"), ("models", "tests")

Fingerprints = dict[str, str]


def _fingerprint(source: str) -> str:
    """Of the content, so that a copy agrees. Other commands than sph2pipe go by their text and their files' dates."""
    if not (file := Path(audio_file(source) or "")).is_file():
        return digest([source, [(each.st_size, each.st_mtime_ns) for each in map(os.stat, files_of(source))]])
    call, size = parse_sph2pipe(source), file.stat().st_size
    with file.open("rb", buffering=0) as audio:
        samples = [os.pread(audio.fileno(), SAMPLE_BYTES, size * n // SAMPLES) for n in range(SAMPLES)]
    return digest([call and replace(call, file=""), size, hashlib.sha256(b"".join(samples)).hexdigest()])


def _by_name(lists: Lists, of_utterance: Callable[[str, Utterance], str]) -> tuple[Fingerprints, Fingerprints]:
    """Of the models and of the tests, from a function of the part and the utterance."""

    def of(part: str, utterances: list[Utterance]) -> str:
        return digest(sorted(of_utterance(part, each) for each in utterances))

    models = {model: of("enroll", own) for model, own in by_speaker(lists.parts["enroll"].values()).items()}
    return models, {test: of("test", [each]) for test, each in lists.parts["test"].items()}


def _write(work: Work, build: Build) -> None:
    """They outlast the audio, which may change or go after the run."""
    sources = list({each.audio for part in EVALUATED for each in work.lists.parts[part].values()})
    with ThreadPoolExecutor(READERS) as pool:
        of_source = dict(zip(sources, pool.map(_fingerprint, sources), strict=True))
    whole = {part: version1.whole_span(work, part) for part in EVALUATED}
    sides = _by_name(work.lists, lambda part, each: f"{of_source[each.audio]} {each.side} {each.span or whole[part]}")
    for name, fingerprints in zip(SIDES, sides, strict=True):
        write_pairs(build.folder / name, fingerprints.items())


def take_fingerprints(stage: Stage) -> None:
    if not stage.work.lists.embedded:
        stage.make(FINGERPRINTS, partial(_write, stage.work), [stage.work.open("lists")])


def _of_audio(work: Work) -> list[Fingerprints]:
    output = work.find(FINGERPRINTS)
    if not (output and work.is_current(output)):
        raise SrekitError(f"{work.root}: has not reached its results; run the recipe to its end")
    return [read_pairs(output.checked().path / name) for name in SIDES]


def _of_embeddings(work: Work) -> tuple[Fingerprints, Fingerprints]:
    """The work folder has its own copy of those that were scored."""
    checksums = {}
    for name in {name for scores in work.current_scores().values() for name in scores.ancestors}:
        if name.startswith(f"{Precomputed.table_folder}/") and (part := name.rpartition("/")[2]) in EVALUATED:
            for key, vector in work.open(name).table(Precomputed.table_name).items():
                checksums[part, key] = hashlib.sha256(vector.astype(np.float32).data).hexdigest()
    return _by_name(work.lists, lambda part, each: checksums.get((part, each.id), ""))


def read_fingerprints(work: Work) -> Sequence[Fingerprints]:
    """Of the models, and of the tests."""
    return _of_embeddings(work) if work.lists.embedded else _of_audio(work)


def audio_digest(fingerprints: Sequence[Fingerprints], trials: Trials) -> str:
    models, tests = fingerprints
    return digest([[models[name] for name in sorted(trials.models)], [tests[name] for name in sorted(trials.tests)]])


def _without_suffixes(names: list[str]) -> list[str]:
    bare = list(map(without_audio_suffix, names))
    return bare if len(set(bare)) == len(names) else names


def trials_digest(trials: Trials) -> str:
    """Of the pairs and their labels, in any order, and whatever the coding that their ids end in."""
    models, tests = _without_suffixes(trials.models), _without_suffixes(trials.tests)
    model_ranks, test_ranks = (np.argsort(np.argsort(names)) for names in (models, tests))
    codes = 3 * (model_ranks[trials.model_index] * len(tests) + test_ranks[trials.test_index]) + trials.labels
    return digest([sorted(models), sorted(tests), hashlib.sha256(np.sort(codes).data).hexdigest()])
