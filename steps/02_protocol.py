#!/usr/bin/env python3
"""Lay out the models and trials of the evaluation, or of a calibration set: those with speech on both sides.

Where the lists give no calibration trials for a condition, they are derived from held-out training speakers.
PROTOCOL gets `models`, their spk2gender, and trials/; the conditions of microphone.conditions go to trials-mic/.
The files enroll, test, test-mic and excerpts list the utterances that are needed.
"""

import use_venv

import random
from dataclasses import replace
from itertools import chain
from pathlib import Path

from srekit import inputs
from srekit.config import Config
from srekit.data.datadir import by_speaker
from srekit.data.derived_trials import TrialDeriver
from srekit.data.folder import CALIBRATION_SETS, PARTS, POOLED, Lists, read_lists, write_models
from srekit.data.protocol import TRIALS, Protocol, calibration_protocol, evaluation_protocol, whole_utterance
from srekit.data.splits import MICROPHONE, Splits, Subset
from srekit.io.text import read_pairs, write_lines, write_pairs
from srekit.io.trials import Trials, read_trials, write_trials
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.scored_trials import PROTOCOL, protocols
from srekit.step import Input, Option, Step


def speech_frames(lists: Lists, part: str, features: Path | None) -> dict[str, int]:
    """The lengths of outside embeddings are not known, so all count as equal."""
    if not (features and lists.parts[part]):
        return dict.fromkeys(lists.parts[part], 1)
    counts = read_pairs(features / part / inputs.FRAME_COUNTS)
    return {key: int(count) for key, count in counts.items() if count != "0"}


def write_protocol(folder: Path, lists: Lists, protocol: Protocol, trials: dict[str, Trials]) -> None:
    enroll, test = (lists.parts["train" if protocol.calibration else part] for part in ("enroll", "test"))
    (folder / PROTOCOL).write_bytes(protocols.dump_json(protocol))
    write_models(folder / "models", protocol.models)
    genders: dict[str, dict[str, str | None]] = {
        "spk2gender": {model: whole_utterance(enroll, keys[0]).gender for model, keys in protocol.models.items()},
        "utt2gender": {key: whole_utterance(test, key).gender or protocol.gender for key in protocol.tests},
    }
    for name, table in genders.items():
        write_pairs(folder / name, (pair for pair in table.items() if pair[1] not in (None, POOLED)))
    for name in TRIALS.values():
        write_lines(folder / name / ".keep", [])
    for condition, channel in protocol.channels.items():
        write_trials(folder / TRIALS[channel] / condition, trials[condition])
    enrolled = set(chain(*protocol.models.values()))
    on_microphones = (trials[name].tests for name, channel in protocol.channels.items() if channel == MICROPHONE)
    write_lines(folder / "enroll", sorted(enrolled))
    write_lines(folder / "test", sorted(protocol.tests))
    write_lines(folder / "test-mic", sorted(set(chain(*on_microphones))))
    write_lines(folder / "excerpts", sorted((enrolled - enroll.keys()) | (protocol.tests.keys() - test.keys())))


def lay_out(
    build: Build,
    config: Config,
    lists: Path,
    features: Path | None,
    gender: str,
    calibration: str | None,
    genders: Path | None,
) -> None:
    listed = read_once(read_lists, lists)
    if genders:
        judged = read_pairs(genders)
        enroll = {
            key: replace(entry, gender=entry.gender or judged.get(entry.speaker))
            for key, entry in listed.parts["enroll"].items()
        }
        listed = replace(listed, parts=listed.parts | {"enroll": enroll})
    frames = {part: speech_frames(listed, part, features) for part in PARTS}
    trials = {name: read_once(read_trials, path) for name, path in listed.conditions.items()}
    protocol, trials = evaluation_protocol(listed, gender, trials, frames, config.microphone.conditions)
    if calibration:
        splits = Splits(listed)
        deriver = TrialDeriver(frames["train"], random.Random(config.seed), config.calibration_trials)
        protocol, trials = calibration_protocol(splits, calibration, protocol, trials, frames, deriver)
        speakers = by_speaker(splits.held_out(Subset(gender, calibration)))
        origin = "derived from train/" if splits.is_derived(calibration) else "named by the lists"
        counts = ", ".join(f"{len(own):,} for {name}" for name, own in trials.items())
        build.say(f"holds out {len(speakers)} speakers, {origin}; trials: {counts or 'none'}")
    write_protocol(build.folder, listed, protocol, trials)


STEP = Step(
    __doc__,
    lay_out,
    Input("lists", inputs.LISTS, "from 00_lists.py"),
    Input(
        "--features",
        inputs.files(*(f"{part}/{inputs.FRAME_COUNTS}" for part in PARTS)),
        "holds train, enroll and test, from 01_features.py",
    ),
    Option("--gender", "of the models (default: both)", choices=["m", "f", POOLED], default=POOLED),
    Option("--calibration", "default: the evaluation", choices=CALIBRATION_SETS),
    Input("--genders", inputs.FILE, "a spk2gender for the models that have none", metavar="FILE"),
    output="protocol",
)

if __name__ == "__main__":
    STEP.main()
