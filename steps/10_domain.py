#!/usr/bin/env python3
"""List the evaluation's recordings that are unlike a model's calibration audio, in OUT/unfamiliar/CONDITION.

Their scores stay as they are, but the model gives no likelihood ratio for such audio.
"""

import use_venv

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from srekit import inputs
from srekit.config import Config
from srekit.data.splits import TELEPHONE
from srekit.io.text import write_lines
from srekit.model import Model
from srekit.parts.domain import DomainCheck
from srekit.run.build import Build
from srekit.scored_trials import PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Input, Step

Findings = defaultdict[tuple[str, str], list[str]]  # `model`, `enroll` or `test`, and a name → its warnings


def check(model: Model, name: str, scored: ScoredSet, condition: str, findings: Findings) -> int:
    """Add to the findings, and return how many of the trials have a side that is out of domain."""
    protocol = scored.protocol
    trials = scored.trials(condition)
    channel = protocol.channels[condition]
    for member in model.members:
        enrolling = model.parameters[model.chain_key(member, protocol.gender, TELEPHONE)]
        domain = DomainCheck(enrolling, model.parameters[model.chain_key(member, protocol.gender, channel)], name)
        enrolled, tested = scored.qualities(member, channel)
        for speaker in trials.models:
            findings["model", speaker] += domain.of_enrolment([enrolled[key] for key in protocol.models[speaker]])
            for key in protocol.models[speaker]:
                findings["enroll", key] += domain.enrolled.warnings(enrolled[key])
        for key in set(trials.tests) - protocol.voices.keys():  # the measures of a whole call are not its voices'
            findings["test", key] += domain.of_test(tested[key])
    models = [
        bool(findings["model", own] or any(findings["enroll", key] for key in protocol.models[own]))
        for own in trials.models
    ]
    tests = [bool(findings["test", key]) for key in trials.tests]
    return int((np.array(models)[trials.model_index] | np.array(tests)[trials.test_index]).sum())


def check_domain(build: Build, config: Config, model: Path, protocol: Any, scores: Any) -> None:
    trained = Model.of_folder(model)
    sets = read_scored_sets(protocol, scores)
    for condition in sorted({name for scored in sets for name in scored.protocol.channels}):
        tried = [scored for scored in sets if condition in scored.protocol.channels]
        if condition in trained.not_run or not all(scored.has_scores(trained.members, condition) for scored in tried):
            continue
        name, reason = trained.match(condition, tried[0].protocol.sources[condition][0])
        if not reason:
            findings = Findings(list)
            build.facts[condition] = sum(check(trained, name, scored, condition, findings) for scored in tried)
            lines = (
                "\t".join([*key, "; ".join(dict.fromkeys(found))]) for key, found in sorted(findings.items()) if found
            )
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
