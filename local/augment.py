#!/usr/bin/env python3
"""Copy a lists folder, adding altered copies of the training audio.

A copy at another speed counts as a new speaker, and one through a simulated channel as the same speaker. Cohorts
and calibration trials keep to the original audio, and a held-out speaker's copies are held out too.
Each copy keeps the sample rate of its original.
"""

import use_venv

from dataclasses import replace
from pathlib import Path

import soxr

from simulated import gather_audio, seeded
from srekit import inputs
from srekit.config import Config
from srekit.data.datadir import AUGMENTED, Utterance, person_of
from srekit.data.folder import write_lists
from srekit.data.validate import DEFAULT_RATE, read_valid_lists
from srekit.errors import SrekitError
from srekit.frontend.channels import MICROPHONES, TELEPHONE, simulate
from srekit.io.audio import cut_span, read_unresampled, write_audio
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import Input, Option, Step

SPEEDS = (0.9, 1.1)
CHANNELS = (TELEPHONE, *MICROPHONES)


def alter(job: Job) -> None:
    """Each item is an utterance's audio, side and span, and the file and speed of each copy. Speed 1 is a channel."""
    for audio, side, span, copies in job:
        samples, rate = read_unresampled(audio, side)
        rate = rate or DEFAULT_RATE  # of a file without samples
        samples = cut_span(samples, rate, span)
        for file, speed in copies:
            if speed == 1:
                rng = seeded(file)
                altered = simulate(samples, rate, str(rng.choice(CHANNELS)), rng)
            else:
                altered = soxr.resample(samples, rate * speed, rate)
            write_audio(job.folder / file, altered, rate)


def copy_of(original: Utterance, speed: float, file: str) -> Utterance:
    prefix = "channel-" if speed == 1 else f"speed{speed}-"
    whole = replace(original, corpus=AUGMENTED, span=None, side=None, file=None)
    copy = replace(whole, id=prefix + whole.id, recording=prefix + whole.id, audio=f"audio/{file}")
    return copy if speed == 1 else replace(copy, speaker=prefix + copy.speaker, person=person_of(copy))


def augment(build: Build, config: Config, original: Path, speed: bool, channel: bool) -> None:
    if not (speeds := [*SPEEDS * speed, *[1] * channel]):
        raise SrekitError("give --speed, --channel or both")
    lists, trials = read_valid_lists(original)
    if lists.embedded:
        raise SrekitError(f"{original}: has embeddings in place of audio; give lists with wav.scp only")
    train = {
        key: replace(utterance, corpus=utterance.corpus or "original")
        for key, utterance in lists.parts["train"].items()
    }
    roles = dict(lists.roles)
    items = []
    copies = {}
    for number, utterance in enumerate(lists.role("subspace")):
        files = [(f"{number}-{factor}.flac", factor) for factor in speeds]
        items.append((utterance.audio, utterance.side, utterance.span, files))
        copies[utterance.id] = [copy_of(utterance, factor, file) for file, factor in files]
    for role in roles.keys() & {"ubm", "subspace", "backend"}:
        roles[role] = roles[role] + [copy.id for key in roles[role] for copy in copies.get(key, ())]
    train |= {copy.id: copy for group in copies.values() for copy in group}
    gather_audio(build, build.run("alter", alter, items))
    how = " and ".join(dict.fromkeys("SIMULATED channels" if factor == 1 else "other speeds" for factor in speeds))
    described = "; ".join(filter(None, [lists.description, f"training audio augmented with {how}"]))
    augmented = replace(lists, parts=lists.parts | {"train": train}, roles=roles, description=described)
    write_lists(build.folder, augmented, trials)


STEP = Step(
    __doc__,
    augment,
    Input("original", inputs.corpus, "a lists folder", metavar="lists"),
    Option("--speed", "add copies at 0.9 and 1.1 times the speed", action="store_true"),
    Option("--channel", "add a copy through a simulated telephone or room", action="store_true"),
    output="augmented",
    has_settings=False,
)

if __name__ == "__main__":
    STEP.main()
