"""What stage 1 needs to know of each recording, and so what its features depend on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from srekit.data.datadir import Utterance
from srekit.errors import Problems
from srekit.io.audio_source import audio_file, parse_sph2pipe
from srekit.io.ctm import Ctm, read_ctm
from srekit.pipeline.work import Work


class Listed(TypedDict):
    id: str
    audio: str
    side: int | None
    version: Any  # of the audio
    words: list[list[float]]  # the start and end of each stretch of speech, if a ctm gives them
    segments: dict[str, tuple[float, float] | None]  # by utterance


def _spoken_spans(ctm: Ctm, utterance: Utterance) -> list[list[float]]:
    """The time stamps of a recording, with touching words joined. One that names no side is side A."""
    call = parse_sph2pipe(utterance.audio)
    side = utterance.side if utterance.side is not None else call and call.side
    names = [utterance.file, utterance.recording, Path(audio_file(utterance.audio) or "").stem]
    words = next((ctm[name, side or 0] for name in names if name and (name, side or 0) in ctm), np.zeros((0, 2)))
    spans: list[list[float]] = []
    for start, end in sorted(words.round(3).tolist()):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    return spans


def list_recordings(work: Work, part: str, versions: Mapping[str, str]) -> list[Listed]:
    """A recording is decoded once for all its segments."""
    stamped = work.config.features.use_ctm and part in work.lists.ctms
    ctm = read_ctm(work.lists.ctms[part], Problems()) if stamped else {}
    recordings: dict[str, Listed] = {}
    for each in work.lists.parts[part].values():
        if each.recording not in recordings:
            words = _spoken_spans(ctm, each) if ctm else []
            recordings[each.recording] = Listed(
                id=each.recording,
                audio=each.audio,
                side=each.side,
                version=versions[each.audio],
                words=words,
                segments={},
            )
        recordings[each.recording]["segments"][each.id] = each.span
    return list(recordings.values())


def audio_key(recordings: list[Listed]) -> list[dict[str, Any]]:
    """The cache key of features, in which it does not matter where the audio stands."""
    return [{**each, "audio": None} for each in recordings]


def embeddings_key(utterances: list[Utterance], versions: Mapping[str, str]) -> dict[str, str]:
    """The same for outside embeddings."""
    return {each.id: each.audio.replace(each.origin, versions[each.origin]) for each in utterances}
