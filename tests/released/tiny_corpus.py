"""The synthetic lists folders that the work folders in version1/ were trained on: `tiny_corpus.py KIND FOLDER`.

Those work folders hold only for these very files, so what this module writes must never change. It therefore imports
nothing from srekit, and draws from RandomState, whose streams NumPy keeps fixed.
"""

import os
import struct
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

MODIFIED = 1_600_000_000  # format version 1 knows a file by its path, size and date
RATE, SYLLABLE_SAMPLES = 8000, 1200
LONG, SHORT = 9, 4  # syllables
VOWELS, RIPPLES = 3, 4  # a spectrum in decibels is a sum of RIPPLES cosines
DIMENSION = 6  # of an embedding
TELEPHONE, MICROPHONES = "tel", ("mic1", "mic2")
CONDITIONS = ("1conv4w-1conv4w", "2conv4w-10sec4w", "1conv4w-1convmic")


@dataclass(frozen=True)
class Recording:
    person: str  # begins with the gender
    session: str
    source: str = TELEPHONE
    syllables: int = LONG

    @property
    def name(self):
        return f"{self.session}-{self.source}" + ("-short" if self.syllables == SHORT else "")


def seeded(*names):
    return np.random.RandomState(zlib.crc32(" ".join(names).encode()))


def normal(shape, *names):
    return seeded(*names).standard_normal(shape)


def calls(person, sessions):
    return [Recording(person, f"{person}-{number}") for number in range(sessions)]


def people(group, count):
    return [f"{gender}{group}{number}" for gender in "fm" for number in range(count)]


def on_microphone(recordings):
    return [replace(each, source=MICROPHONES[number % 2]) for number, each in enumerate(recordings)]


def waveform(recording):
    """Syllables of coloured noise between two pauses. A session sounds the same on each source."""
    person, session, shape = recording.person, recording.session, (VOWELS, RIPPLES)
    vowels = 4 * normal(shape, "vowels") + 2 * normal(shape, person[0]) + 4 * normal(shape, person)
    vowels += 1.3 * normal(shape, session) + 4 * normal(RIPPLES, recording.source)
    spoken = np.arange(recording.syllables) % VOWELS
    ripples = vowels[spoken] + 0.5 * normal((len(spoken), RIPPLES), session, "syllables")
    frequencies = np.linspace(0, np.pi, SYLLABLE_SAMPLES // 2 + 1)
    spectra = 10 ** (ripples @ np.cos(np.outer(np.arange(1, RIPPLES + 1), frequencies)) / 20)
    phases = seeded(session, "phases").uniform(0, 2 * np.pi, spectra.shape)
    syllables = np.fft.irfft(spectra * np.exp(1j * phases))
    syllables /= syllables.std(axis=1, keepdims=True)
    levels = 1000 * 10 ** (2 * normal(VOWELS, person, "levels")[spoken] / 20)
    envelope = np.sin(np.linspace(0, np.pi, SYLLABLE_SAMPLES)) ** 0.25
    speech = np.pad((levels[:, None] * syllables * envelope).ravel(), 2 * SYLLABLE_SAMPLES)
    return np.round(speech + 10 * normal(len(speech), recording.name, "noise")).astype(np.int16)


def embedding(recording):
    voice = normal(DIMENSION, recording.person[0]) + normal(DIMENSION, recording.person)
    return voice + 0.5 * normal(DIMENSION, recording.source) + 0.6 * normal(DIMENSION, recording.name)


def write_audio(folder, recordings):
    """Returns each recording's location, relative to the folder."""
    (folder / "audio").mkdir(parents=True)
    locations = {each: f"audio/{each.name}.wav" for each in recordings}
    for recording, location in locations.items():
        soundfile.write(folder / location, waveform(recording), RATE, subtype="PCM_16")
        os.utime(folder / location, (MODIFIED, MODIFIED))
    return locations


def write_embeddings(folder, recordings):
    """The same for one binary Kaldi archive of vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    locations = {}
    with (folder / "embeddings.ark").open("wb") as ark:
        for recording in recordings:
            ark.write(f"{recording.name} ".encode())
            locations[recording] = f"embeddings.ark:{ark.tell()}"
            ark.write(b"\0BFV \4" + struct.pack(f"<i{DIMENSION}f", DIMENSION, *embedding(recording)))
    os.utime(folder / "embeddings.ark", (MODIFIED, MODIFIED))
    return locations


KINDS = {
    "audio": ("wav.scp", write_audio),  # a training speaker's last session is on a microphone
    "stereo": ("wav.scp", write_audio),  # each training session is on both a telephone and a microphone
    "embeddings": ("embeddings.scp", write_embeddings),  # laid out as `audio` is
}


def lay_out(stereo):
    """The (utterance, speaker, recording) rows of each part, and the rows of every other file.

    Each of the two calibration sets is trusted from 5 speakers of a gender and 30 target trials.
    """
    training, files = [call for person in people("t", 10) for call in calls(person, 4)], {}
    if stereo:
        twins = on_microphone(training)
        files["train/stereo"] = [(twin.name, call.name) for twin, call in zip(twins, training, strict=True)]
        training += twins
    else:
        training[3::4] = on_microphone(training[3::4])
    parts = {"train": [(each.name, each.person, each) for each in training]}

    parts["enroll"], models, tests = [], defaultdict(list), defaultdict(list)
    for person in people("e", 4):
        first, second, *later = calls(person, 4)
        for style, enrolment in {"1conv4w": [first], "2conv4w": [first, second]}.items():
            models[style].append((f"{person}-{style}", person))
            parts["enroll"] += [(f"{each.name}-{style}", f"{person}-{style}", each) for each in enrolment]
        tests["1conv4w"] += later
        tests["10sec4w"] += [replace(each, syllables=SHORT) for each in later]
        tests["1convmic"] += on_microphone(later)
    parts["test"] = [(each.name, each.name, each) for group in tests.values() for each in group]
    for condition in CONDITIONS:
        enrolled, tested = condition.split("-")
        files[f"trials/{condition}"] = [
            (model, test.name, "target" if test.person == person else "nontarget")
            for model, person in models[enrolled]
            for test in tests[tested]
            if test.person[0] == person[0]
        ]
    return parts, files


def make_corpus(kind, folder):
    """Write a lists folder of one of the KINDS, and return it."""
    parts, files = lay_out(stereo=kind == "stereo")
    scp, write_data = KINDS[kind]
    locations = write_data(folder, dict.fromkeys(recording for rows in parts.values() for *_, recording in rows))
    for part, rows in parts.items():
        files[f"{part}/{scp}"] = [(key, locations[each]) for key, _, each in rows]
        files[f"{part}/utt2spk"] = [(key, speaker) for key, speaker, _ in rows]
        files[f"{part}/utt2source"] = [(key, each.source) for key, _, each in rows]
        files[f"{part}/utt2session"] = [(key, each.session) for key, _, each in rows]
        files[f"{part}/spk2gender"] = {speaker: each.person[0] for _, speaker, each in rows}.items()
    files["description"] = [(f"a tiny SYNTHETIC corpus ({kind})",)]
    for name, rows in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("".join(" ".join(row) + "\n" for row in rows), encoding="utf-8")
    return folder


if __name__ == "__main__":
    make_corpus(sys.argv[1], Path(sys.argv[2]))
