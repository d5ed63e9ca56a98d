"""Every embedding must be readable and of one dimension, and a copy of one is as much a leak as shared audio."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from srekit.data.datadir import DataDir, embeddings_file, fault_and_cure, line_numbers
from srekit.data.folder import Lists
from srekit.data.leaks import check_leaks
from srekit.errors import Problems, SrekitError
from srekit.io.embeddings import open_embeddings, scp_lines
from srekit.io.pipes import is_pipe
from srekit.io.trials import Trials

MIN_DISTINCT_VALUES = 16  # vectors of fewer, such as zeros for no speech, can be equal without being copies


class Vector(NamedTuple):
    location: str
    dimension: int
    digest: bytes | None  # None if it cannot show a leak


def _read_vectors(data: DataDir, faults: dict[str, SrekitError]) -> dict[str, Vector]:
    """Commands are left out: they run for the first time when their vectors are needed."""
    locations = {key: entry.audio for key, entry in data.items() if entry.embedded and not is_pipe(entry.origin)}
    embeddings = open_embeddings(locations)
    vectors = {}
    for key, location in locations.items():
        try:
            values = embeddings[key].astype(np.float32)
        except SrekitError as error:
            faults[key] = error
        else:
            is_telling = len(set(values[:MIN_DISTINCT_VALUES].tolist())) == MIN_DISTINCT_VALUES  # as nearly all are
            is_telling = is_telling or len(np.unique(values)) >= MIN_DISTINCT_VALUES
            vectors[key] = Vector(location, len(values), xxh3_128_digest(values.tobytes()) if is_telling else None)
    return vectors


def check_vectors(
    folder: Path, data: DataDir, problems: Problems, dimension: int = 0
) -> tuple[dict[str, Vector], set[str]]:
    """Return the vectors, and the utterances that fail. Without a `dimension`, the commonest is taken to be right."""
    faults: dict[str, SrekitError] = {}
    vectors = _read_vectors(data, faults)
    for key, vector in vectors.items():
        dimension = dimension or mode(other.dimension for other in vectors.values())
        if vector.dimension != dimension:
            faults[key] = SrekitError(
                f"{key} has {vector.dimension} dimensions, and most have {dimension}; use one extractor for all"
            )
    if faults and (path := embeddings_file(folder)):
        lines = line_numbers(path, scp_lines)
        # The fault of a whole file is said once, and a second entry shares the fault of its utterance.
        firsts = {fault_and_cure(faults[key]): line for key, line in reversed(lines.items()) if key in faults}
        for fault, line in reversed(firsts.items()):
            problems.add(path, *fault, line)
    return vectors, set(faults)


def _find_copies(ones: Mapping[str, Vector], others: Mapping[str, Vector]) -> list[tuple[str, str]]:
    """Two utterances with one location are left to the check of overlaps."""
    keys = defaultdict(list)
    for key, vector in others.items():
        keys[vector.digest].append(key)
    pairs = ((one, other) for one, vector in ones.items() if vector.digest for other in keys[vector.digest])
    return [(one, other) for one, other in pairs if ones[one].location != others[other].location]


def check_embeddings(folder: Path, lists: Lists, trials: Mapping[str, Trials], problems: Problems) -> None:
    """`trials` are those of `lists.trial_files()`."""
    if lists.embedded:
        vectors: dict[str, dict[str, Vector]] = {}
        for part, data in lists.parts.items():
            dimensions = [vector.dimension for earlier in vectors.values() for vector in earlier.values()]
            vectors[part], _ = check_vectors(folder / part, data, problems, mode(dimensions or [0]))
        check_leaks(folder, lists, trials, vectors, _find_copies, problems)
