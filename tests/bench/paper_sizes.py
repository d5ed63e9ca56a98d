"""Both recipes with conf/paper.yaml, on 200 hours of five-minute recordings: SYNTHETIC voices, SIMULATED channels.

The corpus measures cost alone. To be cheap, a recording is cut together at random from 20 s of its own session's
speech, so its error rates mean nothing. No two sessions share any audio, and the recipes check that as usual.
"""

import shutil
import threading
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from harness import ROOT, Result, run_measured

import simulated
from make_demo import draw_session, invent_speakers
from srekit.frontend.channels import simulate
from voices import RATE, speak

DESCRIPTION = "SYNTHETIC voices through simulated channels, to measure cost; these are not NIST SRE results"
RECORDING_SECONDS = 300  # half of which are the other side's turns
SPEECH_SECONDS = 20
SILENCE_SECONDS = 5
SHORT_SECONDS = 20  # of a recording, for 10 s of speech
TRAINING_SPEAKERS = 1036  # with two takes each; they span 300 speaker factors for each gender and calibration set
MICROPHONE_SHARE = 34
EVALUATION_SPEAKERS = 16
EVALUATION_TAKES = {"sre10": 7, "sre06": 9}
STAGES = {
    1: "lists, features, duplicates",
    2: "protocol, SPLICE",
    3: "UBMs",
    4: "statistics",
    6: "extractors, i-vectors",
    7: "back ends, enrolment",
    9: "scores, adaptation",
    11: "calibration, tables",
}


def record(take, channel, path):
    """Write mu-law, as NIST does. All channels of a take are cut alike, so they are parallel recordings."""
    voice, _, rng = draw_session(take["origin"])
    speech = speak(voice, SPEECH_SECONDS, rng)[0]
    clean = np.pad(speech, (0, SILENCE_SECONDS * RATE))
    heard = simulate(clean, RATE, channel, simulated.seeded(take["id"], channel)).astype(np.int16)
    turn_sources = heard[: len(speech)], heard[len(speech) + RATE :]  # the reverberation has ended a second later
    turns = []
    for number, length in enumerate(rng.integers(RATE, 3 * RATE, RECORDING_SECONDS)):
        source = turn_sources[number % 2]
        start = rng.integers(len(source) - length)
        turns.append(source[start : start + length])
    partial = path.with_suffix(".partial")
    soundfile.write(partial, np.concatenate(turns)[: RECORDING_SECONDS * RATE], RATE, "ULAW", format="WAV")
    partial.rename(path)


def make_corpus(bench, recipe):
    """Return the lists and their hours. The recipes and sizes share one folder of audio."""
    training = invent_speakers("train", round(TRAINING_SPEAKERS * bench.share), 2, seed=0)
    training.sort(key=lambda takes: takes[0].gender)  # so that each gender meets every microphone
    evaluation_speakers = max(4, round(EVALUATION_SPEAKERS * bench.share))
    evaluation = invent_speakers("eval", evaluation_speakers, EVALUATION_TAKES[recipe], seed=0)
    with patch.object(simulated, "MICROPHONE_SHARE", max(3, round(MICROPHONE_SHARE * bench.share))):
        if recipe == "sre10":
            layout = simulated.lay_out_sre10(training, evaluation)
        else:
            layout = simulated.lay_out_sre06(training, evaluation, SHORT_SECONDS)
    layout.trials.pop("1conv4w-1conv2w", None)  # which is beyond the paper
    audio = bench.scratch("paper-audio")
    for part, data in layout.parts.items():
        layout.parts[part] = {
            key: replace(utterance, audio=str(audio / f"{utterance.recording}.wav"))
            for key, utterance in data.items()
            if not utterance.speakers
        }
    recordings = [(take, channel) for take in layout.renders.values() for channel in take["channels"]]
    recordings = [(take, channel) for take, channel in recordings if channel != simulated.SUMMED]
    for take, channel in recordings:
        if not (path := audio / f"{take['id']}-{channel}.wav").exists():
            record(take, channel, path)
    lists = bench.folder / f"paper-{recipe}-lists"
    shutil.rmtree(lists, ignore_errors=True)
    layout.write(lists, DESCRIPTION)
    return lists, len(recordings) * RECORDING_SECONDS / 3600


def gigabytes(folder):
    total = 0
    for path in Path(folder).rglob("*"):
        try:
            total += path.lstat().st_size
        except FileNotFoundError:  # the run has just deleted it
            continue
    return total / 1e9


def watch_disk(work, sizes, stop):
    while not stop.wait(2):
        try:
            sizes.append(gigabytes(work))
        except FileNotFoundError:
            continue


def stage_by_stage(bench, recipe, systems):
    """Each run goes one row further, with one job. A row includes the check that those before it are up to date."""
    lists, hours = make_corpus(bench, recipe)
    work = bench.folder / f"paper-{recipe}"
    shutil.rmtree(work, ignore_errors=True)
    command = [ROOT / "egs" / recipe / "run.sh", "--corpus", lists, "--work", work, "--conf", "paper", "--nj", 1]
    for stage, name in STAGES.items():
        sizes, stop = [], threading.Event()
        watcher = threading.Thread(target=watch_disk, args=(work, sizes, stop), daemon=True)
        watcher.start()
        usage = run_measured(*command, "--systems", systems, "--stop-stage", stage)
        stop.set()
        watcher.join()
        kept = gigabytes(work)
        remark = f"largest process {usage.megabytes} MB; disk {kept:.2f} GB, at the peak {max([kept, *sizes]):.2f}"
        yield Result(f"{recipe}, {hours:.0f} hours, CPU time of {name}", usage.cpu_seconds, remark=remark)


def sre10(bench):
    return stage_by_stage(bench, "sre10", "wccn-gi,sn-wccn-gi,gn-wccn-gi,gsn-wccn-gi,wccn-gmix,sn-wccn-gmix")


def sre06(bench):
    return stage_by_stage(bench, "sre06", "crim1")
