#!/usr/bin/env python3
"""Draw McLaren's Figure 1 as figure1.png: the training i-vectors after WCCN and after GSN-WCCN.

The panels are the least and the most normalised gender-independent systems among those that the table shows:
the chosen ones, and any others whose scores from an earlier run are still up to date.
"""

import use_venv

from srekit.backend import Backend, read_vectors
from srekit.data.folder import POOLED
from srekit.report.scatter import draw_scatter
from srekit.runner.build import say
from srekit.runner.products import Product, common_descent
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.work import prepare_summaries
from srekit.systems import GENDER_NAMES, System, get_system, runnable_systems


def current_systems(step: Step) -> list[System]:
    """Only its scores descend from the lists, so they are what shows that an earlier run's back end still fits."""
    chosen = {system.name for system in runnable_systems(step.config, step.lists)}
    systems = []
    for name in step.config["systems"]:
        scores = Product.find(step.output / "scores" / name)
        if name in chosen or (scores and scores.is_current(step.output, step.config)):
            systems.append(get_system(step.config, name))
    return systems


def main() -> None:
    paths = {"ivectors": "from 06_ivectors.py", "backend": "from 07_backend.py"}
    step = Step("figure", step_parser(__doc__, **paths, work="the output folder"))
    prepare_summaries(step.output, step.lists_product, step.config)
    systems = [system for system in current_systems(step) if system.type == "gi"]
    systems.sort(key=lambda system: len(system.settings["normalise"]))
    trained = [(system, Product.open(step.args.backend / system.name)) for system in systems]
    trained = [(system, product) for system, product in trained if not product.not_run]
    if not trained:
        say("  no figure: no gender-independent system ran")
        return
    ivectors = Product.open(step.args.ivectors / POOLED / "train")
    common_descent([ivectors, *(product for _, product in trained)])
    vectors, utterances = read_vectors(ivectors, step.lists.role("backend"))
    panels = {
        f"after {system.name.removesuffix('-gi').upper()}": Backend.load(product, system, POOLED).wccn(vectors)
        for system, product in (trained[0], trained[-1])
    }
    labels = ([GENDER_NAMES.get(each.gender or ""), each.source] for each in utterances)
    groups = [", ".join(filter(None, pair)) or "all" for pair in labels]
    draw_scatter(step.output / "figure1.png", panels, groups, f"Training i-vectors. Data: {step.lists.description}")
    say(f"  drew {step.output / 'figure1.png'}")


if __name__ == "__main__":
    run_step(main)
