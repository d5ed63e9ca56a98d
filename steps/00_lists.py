#!/usr/bin/env python3
"""Check a lists folder, and write a clean copy of it."""

import use_venv

import random
from dataclasses import replace
from pathlib import Path

from srekit import inputs
from srekit.config import RATE, Config
from srekit.data.band import why_narrow
from srekit.data.datadir import WHOLE, Utterance
from srekit.data.folder import read_lists, write_lists
from srekit.data.validate import Headers, validate
from srekit.errors import Problems, SrekitError
from srekit.io.audio import read_duration
from srekit.io.text import write_pairs
from srekit.run.build import Build
from srekit.run.checksums import digest
from srekit.step import Input, Option, Step
from srekit.work import AUDIO_CHECKSUMS

SAMPLED_UTTERANCES = 50


def count_hours(utterances: list[Utterance], rate: int) -> float:
    """Estimate them from a fixed sample, since a command must be run to be measured."""
    sample = random.Random(0).sample(utterances, min(SAMPLED_UTTERANCES, len(utterances)))
    seconds = 0.0
    for utterance in sample:
        start, end = utterance.span or WHOLE
        try:
            seconds += (read_duration(utterance.audio, rate, utterance.side) if end < 0 else end) - start
        except SrekitError as error:
            raise SrekitError(f"recording {utterance.recording}: {error}") from None
    return len(sample) and len(utterances) * (seconds / len(sample)) / 3600


def check_lists(build: Build, config: Config, corpus: Path, no_train: bool, find_band: bool) -> None:
    rate = config.features.sample_rate
    problems = Problems()
    lists = read_lists(corpus, problems)
    lists = replace(
        lists.without_training() if no_train else lists, description=lists.description or f"the lists in {corpus.name}"
    )
    headers = Headers()
    trials = validate(corpus, lists, rate, problems, headers)
    problems.check()

    write_lists(build.folder, lists, trials)
    for part in ("enroll", "test"):  # these outlast the audio, and tell whether two runs had the same
        checksums = inputs.audio_checksums(build.checksums, lists.parts[part])
        write_pairs(build.folder / part / AUDIO_CHECKSUMS, ((key, digest(text)) for key, text in checksums.items()))
    if not lists.embedded:
        build.facts["narrow_band"] = why_narrow(lists, headers) if find_band else None
        build.facts["hours"] = count_hours(lists.role("ubm"), rate)


STEP = Step(
    __doc__,
    check_lists,
    Input("corpus", inputs.corpus, "a lists folder"),
    Option("--no-train", "leave out train/", action="store_true"),
    Option("--find-band", f"find out whether the audio is wide-band, for {RATE}: auto", action="store_true"),
    output="lists",
)

if __name__ == "__main__":
    STEP.main()
