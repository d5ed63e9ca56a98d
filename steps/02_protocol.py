#!/usr/bin/env python3
"""Lay out the models and trials of the evaluation, or of a calibration set: those with speech on both sides.

Where the lists give no calibration trials for a condition, they are derived from held-out training speakers.
PROTOCOL gets `models`, their spk2gender, and trials/; the conditions of microphone.conditions go to trials-mic/.
The files enroll, test, test-mic and excerpts list the utterances that are needed.
"""

import use_venv

from dataclasses import replace
from itertools import chain
from pathlib import Path

from srekit import inputs
from srekit.config import Config
from srekit.data.calibration import CALIBRATION_SETS, write_models
from srekit.data.datadir import by_speaker
from srekit.data.derived_trials import split_excerpt
from srekit.data.folder import PARTS, POOLED, Lists, read_lists
from srekit.data.protocol import TRIALS, CalibrationProtocol, Protocol, evaluation_protocol
from srekit.data.splits import MICROPHONE, TELEPHONE, Splits, TrialSet
from srekit.inputs import FRAME_COUNTS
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
    return {key: int(count) for key, count in read_pairs(features / part / FRAME_COUNTS).items() if count != "0"}


def write_protocol(folder: Path, lists: Lists, protocol: Protocol, trials: dict[str, Trials]) -> None:
    enroll, test = (lists.parts["train" if protocol.calibration else part] for part in ("enroll", "test"))
    (folder / PROTOCOL).write_bytes(protocols.dump_json(protocol))
    write_models(folder / "models", protocol.models)
    model_genders = {
        model: (enroll.get(keys[0]) or enroll[split_excerpt(keys[0])[0]]).gender
        for model, keys in protocol.models.items()
    }
    test_genders = {
        key: (test.get(key) or test[split_excerpt(key)[0]]).gender or protocol.gender for key in protocol.tests
    }
    write_pairs(folder / "spk2gender", (pair for pair in model_genders.items() if pair[1]))
    write_pairs(folder / "utt2gender", (pair for pair in test_genders.items() if pair[1] != POOLED))
    for name in TRIALS.values():
        write_lines(folder / name / ".keep", [])
    for condition, channel in protocol.channels.items():
        write_trials(folder / TRIALS[channel] / condition, trials[condition])
    enrolled = set(chain(*protocol.models.values()))
    on_microphones = (trials[name].tests for name, channel in protocol.channels.items() if channel == MICROPHONE)
    needed = {"enroll": enrolled, "test": set(protocol.tests), "test-mic": set(chain(*on_microphones))}
    needed["excerpts"] = (enrolled - enroll.keys()) | (protocol.tests.keys() - test.keys())
    for name, keys in needed.items():
        write_lines(folder / name, sorted(keys))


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
    conditions = {name: read_once(read_trials, path) for name, path in listed.conditions.items()}
    protocol, trials = evaluation_protocol(listed, gender, conditions, frames)
    channels = {name: MICROPHONE if name in config.microphone.conditions else TELEPHONE for name in trials}

    if calibration:
        voices = protocol.voices
        frames["test"] = {
            key: count // voices.get(key, 1) for key, count in frames["test"].items()
        }  # each is scored alone
        splits = Splits(listed)
        trial_set = TrialSet(gender, calibration)
        maker = CalibrationProtocol(splits, trial_set, frames, config.seed, config.calibration_trials)
        missing = splits.missing_speakers(trial_set)
        # Conditions with several voices in a test draw last, so that adding one changes no other's trials.
        for name in sorted(channels, key=lambda name: not voices.keys().isdisjoint(trials[name].tests)):
            if not missing and channels[name] in splits.channels(TrialSet(gender)):
                maker.add(name, protocol, trials[name], channels[name] == MICROPHONE)
        protocol, trials = maker.finish()
        protocol.missing = missing
        channels = {name: channels[name] for name in trials if channels[name] in splits.channels(trial_set)}
        origin = "derived from train/" if splits.is_derived(calibration) else "named by the lists"
        counts = ", ".join(f"{len(own):,} for {name}" for name, own in trials.items())
        build.say(f"holds out {len(by_speaker(maker.held_out))} speakers, {origin}; trials: {counts or 'none'}")
    write_protocol(build.folder, listed, replace(protocol, channels=channels), trials)


STEP = Step(
    __doc__,
    lay_out,
    Input("lists", inputs.LISTS, "from 00_lists.py"),
    Input(
        "--features",
        inputs.files(*(f"{part}/{FRAME_COUNTS}" for part in PARTS)),
        "holds train, enroll and test, from 01_features.py",
    ),
    Option("--gender", "of the models (default: both)", choices=["m", "f", POOLED], default=POOLED),
    Option("--calibration", "default: the evaluation", choices=CALIBRATION_SETS),
    Input("--genders", inputs.FILE, "a spk2gender for the models that have none", metavar="FILE"),
    output="protocol",
)

if __name__ == "__main__":
    STEP.main()
