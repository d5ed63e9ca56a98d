#!/usr/bin/env python3
"""Generate a demo lists folder: synthetic voices of both genders, through simulated telephones and microphones."""

import use_venv

from typing import Any

import numpy as np

from simulated import Speaker, Take, lay_out_sre06, lay_out_sre10, make_corpus, seeded
from srekit.arrays import Floats
from srekit.config import Config
from srekit.frontend.channels import TELEPHONE
from srekit.io.text import write_lines
from srekit.run.build import Build
from srekit.run.convention import positive
from srekit.step import Option, Step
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


def load_take(origin: Any) -> Floats:
    return speak(*draw_session(origin))[0]


def invent_speakers(role: str, count: int, takes: int, seed: int) -> list[Speaker]:
    """Each take is in a session of its own."""
    speakers: list[Speaker] = []
    for number in range(count):
        gender = "mf"[number % 2]
        name = f"synthetic-{role}-{gender}{number:03}"
        ids = [f"{name}-{take:02}" for take in range(takes)]
        speakers.append([Take(each, name, gender, each, [seed, name, gender, each]) for each in ids])
    return speakers


def make_demo(
    build: Build,
    config: Config,
    recipe: str,
    train_speakers: int | None,
    eval_speakers: int | None,
    train_takes: int | None,
    seed: int,
) -> None:
    """For sre06, telephone recordings get ctm lines. Microphone recordings are left to the detector."""
    sizes = SIZES[recipe]
    training = invent_speakers("train", train_speakers or sizes["train"][0], train_takes or sizes["train"][1], seed)
    evaluation = invent_speakers("eval", eval_speakers or sizes["eval"][0], sizes["eval"][1], seed)
    timed = recipe == "sre06"
    layout = lay_out_sre06(training, evaluation, SHORT_SECONDS) if timed else lay_out_sre10(training, evaluation)
    make_corpus(build, layout, DESCRIPTION, load_take, seed)
    if not timed:
        return
    for part, data in layout.parts.items():
        calls = {each.recording for each in data.values() if each.source == TELEPHONE and not each.speakers}
        takes = {call: layout.renders[call.removesuffix(f"-{TELEPHONE}")]["origin"] for call in sorted(calls)}
        lines = [
            f"{recording} A {start:.2f} {end - start:.2f} babble"
            for recording, origin in takes.items()
            for start, end in write_script(*draw_session(origin))[1]
        ]
        write_lines(build.folder / part / "ctm", lines)


STEP = Step(
    __doc__,
    make_demo,
    Option("--recipe", "whose conditions to lay out", choices=list(SIZES), required=True),
    Option("--train-speakers", "default: the recipe's usual number", type=positive),
    Option("--eval-speakers", "default: the recipe's usual number", type=positive),
    Option("--train-takes", "of each training speaker; likewise", type=positive),
    Option("--seed", "default: 0", type=int, default=0),
    output="lists",
    has_settings=False,
)

if __name__ == "__main__":
    STEP.main()
