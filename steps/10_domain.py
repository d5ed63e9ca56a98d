#!/usr/bin/env python3
"""List the evaluation's recordings that are unlike a model's calibration audio, in OUT/unfamiliar/CONDITION.

Their scores stay as they are, but the model gives no likelihood ratio for such audio.
"""

import use_venv

from pathlib import Path
from typing import Any

import numpy as np

from srekit import inputs
from srekit.config import Config
from srekit.errors import NotRun
from srekit.io.text import write_lines
from srekit.model import Model
from srekit.run.build import Build
from srekit.scored_trials import PROTOCOLS, SCORES, read_scored_sets
from srekit.step import Input, Step


def check_domain(build: Build, config: Config, model: Path, protocol: Any, scores: Any) -> None:
    trained = Model.of_folder(model)
    sets = read_scored_sets(protocol, scores)
    for condition in sorted({name for scored in sets for name in scored.protocol.channels} - trained.not_run.keys()):
        tried = [scored for scored in sets if condition in scored.protocol.channels]
        try:
            sides = [scored.sides(trained.members, condition) for scored in tried]
        except NotRun:
            continue
        name, reason = trained.match(condition, tried[0].protocol.sources[condition][0])
        if reason:
            continue
        enrolling, testing = trained.conditions[name].domains
        findings: dict[str, Any] = {}  # `model`, `enroll` or `test` and a name → its warnings
        build.facts[condition] = 0  # trials with a side that is out of domain
        for scored, (enrolments, tests) in zip(tried, sides, strict=True):
            trials = scored.trials(condition)
            refused = []
            for speaker, recordings in zip(trials.models, enrolments, strict=True):
                found = {f"enroll\t{quality['id']}": enrolling.of_recording(quality) for quality in recordings}
                found[f"model\t{speaker}"] = enrolling.of_side(recordings)
                findings |= found
                refused.append(any(found.values()))
            for key, own in zip(trials.tests, tests, strict=True):
                is_call = key in scored.protocol.voices  # whose measures are not its voices'
                findings[f"test\t{key}"] = warnings = (
                    [] if is_call else testing.of_recording(*own) + testing.of_side(own)
                )
                refused.append(bool(warnings))
            either = np.take(refused, [trials.model_index, trials.test_index + len(enrolments)]).any(axis=0)
            build.facts[condition] += int(either.sum())
        lines = (f"{key}\t{'; '.join(warnings)}" for key, warnings in sorted(findings.items()) if warnings)
        write_lines(build.folder / "unfamiliar" / condition, lines)


STEP = Step(
    __doc__,
    check_domain,
    Input("model", inputs.FILE, "from 10_model.py or 00_unpack.py"),
    PROTOCOLS,
    SCORES,
    output="out",
)

if __name__ == "__main__":
    STEP.main()
