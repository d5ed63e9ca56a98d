"""The pairs of recordings in version2/scores.json, and how they are scored, through `Verifier` and `Speaker` alone.

make_version2.sh runs this under the release: `users FOLDER` writes the speakers that a model is adapted to, and
`record HOME` saves HOME/speakers/ and prints the scores. test_version2.py asks the same questions of today's code.
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile
from tiny_corpus import RATE, SHORT, Recording, calls, embedding, normal, people, waveform

from srekit.errors import SrekitError
from srekit.verify import Speaker, Verifier

FEMALE, MALE = calls("fe0", 4), calls("me1", 4)
PAIRS = {  # the enrolment, its gender if that is given, and the test
    "target": (FEMALE[:1], None, FEMALE[2]),
    "nontarget-short": (MALE[:2], "m", Recording("me2", "me2-3", syllables=SHORT)),
    "target-microphone": (MALE[:1], "m", Recording("me1", "me1-2", "mic1")),
    "unfamiliar": (FEMALE[:1], "f", "hiss"),
    "silence": (FEMALE[:1], "f", "silence"),
}

# Each source is a path under HOME, a system and a condition. `-` leaves one to its default.
WORK_FOLDERS = [
    *[f"sre10 {system} -" for system in ["-", "wccn-gmix-oracle", "sn-wccn-gmix", "wccn-gd"]],
    *[f"sre10-embeddings {system} -" for system in ["gsn-wccn-gi", "sn-wccn-gd", "plain-cosine"]],
    *[f"sre06 {system} -" for system in ["crim1", "crim2", "crim3", "crim3-adapt"]],
    "sre06 crim1 1conv4w-1convmic",
    *["fusion - -", "fusion - 2conv4w-10sec4w", "fusion jfa-linear -", "fusion ivector -"],
    *[f"pretrained {system} -" for system in ["-", "plain-cosine", "gsn-wccn-cosine", "plda"]],
]
MODELS = [
    *[f"models/{name}.npz - -" for name in ["fusion", "crim1", "crim3", "gmix", "gd", "embeddings", "pretrained"]],
    *["models/adapted.npz - -", "models/fusion.npz - 2conv4w-10sec4w", "models/crim1.npz - 1conv4w-1convmic"],
]
SPEAKERS = {  # a file under HOME/speakers/, and the source that enrolled it on FEMALE[:2]
    "fusion.npz": "models/fusion.npz - -",
    "crim1.npz": "models/crim1.npz - -",
    "gmix.npz": "models/gmix.npz - -",
    "pretrained.npz": "models/pretrained.npz - -",
    "adapted.npz": "models/adapted.npz - -",
    "fusion-work.npz": "fusion - -",
}


def open_source(home, source):
    path, *choices = source.split()
    return Verifier(home / path, *(None if choice == "-" else choice for choice in choices))


def audio(recording):
    if recording == "silence":
        return np.zeros(RATE, np.int16), RATE
    if recording == "hiss":  # syllables with no low frequencies
        hiss = np.diff(normal(RATE * 3, "hiss"), 4)
        return (hiss * (2 + 500 * np.sin(np.arange(len(hiss)) / 700) ** 4)).astype(np.int16), RATE
    return waveform(recording), RATE


def answer(verifier, speaker, test, raw):
    """A score with what it says of itself, or the name of the refusal."""
    try:
        score = verifier.score(speaker, test, raw=raw)
    except SrekitError as refusal:
        return {"refusal": type(refusal).__name__}
    facts = {"is_calibrated": bool(score.is_calibrated), "at_bound": bool(score.at_bound), "gender": score.gender}
    return {"score": round(float(score), 5), **facts}


def both_answers(verifier, name, speaker, test):
    return {name: answer(verifier, speaker, test, raw=False), f"{name} raw": answer(verifier, speaker, test, raw=True)}


def pair_answers(home, source):
    try:
        verifier = open_source(home, source)
    except SrekitError as refusal:
        return {"opening": {"refusal": type(refusal).__name__}}
    on_vectors = "embeddings" in source
    given = embedding if on_vectors else audio
    answers = {}
    for name, (enrolment, gender, test) in PAIRS.items():
        if on_vectors and not isinstance(test, Recording):
            continue
        if "oracle" in source or on_vectors:
            gender = enrolment[0].person[0]
        speaker = verifier.enrol(list(map(given, enrolment)), gender)
        answers |= both_answers(verifier, name, speaker, given(test))
    return answers


def speaker_answers(home, file):
    verifier = open_source(home, SPEAKERS[file])
    speaker = Speaker.load(home / "speakers" / file)
    answers = both_answers(verifier, "target", speaker, audio(FEMALE[2]))
    return answers | both_answers(verifier, "nontarget", speaker, audio(calls("fe1", 4)[2]))


def write_users(folder):
    for person in people("u", 5):
        for call in calls(person, 3):
            (folder / person / call.session).mkdir(parents=True)
            soundfile.write(folder / person / call.session / "call.wav", waveform(call), RATE, subtype="PCM_16")


def record(home):
    (home / "speakers").mkdir()
    for file, source in SPEAKERS.items():
        open_source(home, source).enrol(list(map(audio, FEMALE[:2]))).save(home / "speakers" / file)
    answers = {source: pair_answers(home, source) for source in WORK_FOLDERS + MODELS}
    answers |= {f"speakers/{file}": speaker_answers(home, file) for file in SPEAKERS}
    print("{\n" + ",\n".join(f"{json.dumps(source)}: {json.dumps(found)}" for source, found in answers.items()) + "\n}")


if __name__ == "__main__":
    {"users": write_users, "record": record}[sys.argv[1]](Path(sys.argv[2]))
