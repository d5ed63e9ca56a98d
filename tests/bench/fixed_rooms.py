#!/usr/bin/env python3
"""Does SPLICE help once each microphone stays in one room? Real voices through SIMULATED channels.

    tests/bench/fixed_rooms.py LIBRISPEECH NEW_FOLDER [SEED...]

For each seed, sre06's 1conv4w-1convmic is laid out twice. In one corpus each recording draws its own room, as in
make_librispeech.py. In the other a microphone keeps one impulse response, and every other draw is the same.
"""

import use_venv

import sys
from pathlib import Path
from unittest.mock import patch

from harness import ROOT, call

import librispeech
import make_librispeech
import simulated
from srekit.frontend import channels
from srekit.run.worker import Job

CONDITION = "1conv4w-1convmic"
CRIM3 = "speaker_factors: 0, enrolment: recursive, score_norm: z, cohort_size: 100"
OPTIONS = [
    "--conf=small",
    "--nj=1",
    "--set=backend.calibration=[]",
    "--set=systems.crim1-no-splice={splice: false}",
    f"--set=systems.crim3-no-splice={{{CRIM3}, splice: false}}",
    "--systems=crim1,crim1-no-splice,crim3,crim3-no-splice",
]


def make_corpus(root, folder, seed, fixed):
    training = librispeech.read_speakers(root, ["dev-*", "train-*"], make_librispeech.TRAINING_TAKES)
    evaluation = librispeech.read_speakers(root, ["test-*"], make_librispeech.EVALUATION_TAKES)
    layout = simulated.lay_out_sre06(training, evaluation, make_librispeech.SHORT_SECONDS)
    layout.trials = {CONDITION: layout.trials[CONDITION]}
    models, tests, _ = map(set, zip(*layout.trials[CONDITION], strict=True))
    layout.parts["enroll"] = {key: entry for key, entry in layout.parts["enroll"].items() if entry.speaker in models}
    layout.parts["test"] = {key: entry for key, entry in layout.parts["test"].items() if key in tests}
    needed = {entry.recording for data in layout.parts.values() for entry in data.values()}
    takes = [
        {
            "id": name,
            "origin": take["origin"],
            "channels": [one for one in take["channels"] if f"{name}-{one}" in needed],
        }
        for name, take in layout.renders.items()
    ]
    draw_room = channels._room_impulse_response

    def room(rate, metres, rng):
        own = draw_room(rate, metres, rng)  # drawn in both corpora, so that they have the same noise and level
        return draw_room(rate, metres, simulated.seeded(seed, metres)) if fixed else own

    (folder / "audio").mkdir(parents=True)
    with patch.object(channels, "_room_impulse_response", room):
        simulated.render(Job(takes, folder / "audio", 1, lambda done: None), make_librispeech.load_take, seed)
    layout.write(folder, make_librispeech.DESCRIPTION)


def main(root, folder, *seeds):
    for seed in map(int, seeds or "012"):
        for rooms in ("drawn", "fixed"):
            lists, work = folder / f"{rooms}{seed}", folder / f"{rooms}{seed}-work"
            make_corpus(root, lists, seed, rooms == "fixed")
            shared = ["--share", folder / f"drawn{seed}-work"] if rooms == "fixed" else []
            call(
                ROOT / "egs/sre06/run.sh", "--corpus", lists, "--work", work, "--set", f"seed={seed}", *OPTIONS, *shared
            )
            print(f"seed {seed}, {rooms} rooms")
            for system in ("crim1", "crim3"):
                pair = ["--systems", f"{system},{system}-no-splice", "--baseline", f"{system}-no-splice"]
                print(call(ROOT / "utils/compare.py", work, *pair), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), *sys.argv[3:])
