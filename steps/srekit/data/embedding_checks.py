"""Every embedding must be readable and of one dimension, and a copy of one is as much a leak as shared audio."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_digest

from srekit.arrays import Floats
from srekit.data.datadir import DataDir, embeddings_file, fault_and_cure, line_numbers
from srekit.data.folder import Lists
from srekit.data.sessions import targets_sharing
from srekit.errors import Problems, SrekitError
from srekit.io.embeddings import UnreadableFile, open_embeddings, scp_lines
from srekit.io.pipes import is_pipe
from srekit.io.trials import Trials

MIN_DISTINCT_VALUES = 16

Fingerprints = dict[str, bytes | None]  # of the utterances that pass; None if the vector cannot show a leak
Fault = tuple[str, str, str]  # the utterance, the fault and its cure


def _fingerprint(vector: Floats) -> bytes | None:
    """Vectors of few values, such as zeros for no speech or short rounded ones, can be equal without being copies."""
    start = vector[:MIN_DISTINCT_VALUES].tolist()  # which nearly always settles it
    if len(set(start)) < MIN_DISTINCT_VALUES and len(np.unique(vector)) < MIN_DISTINCT_VALUES:
        return None
    return xxh3_128_digest(vector.astype(np.float32, copy=False).tobytes())


def _report(folder: Path, faults: list[Fault], problems: Problems) -> None:
    if faults and (path := embeddings_file(folder)):
        lines = line_numbers(path, scp_lines)
        for key, fault, cure in faults:
            if key in lines:  # a second entry shares the fault of its utterance
                problems.add(path, fault, cure, lines[key])


def _read_vectors(folder: Path, data: DataDir, problems: Problems) -> tuple[Fingerprints, dict[str, int]]:
    """The fingerprints and the dimensions. Commands run for the first time in stage 6."""
    locations = {key: each.audio for key, each in data.items() if each.embedded and not is_pipe(each.origin)}
    vectors = open_embeddings(locations)
    fingerprints: Fingerprints = dict.fromkeys(data.keys() - locations.keys())
    dimensions, faults, said = {}, [], set()
    for key in locations:
        try:
            vector = vectors[key]
        except SrekitError as error:
            if not (isinstance(error, UnreadableFile) and str(error) in said):
                faults.append((key, *fault_and_cure(error)))
            said.add(str(error))
        else:
            fingerprints[key], dimensions[key] = _fingerprint(vector), len(vector)
    _report(folder, faults, problems)
    return fingerprints, dimensions


def check_vectors(directories: Mapping[Path, DataDir], problems: Problems) -> dict[Path, Fingerprints]:
    """Return the utterances of each data directory that pass. The commonest dimension is taken to be right."""
    found = {folder: _read_vectors(folder, data, problems) for folder, data in directories.items()}
    counts = Counter(size for _, dimensions in found.values() for size in dimensions.values())
    usual = max(counts, key=counts.__getitem__, default=0)
    for folder, (fingerprints, dimensions) in found.items():
        faults = []
        for key, size in dimensions.items():
            if size != usual:
                faults.append((key, f"{key} has {size} dimensions, and most have {usual}", "use one extractor for all"))
                del fingerprints[key]
        _report(folder, faults, problems)
    return {folder: fingerprints for folder, (fingerprints, _) in found.items()}


def check_embeddings(folder: Path, lists: Lists, trials: Mapping[str, Trials], problems: Problems) -> None:
    """`trials` are those of `lists.trial_files()`."""
    if not lists.embedded:
        return
    passed = check_vectors({folder / part: data for part, data in lists.parts.items()}, problems)
    trained = {fingerprint: key for key, fingerprint in passed[folder / "train"].items() if fingerprint}
    by_location = {}
    for part in ("enroll", "test"):
        faults, fingerprints = [], passed[folder / part]
        for key, each in lists.parts[part].items():
            by_location[each.audio] = fingerprint = fingerprints.get(key)
            if fingerprint and fingerprint in trained:
                fault = f"{key} has the same vector as {trained[fingerprint]} of train/"
                faults.append((key, fault, "keep evaluation data out of train/"))
        _report(folder / part, faults, problems)
    for name, path in lists.conditions.items():
        if listed := trials.get(f"trials/{name}"):
            copied = targets_sharing(lists, listed, lambda each: by_location[each.audio])
            if copied.any():  # `check_own_audio` reports those that name one location twice
                copied &= ~targets_sharing(lists, listed, lambda each: each.audio)
            for trial in np.flatnonzero(copied):
                fault = f"{listed.name(int(trial))} has the same vector on both sides"
                problems.add(path, fault, "test a model only on other recordings than its own", listed.lines[trial])
