"""Gathering a trained system from its work folder."""

from contextlib import suppress
from pathlib import Path

from srekit.data.splits import Subset
from srekit.errors import NotRun, SrekitError
from srekit.io.models import Store
from srekit.model import ChainKey, Condition, Model
from srekit.pipeline import version1
from srekit.pipeline.backends import find_backend
from srekit.pipeline.layout import ScoresOutcome, Task, model_files, reference_folder
from srekit.pipeline.saved_config import load_saved_config
from srekit.pipeline.work import Work
from srekit.runner.outputs import StageOutput
from srekit.scoring.familiarity import Familiarity
from srekit.system import System


def open_work(root: Path) -> Work:
    """To read, as its last run left it."""
    return Work(root, load_saved_config(root))


def chain_store(work: Work, task: Task, scores: StageOutput) -> Store:
    """All the parameters behind these scores, from audio to normalisation."""
    extraction = work.extraction(task)
    outputs = work.extractor_models(extraction)
    if task.spliced:
        outputs.append(work.open(f"splice/{extraction.subset}/models"))
    if scores.format_version == 1:
        return Store(Store.of_files(*model_files(outputs)) | version1.backend_store(work, task, scores))
    return Store.of_files(*model_files([*outputs, *work.backend_models(task), *work.cohort_models(task)]))


def _references(familiarity: StageOutput | None, task: Task) -> Store:
    if not familiarity:
        return Store()
    return Store.of_files(*sorted((familiarity.path / reference_folder(task)).glob("*.npz")))


def backend_stores(work: Work, system: System) -> dict[Subset, Store]:
    """The transforms and back ends that score the evaluation, which need not have been scored yet."""
    stores = {}
    for task in (Task(system, each) for each in system.trial_sets(work.splits) if not each.calibration):
        trained = find_backend(work, task)
        if not (trained and work.is_current(trained)):
            raise SrekitError(f"{work.root}: {system.name} is not trained on the present lists and settings; run it")
        if trained.not_run:
            raise SrekitError(f"{trained.path}: was not trained: {trained.not_run}")
        old = trained.format_version == 1
        stores[task.subset] = version1.vector_store(task, trained) if old else Store.of_files(*model_files([trained]))
    return stores


def open_model(path: Path, system: str | None = None) -> Model:
    return assemble_model(path, system) if path.is_dir() else Model.load(path, system)


def assemble_model(root: Path, name: str | None = None) -> Model:
    """By default, of the first system in the table."""
    work = open_work(root)
    if work.config.model:
        raise SrekitError(f"{root}: trained nothing, but evaluated {work.config.model}; give that")
    ready = {each: scores for each, scores in work.current_scores().items() if not scores.not_run}
    if (name := name or next(iter(ready), "")) not in ready:
        cure = f"choose from {', '.join(ready)}" if ready else "run the recipe to its end"
        raise SrekitError(f"{root}: has no up-to-date system {name}".rstrip() + f"; {cure}")
    system, outcome = work.systems[name], ready[name].read_outcome(ScoresOutcome)
    if any(each.adaptation.adapt for each in system.chains):
        raise SrekitError(f"{name} adapts to earlier trials, so one pair has no score of its own; choose another")

    scored = [each for each in [*work.config.results.conditions, *outcome.no_speech] if each in outcome.no_speech]
    lost_weights = ready[name].format_version == 1 and system.calibration_sets  # it kept only those that gave ratios
    conditions = {
        group: Condition(work.channel(each), calibration)
        for each in scored
        for group, calibration in outcome.calibrations(each).items()
        if calibration.weights or not (system.is_fusion or lost_weights)
    }
    if not conditions:
        raise SrekitError(f"{root}: {name} has no condition that it can score; see the notes in RESULTS.md")
    familiarity = work.familiarity(name)
    if not familiarity and system.calibration_sets and Familiarity.pick(work.config.sections).familiarity.check:
        raise SrekitError(f"{root}: {name} does not yet know its calibration audio; run the recipe to its end")
    stores: dict[ChainKey, Store] = {}
    for chain in system.chains:
        for trial_set in (each for each in chain.trial_sets(work.splits) if not each.calibration):
            for task in (Task(chain, trial_set, channel) for channel in work.channels(trial_set)):
                with suppress(NotRun):  # a gender or a channel without trials need not have been trained
                    store = chain_store(work, task, ready[name]) | _references(familiarity, task)
                    stores[chain.name, task.subset.gender, task.channel] = Store(store)
    return Model(ready[name].id, system, work.lists.description, conditions, stores)
