"""Every embedding must be readable and of one dimension, and a copy of one is as much a leak as shared audio."""

import math
from pathlib import Path
from statistics import mode

import numpy as np
from xxhash import xxh3_128_digest

from srekit.data.datadir import DataDir, embeddings_file, line_numbers
from srekit.data.overlaps import Segment
from srekit.errors import Problems, SrekitError
from srekit.io.embeddings import open_embeddings, scp_lines
from srekit.io.pipes import is_pipe

MIN_DISTINCT_VALUES = 16  # vectors of fewer, such as zeros for no speech, can be equal without being copies


def check_vectors(
    folder: Path, data: DataDir, problems: Problems, earlier: list[int]
) -> tuple[dict[str, Segment], set[str]]:
    """Return a segment for each vector, which only its copies overlap, and the utterances that fail.

    The right dimension is the commonest of the `earlier` ones, or else of these, which are then added to that list.
    Commands are left out: they run for the first time when their vectors are needed.
    """
    locations = {key: entry.audio for key, entry in data.items() if entry.embedded and not is_pipe(entry.origin)}
    embeddings = open_embeddings(locations)
    segments = {}
    dimensions = {}
    errors = {}
    for key in locations:
        try:
            vector = embeddings[key].astype(np.float32)
        except SrekitError as error:
            errors[key] = str(error)
            continue
        dimensions[key] = len(vector)
        if len(np.unique(vector)) >= MIN_DISTINCT_VALUES:
            segments[key] = Segment(xxh3_128_digest(vector.tobytes()), None, 0, math.inf, [])
    usual = mode(earlier or dimensions.values() or [0])
    earlier += dimensions.values()
    for key, dimension in dimensions.items():
        if dimension != usual:
            errors[key] = f"{key} has {dimension} dimensions, and most have {usual}; use one extractor for all"
    if errors and (path := embeddings_file(folder)):
        # The fault of a whole file is said once, and a second entry shares the fault of its utterance.
        firsts = {errors[key]: line for key, line in reversed(line_numbers(path, scp_lines).items()) if key in errors}
        for fault, line in reversed(firsts.items()):
            problems.add(path, fault, line=line)
    return segments, set(errors)
