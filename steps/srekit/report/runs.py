"""A run as its work folder shows it: the systems' scores, or why there are none, and what each stage took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from srekit.arrays import Floats
from srekit.data.folder import Lists, read_lists
from srekit.errors import SrekitError
from srekit.io.trials import Trials, read_scores
from srekit.report.results import NOT_CALIBRATED, NOT_RUN
from srekit.runner.config import Config, load_config
from srekit.runner.products import Product
from srekit.systems import selected_systems

NO_CALIBRATION_STEP = "no calibration step; Cllr and actDCF are of the model's own log-likelihood ratios"


@dataclass(frozen=True)
class Scores:
    """What one system has for one trial list."""

    values: Floats | None
    status: str = ""  # why they are absent or not calibrated, if so
    figures: Mapping[str, float] = field(default_factory=dict)  # further columns of results.tsv
    notes: Sequence[str] = ()


def not_run(reason: str) -> Scores:
    return Scores(None, f"{NOT_RUN}: {reason}")


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    lists: Lists
    systems: Mapping[str, Product | str]  # each system's scores, or why it has none

    @property
    def conditions(self) -> dict[str, Path]:
        """The paper's come first."""
        names = [*self.config["results.conditions"], *self.lists.conditions]
        return {name: self.lists.conditions[name] for name in names if name in self.lists.conditions}

    def scores(self, system: str, condition: str, trials: Trials) -> Scores:
        product = self.systems[system]
        if isinstance(product, str):
            return not_run(product)
        if reason := product.facts.get("not_run", {}).get(condition):
            return not_run(reason)
        reason = product.facts.get("uncalibrated", {}).get(condition)
        figures = {"no_speech": product.facts["no_speech"][condition]}
        if product.facts.get("gender_eer") is not None:
            figures["gender_eer"] = product.facts["gender_eer"]
        status = f"{NOT_CALIBRATED}: {reason}" if reason else ""
        notes = product.notes if "uncalibrated" in product.facts else [*product.notes, NO_CALIBRATION_STEP]
        return Scores(read_scores(product.path / condition, trials), status, figures, notes)

    def stage_seconds(self) -> dict[str, float]:
        """For each kind of product that led to the scores, earliest first, the time that making it took."""
        scores = [each for each in self.systems.values() if isinstance(each, Product)]
        names = dict.fromkeys(["lists", *(name for each in scores for name in each.ancestors)])
        ancestors = filter(None, (Product.find(self.path / name) for name in names))
        seconds: dict[str, float] = {}
        for product in sorted([*ancestors, *scores], key=lambda each: len(each.ancestors)):
            kind = product.name.partition("/")[0]
            seconds[kind] = seconds.get(kind, 0) + product.seconds
        return seconds


def open_run(work: Path) -> Run:
    """Scores that the folder's present lists, settings or models have outdated count as not run."""
    if not (Product.find(work / "lists") and (work / "config.yaml").is_file()):
        raise SrekitError(f"{work}: is not a work folder; give one that a recipe's run.sh has filled, or a score file")
    config, lists = load_config([work / "config.yaml"]), read_lists(Product.open(work / "lists").path)
    chosen = {system.name: system.missing_data(lists) for system in selected_systems(config)}
    systems: dict[str, Product | str] = {}
    for name in config["systems"]:
        product = Product.find(work / "scores" / name)
        if product and product.is_current(work, config):
            product.check_files()
            systems[name] = product.not_run or product
        elif product or name in chosen:
            lack = "its scores are out of date" if product else "it has no scores yet"
            systems[name] = chosen.get(name) or f"{lack}; run the recipe again"
    if not any(isinstance(each, Product) for each in systems.values()):
        raise SrekitError(f"{work}: has no scores that are up to date; run the recipe to its end")
    return Run(work, config, lists, systems)
