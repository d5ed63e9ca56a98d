#!/usr/bin/env python3
"""Generate a demo lists folder: synthetic voices of both genders, through simulated telephones and microphones."""

import use_venv

from functools import partial
from typing import Any

import numpy as np

from simulated import Layout, Speaker, Take, lay_out_sre06, lay_out_sre10, make_corpus, render, seeded
from srekit.frontend.channels import TELEPHONE
from srekit.io.text import write_lines
from srekit.pipeline import version1
from srekit.runner.build import Build
from srekit.runner.convention import positive
from srekit.runner.step import Step, job_parser, run_step
from srekit.runner.worker import Job
from voices import Voice, speak, write_script

DESCRIPTION = "SYNTHETIC voices through simulated channels (the demo corpus); these are not NIST SRE results"
TAKE_SECONDS = 8
SHORT_SECONDS = 3  # stands for 10sec4w, as a take does for a conversation side
SIZES = {  # speakers, and takes of each
    "sre06": {"train": (108, 10), "eval": (30, 11)},
    "sre10": {"train": (240, 6), "eval": (60, 4)},
}


def draw_session(origin: Any) -> tuple[Voice, float, np.random.Generator]:
    """The arguments of `speak`, or of `write_script`, for a take."""
    seed, speaker, gender, take = origin
    rng = seeded(seed, speaker, take)
    return Voice.draw(gender, seeded(seed, speaker)).on_another_day(rng), TAKE_SECONDS, rng


def render_voices(job: Job, seed: int) -> None:
    render(job, lambda origin: speak(*draw_session(origin))[0], seed)


def invent_speakers(role: str, count: int, takes: int, seed: int) -> list[Speaker]:
    """Each take is in a session of its own."""
    speakers: list[Speaker] = []
    for number in range(count):
        gender = "mf"[number % 2]
        name = f"synthetic-{role}-{gender}{number:03}"
        ids = [f"{name}-{take:02}" for take in range(takes)]
        speakers.append([Take(each, name, gender, each, [seed, name, gender, each]) for each in ids])
    return speakers


def make_demo(layout: Layout, timed: bool, seed: int, build: Build) -> None:
    """With `timed`, telephone recordings get ctm lines. Microphone recordings are left to the detector."""
    make_corpus(build, layout, DESCRIPTION, render_voices, seed)
    if not timed:
        return
    for part, data in layout.parts.items():
        calls = {each.recording for each in data.values() if each.source == TELEPHONE}
        takes = {call: layout.renders[call.removesuffix(f"-{TELEPHONE}")]["origin"] for call in sorted(calls)}
        lines = [
            f"{recording} A {start:.2f} {end - start:.2f} babble"
            for recording, origin in takes.items()
            for start, end in write_script(*draw_session(origin))[1]
        ]
        write_lines(build.folder / part / "ctm", lines)


def main() -> None:
    parser = job_parser(__doc__, lists="the output folder")
    parser.add_argument("--recipe", choices=list(SIZES), required=True, help="whose conditions to lay out")
    parser.add_argument("--train-speakers", type=positive, help="default: the recipe's usual number")
    parser.add_argument("--eval-speakers", type=positive, help="default: the recipe's usual number")
    parser.add_argument("--train-takes", type=positive, help="of each training speaker; likewise")
    parser.add_argument("--seed", type=int, default=0)
    step = Step(parser)
    args = step.args
    training, evaluation = (
        invent_speakers(
            role, getattr(args, f"{role}_speakers") or count, getattr(args, f"{role}_takes", 0) or takes, args.seed
        )
        for role, (count, takes) in SIZES[args.recipe].items()
    )
    timed = args.recipe == "sre06"
    layout = lay_out_sre06(training, evaluation, SHORT_SECONDS) if timed else lay_out_sre10(training, evaluation)
    key = [args.recipe, training, evaluation]
    version1.carry_over_demo(step.output, key)
    step.make("corpus", partial(make_demo, layout, timed, args.seed), data=key)


if __name__ == "__main__":
    run_step(main)
