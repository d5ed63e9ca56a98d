"""Stage 0: check the lists, copy them, and settle the settings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from srekit.config import RATE, Config, lookup
from srekit.data.band import why_narrow
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import Lists, find_conditions, read_lists, write_lists
from srekit.data.validate import Headers, mean_seconds, validate
from srekit.errors import Problems, SrekitError
from srekit.io.checksum import file_digest
from srekit.io.networks import EXTRA as NETWORKS
from srekit.io.networks import has_libraries
from srekit.io.trial_arrays import save_trials
from srekit.io.trials import Trials, write_trials
from srekit.io.versions import InputVersions
from srekit.pipeline import version1
from srekit.pipeline.layout import CHECKSUMS, CONFIG, ListsOutcome
from srekit.pipeline.saved_config import config_for_model, config_for_run, save_config
from srekit.pipeline.stage import WorkStep
from srekit.pipeline.trained import open_model
from srekit.pipeline.upkeep import check_work, retire_outdated, rewriting
from srekit.pipeline.work import Work
from srekit.runner.build import Build, say
from srekit.settings import AUTO, DataSize

Digests = Callable[[Path], str]


def _copy(corpus: Path, lists: Lists, rate: int, find_band: bool, build: Build) -> None:
    problems, headers = Problems(), Headers()
    files = validate(corpus, lists, rate, problems, headers)
    problems.check()
    write_lists(build.folder, lists)
    for name, trials in files.items():
        write_trials(build.folder / name, trials)
    for condition in lists.conditions:
        save_trials(build.folder / ".arrays" / f"{condition}.npz", files[f"trials/{condition}"])
    seconds = 0 if lists.embedded or not lists.parts["train"] else mean_seconds(lists.role("ubm"), rate)
    narrow_band = why_narrow(lists, headers) if find_band else None
    build.outcome = ListsOutcome(corpus=str(corpus), mean_seconds=seconds, narrow_band=narrow_band)


def _unchanged_trials(work: Work, corpus: Path, digest_of: Digests) -> dict[Path, Trials]:
    """Those that the last run parsed, from files with the same content."""
    with suppress(SrekitError, OSError):  # then they are read again, and any fault is reported in its turn
        then = work.open("lists").read_outcome(ListsOutcome).trial_digests
        files = find_conditions(corpus / "trials").items()
        return {path: work.trials(name) for name, path in files if then.get(name) == digest_of(path)}
    return {}


def _read(corpus: Path, rate: int, parsed: dict[Path, Trials]) -> Lists:
    problems = Problems()
    lists = read_lists(corpus, problems, parsed)
    if problems:  # go on to find the rest
        validate(corpus, lists, rate, problems)
        problems.check()
    return replace(lists, description=lists.description or f"the lists in {corpus.name}")


def _choose_band(config: Config, lists: Lists, outcome: ListsOutcome) -> dict[str, int]:
    chosen = config.automatic_band(wide_audio=not (lists.embedded or outcome.narrow_band))
    if chosen and not lists.embedded:
        mfcc = config.with_values(chosen).features.mfcc
        band = f"{mfcc.sample_rate} Hz, with {mfcc.filters} filters from {mfcc.low_hz:g} to {mfcc.high_hz:g} Hz"
        reason = f", since {outcome.narrow_band or 'the audio is wide-band'}"
        follows = RATE in chosen and (outcome.narrow_band or chosen != config.automatic_band(wide_audio=False))
        say(f"  features at {band}" + (reason if follows else ""))
        if fault := mfcc.fault():
            raise SrekitError(fault)
    return chosen


def _choose_sizes(config: Config, lists: Lists, outcome: ListsOutcome) -> dict[str, int]:
    hours, training = outcome.mean_seconds * len(lists.role("ubm")) / 3600, lists.role("subspace")
    speakers, sources = len({each.speaker for each in training}), len({each.source for each in training})
    size = DataSize(hours, len(training), speakers, len(recurring_speakers(training)), sources)
    if chosen := {} if lists.embedded or config.model else config.unsettled(config.automatic_sizes(size)):
        say(f"  sizes for about {hours:.1f} h: " + ", ".join(f"{key}={value}" for key, value in chosen.items()))
    return chosen


def _plan(step: WorkStep, corpus: Path, digest_of: Digests, add_extra: Callable[[str], None]) -> Work:
    """With the user's own lists, until they have been copied."""
    args = step.args
    if args.model:
        model = open_model(args.model)
        config = config_for_model(step.output, args.conf[0], args.model, model)
    else:
        config = config_for_run(step.output, args.conf, args.set, args.systems)
        if config.model:
            raise SrekitError("model: is not a setting to give; name the file with --model")
    if lookup(config.tree, "network.name") and not has_libraries():
        add_extra(NETWORKS)
    work = Work(step.output, config)
    parsed = {} if args.force else _unchanged_trials(Work(step.output, config), corpus, digest_of)
    work.lists = _read(corpus, config.features.mfcc.sample_rate, parsed)
    if args.model:
        work.lists = work.lists.without_training()
        if lack := model.system.chains[0].extractor.missing_data(work.lists):
            raise SrekitError(f"{args.model}: {lack}")
    elif not (work.lists.parts["train"] or work.runnable):
        cure = "give a system that was trained elsewhere as --model FILE (docs/ten-speakers.md), or run egs/pretrained"
        raise SrekitError(f"{corpus}: has no train/; add one, or {cure}")
    return work


def start_work(step: WorkStep, add_extra: Callable[[str], None]) -> None:
    """`add_extra` installs the optional packages of that name."""
    corpus, root = step.paths["corpus"], step.output
    check_work(root, corpus)
    digest_of = cache(file_digest)
    step.work = work = _plan(step, corpus, digest_of, add_extra)
    config, lists, rate = work.config, work.lists, work.config.features.mfcc.sample_rate
    reasons = [f"{name} {reason}" for name, reason in work.unsupported.items()]
    if not (config.model or work.runnable):
        raise SrekitError(f"{corpus}: no chosen system can run: {'; '.join(reasons)}")

    inputs = InputVersions(root / CHECKSUMS)
    versions = inputs.of((each.origin for data in lists.parts.values() for each in data.values()), run_again=True)
    step.reads += inputs.files()
    version1.carry_over_inputs(work, versions)
    find_band = RATE in config.following_audio and not lists.embedded
    content = [
        AUTO if find_band else rate,
        replace(lists, conditions={}, ctms={}, calibration={}),
        {name: each.models for name, each in lists.calibration.items()},
        {name: digest_of(path) for name, path in (lists.trial_files() | lists.ctms).items()},
        versions,
    ]
    copy = step.make("lists", partial(_copy, corpus, lists, rate, find_band), data=content)
    inputs.save()
    outcome = copy.read_outcome(ListsOutcome)
    digests = {name: digest_of(path) for name, path in lists.conditions.items()}
    origin = {"corpus": str(corpus), "trial_digests": digests}  # the same lists may now stand in another folder
    if not origin.items() <= copy.outcome.items():
        replace(copy, outcome=copy.outcome | origin).save()

    say("  " + ", ".join(f"{part} has {len(data):,} utterances" for part, data in lists.parts.items() if data))
    sizes = _choose_band(config, lists, outcome) | _choose_sizes(config, lists, outcome)
    if config.run and step.args.systems is None:
        say(f"  running {', '.join(config.run)}, as this folder's settings say; `--systems all` runs every system")
    for reason in reasons:
        say(f"  not run: {reason}")
    step.work = Work(root, config.with_values(sizes))
    retire_outdated(step)
    with rewriting(step, CONFIG):
        save_config(root, step.work.config, sizes)
