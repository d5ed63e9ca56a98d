"""Who speaks when in a recording, by a model's own vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.chain import Chain
from srekit.errors import SeveralVoices
from srekit.maths.voices import LEAST_FRAMES, WINDOW, Speech, unit, windows_of
from srekit.parts.extractors import VECTORS
from srekit.parts.recording import Recording

# Voices that are less similar than these limits are two people's. docs/models.md says how they were chosen.
IN_A_TEST = 0.65
IN_AN_ENROLMENT = 0.52  # where a mistake is a refusal
ACROSS_FILES = 0.33  # which may be of different days and microphones
LONGEST_PAUSE = 0.5  # seconds, within a turn
SHORTEST_TURN = 0.25  # a shorter one is a click, or what the smoothing of a change of voice leaves beside a pause
TURNS_SHOWN = 12
ONE_VOICE_ASSUMED = (
    "the model has no vectors to tell voices apart by, so it takes a recording for one voice unless told"
)
ONE_VOICE = (
    "Keep one voice's files, or choose its times with verify.py's --enrol-span. If it is one, give --trust-enrolment."
)


def describe_turns(turns: Floats) -> str:
    """The times are written as --test-span and --enrol-span take them."""
    shown = ", ".join(f"{start:.1f}-{end:.1f}" for start, end in turns[:TURNS_SHOWN])
    return f"{shown} s" + (f", and {len(turns) - TURNS_SHOWN} more turns" if len(turns) > TURNS_SHOWN else "")


class EnrolmentFile(NamedTuple):
    """What the check of an enrolment keeps of a recording, whose samples need not stay in memory."""

    name: str
    start: float
    frames: Ints
    speech: Speech


class Diariser:
    def __init__(self, chains: Sequence[Chain]) -> None:
        """Of a fusion's members, one whose vectors are centred is best. With no vectors, voices cannot be counted."""
        self.front_end = chains[0].system.features
        with_vectors = (chain for chain in chains if chain.backend.takes == VECTORS)
        self.chain = max(with_vectors, key=lambda chain: len(chain.transforms), default=None)
        self.can_count = bool(self.chain and self.chain.system.input != "embeddings")

    def _speech(self, recording: Recording) -> Speech:
        windows = windows_of(int(recording.speech(self.front_end).sum()))
        cepstra = recording.analysis(self.front_end).cepstra
        if self.chain:
            vectors = self.chain.transform(list(self.chain.extractor.of_windows(recording, windows)))
        else:
            standard = (cepstra - cepstra.mean(axis=0)) / (cepstra.std(axis=0) + 1e-6)
            vectors = [standard[window].mean(axis=0) for window in windows]
        return Speech(unit(vectors), np.array([(window.start + window.stop) // 2 for window in windows]), cepstra)

    def _turns(self, frames: Ints, labels: Ints) -> dict[int, Floats]:
        """Return each voice's (start, end) in seconds, in the order in which the voices first speak."""
        shift = self.front_end.seconds(1)
        firsts = np.append(0, 1 + np.flatnonzero((np.diff(frames) * shift > LONGEST_PAUSE) | (np.diff(labels) != 0)))
        turns = shift * np.column_stack([frames[firsts], frames[np.append(firsts[1:], 0) - 1] + 1])
        seconds = np.diff(turns).ravel()
        owners = np.where(seconds >= min(SHORTEST_TURN, seconds.max()), labels[firsts], -1)
        return {voice: turns[owners == voice] for voice in dict.fromkeys(owners.tolist()) if voice >= 0}

    def __call__(self, recording: Recording) -> list[Floats]:
        """Return the turns of each voice, in seconds of the recording's file. Raise NoSpeech if there are none."""
        frames = np.flatnonzero(recording.speech(self.front_end))
        labels = np.zeros(len(frames), int)
        count = recording.speakers or 0
        if 1 < count < len(frames) / WINDOW:
            labels = self._speech(recording).split(count)[0]
        elif not count and self.can_count and len(frames) > LEAST_FRAMES:
            labels = self._speech(recording).find_voices(IN_A_TEST)
        return [recording.start + turns for turns in self._turns(frames, labels).values()]

    def prepare(self, recording: Recording) -> EnrolmentFile:
        frames = np.flatnonzero(recording.speech(self.front_end))
        return EnrolmentFile(recording.name, recording.start, frames, self._speech(recording))

    def check_enrolment(self, files: Sequence[EnrolmentFile]) -> None:
        """Raise SeveralVoices, with their times, unless the files together and each by itself have one voice."""
        if len(files) > 1:
            self._require_one_voice(files, ACROSS_FILES)
        for file in files:
            self._require_one_voice([file], IN_AN_ENROLMENT)

    def _require_one_voice(self, files: Sequence[EnrolmentFile], limit: float) -> None:
        labels = Speech.joined([file.speech for file in files]).find_voices(limit)
        if not labels.any():
            return
        lines = []
        for name, start, frames, _ in files:
            own, labels = np.split(labels, [len(frames)])
            turns = self._turns(frames, own).items()
            lines += [f"voice {voice + 1}: {name}, {describe_turns(start + times)}" for voice, times in turns]
        raise SeveralVoices("\n  ".join(["the enrolment does not sound like one person:", *sorted(lines), ONE_VOICE]))
