"""A panel's score files: what the scoring steps read, and how their jobs' shares come together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.crim.protocol import Protocol, Statistics
from srekit.crim.scoring import channel_inputs
from srekit.crim.sharing import ENROLMENT, Unit
from srekit.errors import NotRun
from srekit.io.models import load_model, save_model
from srekit.io.text import read_pairs
from srekit.io.trials import Trials, read_scores, write_scores
from srekit.runner.products import Product
from srekit.runner.step import Step

SCORING_PATHS = {
    "statistics": "from 04_statistics.py",
    "protocol": "from 04_protocol.py",
    "jfa": "from 05_jfa.py",
    "enrolment": "from 06_enrol.py",
}


@dataclass(frozen=True)
class ScoringInputs:
    protocol: Protocol
    enrolment: Product
    channels: dict[str, dict[str, Any]]  # channel → the arguments of `ChannelScorer.open`
    products: list[Product]
    unscored: dict[str, str]  # condition → why its channel is not among those

    @classmethod
    def find(cls, step: Step, unit: Unit) -> "ScoringInputs":
        """For a step that takes SCORING_PATHS."""
        protocol = Protocol(Product.open(step.args.protocol / unit.panel.name))
        enrolment = unit.open(step.args.enrolment, ENROLMENT)
        statistics, channels = Statistics(step.args.statistics / unit.panel.population, unit.panel, protocol), {}
        products, unscored = [protocol.product, enrolment], dict[str, str]()
        if enrolment.not_run:
            return cls(protocol, enrolment, {}, products, unscored)
        for channel in protocol.channels():
            arguments, used = channel_inputs(unit, channel, step.args.jfa, statistics, enrolment)
            reasons = [enrolment.facts.get("unusable", {}).get(channel), *(product.not_run for product in used)]
            if reason := next(filter(None, reasons), None):
                unscored |= dict.fromkeys(protocol.conditions(channel), reason)
            else:
                channels[channel] = arguments
                products += used
        return cls(protocol, enrolment, channels, products, unscored)

    def conditions(self) -> list[str]:
        return [name for name in self.protocol.conditions() if name not in self.unscored]


@dataclass(frozen=True)
class Share:
    """One job's scores of a trial list."""

    places: Ints
    scores: Floats

    def save(self, folder: Path, name: str) -> None:
        save_model(folder / "shares" / f"{name}.npz", self)


def join_shares(outputs: Sequence[Path], name: str, trials: Trials) -> Floats:
    scores = np.full(len(trials), np.nan)
    for output in outputs:
        share = load_model(output / "shares" / f"{name}.npz", Share)
        scores[share.places] = share.scores
    return scores


def write_panel_scores(folder: Path, condition: str, trials: Trials, scores: Floats) -> None:
    write_scores(folder / "scores" / condition, trials, scores)


def check_scored(product: Product, condition: str) -> None:
    if reason := product.facts["unscored"].get(condition):
        raise NotRun(reason)


def read_panel_scores(product: Product, condition: str, trials: Trials) -> Floats:
    check_scored(product, condition)
    return read_scores(product.path / "scores" / condition, trials)


def table_rows(raw: Product, stem: str, keys: Sequence[str]) -> Floats:
    table = raw.table(stem)
    return np.array([table[key] for key in keys])


def cohort_against_itself(enrolment: Product, raw: Product, channel: str) -> tuple[Floats, Bools]:
    """The t-norm speakers' scores on the z-norm utterances, and where the two are different people."""
    impostors, z_speakers = read_pairs(enrolment.path / "tnorm"), read_pairs(enrolment.path / f"znorm.{channel}")
    strangers = np.array(list(impostors.values()), str)[:, None] != np.array(list(z_speakers.values()), str)
    return table_rows(raw, f"zt.{channel}", list(impostors)), strangers
