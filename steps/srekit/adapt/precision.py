"""Whether a network runs in int8, by a check on the user's own audio and CPU."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.errors import NotRun, SrekitError
from srekit.io.int8 import quantise
from srekit.io.networks import CPU, Session
from srekit.parts.network import Embedder, Graph
from srekit.recordings import as_recordings

MIN_EXAMPLES, MAX_EXAMPLES = 16, 32  # half of them give the ranges, and the others judge the result
EXAMPLE_FRAMES, SEARCHED_SECONDS = 300, 10  # an example is the first speech in the start of an utterance
MAX_ERROR = 0.02  # the squared error of the embeddings, as a share of their variance


def _examples(embedder: Embedder, utterances: Sequence[Utterance], side: int | None) -> list[Floats]:
    rate = embedder.front_end.sample_rate
    examples = []
    for recording in as_recordings(utterances[:: len(utterances) // (MAX_EXAMPLES + 1) + 1], side):
        with suppress(SrekitError):  # bad audio is reported where all of it is read
            samples = recording.samples(rate)[: SEARCHED_SECONDS * rate]
            if (speech := embedder.front_end(samples).speech).any():
                examples.append(embedder.frames(samples, speech)[:EXAMPLE_FRAMES])
    if len(examples) < MIN_EXAMPLES:
        raise NotRun(f"needs {MIN_EXAMPLES} training utterances with speech")
    return examples


def _timed(session: Session, examples: Sequence[Floats]) -> tuple[Floats, float]:
    """The time is this thread's own, so other work on the machine hardly counts."""
    start = time.thread_time()
    return np.array(list(map(session, examples))), time.thread_time() - start


def choose_precision(embedder: Embedder, utterances: Sequence[Utterance], side: int | None = None) -> tuple[Graph, str]:
    """Return the graph to keep, and a note that says which it is. No time is in either, so a rerun gives the same."""
    graph = embedder.graph
    settings = embedder.settings
    if settings.precision == "exact" or settings.provider != CPU:
        return graph, "the network ran exactly"
    try:
        examples = _examples(embedder, utterances, side)
        quantised = quantise(graph.onnx.tobytes(), examples[::2])
        exact, exact_seconds = _timed(embedder.session, examples[1::2])
        rounded, seconds = _timed(Session("int8", quantised), examples[1::2])
        error = np.mean((rounded - exact) ** 2) / exact.var(0).mean()
        described = f"changes the embeddings by {error:.1%} of their variance"
        if not error <= MAX_ERROR:
            raise NotRun(described)
        if seconds > exact_seconds and settings.precision != "int8":
            raise NotRun("is no faster on this CPU")
    except SrekitError as reason:
        return graph, f"the network ran exactly, since int8 {reason if isinstance(reason, NotRun) else 'fails on it'}"
    note = f"the network ran in int8, which {described}; network.precision=exact turns that off"
    return replace(graph, onnx=np.frombuffer(quantised, np.uint8)), note
