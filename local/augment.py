#!/usr/bin/env python3
"""Copy a lists folder, adding altered copies of the training audio.

A copy at another speed counts as a new speaker, and one through a simulated channel as the same speaker. Cohorts
and calibration trials keep to the original audio, and a held-out speaker's copies are held out too.
Each copy keeps the sample rate of its original.
"""

import use_venv

from dataclasses import replace
from functools import partial

import soxr

from simulated import gather_audio, seeded
from srekit.data.datadir import AUGMENTED, Utterance, person_of
from srekit.data.folder import Lists, write_lists
from srekit.data.validate import DEFAULT_RATE, read_valid_lists
from srekit.errors import SrekitError
from srekit.frontend.channels import MICROPHONES, TELEPHONE, simulate
from srekit.io.audio import cut_span, read_unresampled, write_audio
from srekit.io.checksum import file_digest
from srekit.io.trials import Trials, write_trials
from srekit.io.versions import InputVersions
from srekit.runner.build import Build
from srekit.runner.step import Step, job_parser, run_step
from srekit.runner.worker import Job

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


def augment(lists: Lists, trials: dict[str, Trials], speeds: list[float], build: Build) -> None:
    train = {key: replace(each, corpus=each.corpus or "original") for key, each in lists.parts["train"].items()}
    roles = dict(lists.roles)
    items, copies = [], {}
    for number, each in enumerate(lists.role("subspace")):
        files = [(f"{number}-{speed}.flac", speed) for speed in speeds]
        items.append((each.audio, each.side, each.span, files))
        copies[each.id] = [copy_of(each, speed, file) for file, speed in files]
    for role in roles.keys() & {"ubm", "subspace", "backend"}:
        roles[role] = roles[role] + [copy.id for key in roles[role] for copy in copies.get(key, ())]
    train |= {copy.id: copy for group in copies.values() for copy in group}
    gather_audio(build, build.run("alter", alter, items))
    how = " and ".join(dict.fromkeys("SIMULATED channels" if speed == 1 else "other speeds" for speed in speeds))
    described = "; ".join(filter(None, [lists.description, f"training audio augmented with {how}"]))
    write_lists(build.folder, replace(lists, parts=lists.parts | {"train": train}, roles=roles, description=described))
    for name, each_list in trials.items():
        write_trials(build.folder / name, each_list)


def main() -> None:
    parser = job_parser(__doc__, lists="a lists folder", augmented="the output folder")
    parser.add_argument("--speed", action="store_true", help="add copies at 0.9 and 1.1 times the speed")
    parser.add_argument("--channel", action="store_true", help="add a copy through a simulated telephone or room")
    step = Step(parser)
    speeds = list(SPEEDS) if step.args.speed else []
    if step.args.channel:
        speeds.append(1)
    if not speeds:
        parser.error("give --speed, --channel or both")
    lists, trials = read_valid_lists(step.args.lists)
    if lists.embedded:
        raise SrekitError(f"{step.args.lists}: has embeddings in place of audio; give lists with wav.scp only")
    files = {name: file_digest(path) for name, path in (lists.trial_files() | lists.ctms).items()}
    inputs = InputVersions()
    audio = inputs.of(each.audio for data in lists.parts.values() for each in data.values())
    step.reads += inputs.files()
    step.make("corpus", partial(augment, lists, trials, speeds), data=[speeds, lists, files, audio])


if __name__ == "__main__":
    run_step(main)
