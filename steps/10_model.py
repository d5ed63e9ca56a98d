#!/usr/bin/env python3
"""Gather a system's trained parts and its calibration into a model, which names each of them by its checksum."""

import use_venv

from pathlib import Path
from typing import Any

from srekit import inputs
from srekit.config import Config
from srekit.data.splits import TELEPHONE
from srekit.model import CALIBRATION, ChainKey, Condition, Model, calibrations
from srekit.parts.calibration import NO_CALIBRATION_SET, Calibration
from srekit.run.build import Build
from srekit.run.checksums import digest
from srekit.run.output import Output
from srekit.scored_trials import CHAINS, PROTOCOLS, read_scored_sets
from srekit.step import Input, Option, Step


def gather(
    build: Build, config: Config, protocol: Any, chain: Any, calibration: Path | None, data: str, note: list[str]
) -> None:
    files: dict[ChainKey, dict[str, Path]] = {}
    for member, gender, channel, *parts in chain:
        if not any(output and output.not_run for output in map(Output.find, parts)):
            files[ChainKey(member, gender, channel)] = {
                path.stem: path for part in parts for path in part.glob("*.npz")
            }

    fitted, failures, or_not_run = (
        calibrations.validate_json((calibration / CALIBRATION).read_bytes()) if calibration else ({}, {}, False)
    )
    knows_conditions = any(condition.calibration.conditions for condition in fitted.values())
    parts = [build.checksums.of(sorted(own.values())) for own in files.values()]
    members = {name: config.system(name) for name in config.systems}
    model = Model(
        id=digest([config.model_dump(), knows_conditions, parts]),
        name=build.target.name,
        data=data,
        members=members,
        conditions={},
        not_run=failures if or_not_run else {},
    )
    evaluation = [scored.protocol for scored in read_scored_sets(protocol)]
    listed = sorted({name for own in evaluation for name in own.channels})
    for name in dict.fromkeys([*config.results.conditions, *listed]):
        tried = [own for own in evaluation if name in own.channels]
        needed = [
            model.chain_key(member, own.gender, channel)
            for member in members
            for own in tried
            for channel in (TELEPHONE, own.channels[name])
        ]
        if tried and name not in model.not_run and all(key in files for key in needed):
            raw = Calibration({}, failures.get(name, NO_CALIBRATION_SET))
            sources = sorted({pair for own in tried for pair in own.sources[name]})
            weighted = {own: condition for own, condition in fitted.items() if f"{own}:".startswith(f"{name}:")}
            model.conditions.update(weighted or {name: Condition(tried[0].channels[name], raw, sources)})
    model.describe(build.folder, build.target, files, build.checksums)
    build.note(*note)


STEP = Step(
    __doc__,
    gather,
    PROTOCOLS,
    CHAINS,
    Input("--calibration", inputs.FOLDER, "from 10_calibrate.py"),
    Option("--data", "what it was trained on, in words", default="unnamed data"),
    Option("--note", "for the table; repeatable", action="append", default=[]),
    output="model",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
