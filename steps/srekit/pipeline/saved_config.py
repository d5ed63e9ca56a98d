"""The settings that a work folder keeps. A rerun starts from them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from srekit.config import BAND_EDGE, Config, lookup
from srekit.config_files import load_config
from srekit.errors import SrekitError
from srekit.io.text import write_lines
from srekit.model import Model
from srekit.pipeline import version1
from srekit.pipeline.home import CONFIG, HEADER, has_saved_config
from srekit.settings import AUTO

AUTOMATIC = ".automatic.json"  # the sizes in config.yaml that stand for `auto`


def load_saved_config(work: Path) -> Config:
    """The values that the last run used."""
    if not (work / CONFIG).is_file():
        raise SrekitError(f"{work}: has no {CONFIG}; give the folder that run.sh got as --work")
    return load_config([work / CONFIG])


def save_config(work: Path, config: Config, automatic: Mapping[str, int]) -> None:
    write_lines(work / AUTOMATIC, [json.dumps(automatic)])
    lines = [HEADER, yaml.safe_dump(config.tree, sort_keys=False, default_flow_style=None).rstrip()]
    if lookup(config.tree, BAND_EDGE) is None:
        lines.append(f"# Following the sample rate, {BAND_EDGE}: {config.features.mfcc.high_hz:g}")
    write_lines(work / CONFIG, lines)


def config_for_model(work: Path, base: Path, path: Path, model: Model) -> Config:
    """For a run that trains nothing. Of the recipe it takes only the metrics to show."""
    if has_saved_config(work) and not load_saved_config(work).model:
        raise SrekitError(f"{work}: holds a system trained there, whose scores would be lost; choose another --work")
    recipe, name = load_config([base]), model.system.name
    tree = {"recipe": recipe.recipe, "model": str(path.resolve()), "results": {"metrics": list(recipe.results.metrics)}}
    return Config(tree | {"features": model.system.values.get("features", {}), "systems": {name: {}}})


def config_for_run(work: Path, confs: Sequence[Path], assignments: Sequence[str], systems: str | None) -> Config:
    """The first of `confs` is the recipe's base. The folder's settings take its place, unless it is named again."""
    if not has_saved_config(work):
        return load_config(confs, assignments, systems)
    saved, base = load_saved_config(work), load_config(confs[:1])
    if saved.model:
        raise SrekitError(f"{work}: holds an evaluation of {saved.model}; give --model, or choose another --work")
    if saved.recipe != base.recipe:
        raise SrekitError(f"{work}: holds a run of {saved.recipe}, which would be lost; choose another --work")
    if any(map(confs[0].samefile, filter(Path.exists, confs[1:]))):
        return load_config(confs, assignments, systems)
    if (work / AUTOMATIC).exists():
        automatic = json.loads((work / AUTOMATIC).read_bytes())
    else:
        saved, automatic = version1.upgrade_config(saved)
    start = saved.with_values({key: AUTO for key, size in automatic.items() if lookup(saved.tree, key) == size})
    return load_config(confs[1:], assignments, systems, start, base.systems)
