"""A panel's protocol, as 04_protocol.py stores it, and where its utterances' statistics are."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from srekit.arrays import Floats
from srekit.data.folder import Lists
from srekit.data.held_out import EVALUATION, Panel
from srekit.io.text import read_pairs
from srekit.io.trials import Trials, read_trials
from srekit.runner.config import Config
from srekit.runner.products import Product
from srekit.systems import SCORED_TYPES, runnable_systems

TELEPHONE, MICROPHONE = "tel", "mic"  # the two channel models


@dataclass(frozen=True)
class Protocol:
    """The trials here are those that can be scored: of one gender, and with speech on both sides."""

    product: Product

    def models(self) -> dict[str, list[str]]:
        return {model: keys.split() for model, keys in read_pairs(self.product.path / "models").items()}

    def excerpts(self) -> dict[str, tuple[str, int]]:
        """Name → an utterance of train/, and how many of its frames."""
        listed = {} if self.product.not_run else read_pairs(self.product.path / "excerpts")
        return {name: (entry.split()[0], int(entry.split()[1])) for name, entry in listed.items()}

    def conditions(self, channel: str | None = None) -> list[str]:
        return [name for name, used in self.product.facts.get("channels", {}).items() if channel in (None, used)]

    def why_unlike(self, condition: str) -> str | None:
        """Why a calibration set's trials are easier than the evaluation's, if they are."""
        return self.product.facts.get("unlike", {}).get(condition)

    def channels(self) -> list[str]:
        return [channel for channel in (TELEPHONE, MICROPHONE) if self.conditions(channel)]

    def trials(self, condition: str) -> Trials:
        return read_trials(self.product.path / "trials" / condition)


def part_name(part: str, spliced: bool) -> str:
    return f"{part}-spliced" if spliced else part


def _excerpt_part(panel: Panel) -> str:
    return f"excerpts-{panel.trial_set}-{panel.gender}"


def excerpt_parts(config: Config, lists: Lists, population: str) -> dict[str, Panel]:
    """The tables of excerpts that a population's models need, and whose they are."""
    return {
        _excerpt_part(panel): panel
        for system in runnable_systems(config, lists, SCORED_TYPES)
        for panel in system.panels(lists)
        if panel.trial_set != EVALUATION and system.population(panel) == population
    }


@dataclass(frozen=True)
class Statistics:
    """Finds the products that hold a panel's statistics, or its i-vectors, in the `folder` of their population."""

    folder: Path
    panel: Panel
    protocol: Protocol

    def _part(self, part: str, spliced: bool = False) -> Product:
        return Product.open(self.folder / part_name(part, spliced))

    def cohort(self, spliced: bool = False) -> list[Product]:
        return [self._part("train", spliced)]

    def enrolment(self) -> list[Product]:
        if self.panel.trial_set == EVALUATION:
            return [self._part("enroll")]
        return [*self.cohort(), self._part(_excerpt_part(self.panel))]

    def tests(self, spliced: bool) -> list[Product]:
        if self.panel.trial_set == EVALUATION:
            return [self._part("test", spliced)]
        return [*self.cohort(spliced), self._part(_excerpt_part(self.panel))]


def paths(products: Sequence[Product]) -> list[Path]:
    return [product.path for product in products]


def open_statistics(folders: Sequence[Path]) -> Mapping[str, Floats]:
    return ChainMap(*(Product.open(folder).table("stats") for folder in folders))  # type: ignore[arg-type]
