"""A recipe at work: it follows the lines of a run.sh, and runs the commands of the plan that each line stands for."""

import re
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import yaml

from srekit import migrate
from srekit.config import RATE, Config
from srekit.config_files import Layer, load_checked_config
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import Lists, read_lists
from srekit.data.splits import Splits
from srekit.errors import SrekitError
from srekit.io.text import write_lines
from srekit.model import Model
from srekit.plan.commands import STEPS, Command
from srekit.plan.evaluation import UNPACKED, EvaluationPlan
from srekit.plan.systems import Plan
from srekit.run.build import Build
from srekit.run.cache import Cache
from srekit.run.checksums import digest, read_once
from srekit.run.convention import say
from srekit.run.folders import lock
from srekit.run.jobs import Launcher
from srekit.run.output import Output
from srekit.selection import Row, chosen_rows, table_rows, wrong_input
from srekit.settings import DataSize
from srekit.step import OutsideModel, Step
from srekit.work import CONFIG, CONFIG_STAMP, FIGURE_STAMP, RESULTS_STAMP

LAST_STAGE = 11
HEADER = "# Written by srekit on every run. To change a setting, use --conf or --set."
RESULTS = ("scores", "decisions", "familiarity", "models")  # each holds a folder for each system
PLACEHOLDER = re.compile(r"\b[A-Z]{3,}\b")  # in a line of run.sh, as JOB is for a launcher


@dataclass(frozen=True)
class Request:
    """What a run is asked to do. The work folder remembers it, and a rerun starts from it."""

    recipe: str
    corpus: str  # empty for the demo, which stands in the work folder
    layers: list[Layer]  # of the settings
    model: str = ""


def closure(commands: Iterable[Command]) -> list[Command]:
    """Return the commands with all that they need, each after those that it needs."""
    ordered: dict[Command, None] = {}

    def visit(command: Command) -> None:
        if command not in ordered:
            for needed in command.needs:
                visit(needed)
            ordered[command] = None

    for command in commands:
        visit(command)
    return sorted(ordered, key=lambda command: STEPS.index(command.step))


def _data_size(lists: Lists, hours: float) -> DataSize:
    training = lists.role("subspace")
    speakers = {utterance.speaker for utterance in training}
    return DataSize(hours, len(training), len(speakers), len(recurring_speakers(training)))


class Recipe:
    """The stages up to `last` are run. From `first_forced` on, they are run even if they are up to date."""

    def __init__(
        self, work: Path, request: Request, launcher: Launcher, shares: Sequence[Path], first_forced: int, last: int
    ) -> None:
        self.work = work
        self.request = request
        self.corpus = work / (request.corpus or "corpus")
        self.config = load_checked_config(request.layers)
        if self.config.model:
            raise SrekitError("model: is not a setting to give; name the file with --model")
        self.lock = lock(work)
        self.cache = Cache(work, launcher, shares, self._log)
        self.first_forced = first_forced
        self.last = last
        self.pending: list[Command] = []
        self.rows: dict[str, Row] = {}
        self.figure: Command | None = None
        self._log(f"# {time.ctime()}")
        if migrate.is_released(work):
            say(f"  moving the results of an earlier version of srekit to {self.cache.outdated}")
            migrate.move_released_aside(work, self.cache.outdated)
            self._save_config(self.config)

    def _log(self, message: str) -> None:
        self.cache.launcher.logs.mkdir(exist_ok=True)
        with (self.cache.launcher.logs / "run.log").open("a", encoding="utf-8", errors="surrogateescape") as file:
            print(message, file=file)

    def _parse(self, command: Command) -> tuple[Step, Any]:
        step: Step = import_module(command.step).STEP
        args = step.parser.parse_args(command.words)
        is_copy = any(isinstance(argument, OutsideModel) for argument in step.arguments)  # whose original may be gone
        args.force = command.step in STEPS and command.stage >= self.first_forced and not is_copy
        return step, args

    def _make(self, command: Command) -> tuple[Output, str]:
        step, args = self._parse(command)
        self._log(shlex.join([str(import_module(command.step).__file__), *command.words]))
        return self.cache.make(*step.prepare(args, self.cache), step.keep, args.force)

    def _make_all(self, commands: list[Command]) -> Iterator[tuple[Output, str]]:
        """Once this machine has workers, two commands run at a time, so that one's jobs fill the other's pauses."""
        while commands:
            ready = [command for command in commands if set(commands).isdisjoint(command.needs)]
            if self.cache.launcher.workers and len(ready) > 1:
                with ThreadPool(2) as pool:
                    yield from pool.imap(self._make, ready)
                commands = [command for command in commands if command not in ready]
            else:
                yield self._make(commands.pop(0))

    def execute(self, commands: Sequence[Command]) -> list[Output]:
        """Run the commands, and print a line for each of their steps."""
        outputs = []
        for name, group in groupby(commands, lambda command: command.step):
            started = time.monotonic()
            outcomes: Counter[str] = Counter()
            for output, outcome in self._make_all(list(group)):
                outcomes[outcome] += 1
                outputs.append(output)
            counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
            say(f"{name}.py: {counts} ({time.monotonic() - started:.1f} s)")
            if "printed" in output.facts:
                print(
                    f"{output.facts['printed']}\nWritten to {self.work / 'RESULTS.md'}, results.tsv and report.html",
                    flush=True,
                )
        return outputs

    def _is_current(self, command: Command, known: dict[Command, bool]) -> bool:
        """Whether running the command, and all that it needs, would change nothing."""
        if command not in known:
            step, args = self._parse(command)
            known[command] = (
                not (args.force and command in self.pending)
                and command.output.exists()
                and all(self._is_current(needed, known) for needed in command.needs)
                and bool(self.cache.current(step.prepare(args, self.cache)[0]))
            )
        return known[command]

    def _set_aside_outdated(self, plan: Plan) -> None:
        """Results that will not hold are moved before anything is made, with the tables and settings that show them."""
        known: dict[Command, bool] = {}
        folders = [folder for kind in RESULTS for folder in sorted(self.work.glob(f"{kind}/[!.]*"))]
        stale = [
            folder
            for folder in folders
            if folder not in plan.by_output or not self._is_current(plan.by_output[folder], known)
        ]
        outputs = list(filter(None, map(Output.find, stale)))
        if any(output.folder.parent.name == "scores" for output in outputs):
            say(f"  moving outdated results to {self.cache.outdated}")
            outputs += filter(
                None, (Output.find(self.work, stamp) for stamp in (RESULTS_STAMP, FIGURE_STAMP, CONFIG_STAMP))
            )
        for output in outputs:
            self.cache.set_aside(output)

    def _save_config(self, config: Config) -> None:
        lines = [HEADER, yaml.safe_dump(config.tree, sort_keys=False, default_flow_style=None).rstrip()]
        if "high_hz" not in config.features.mfcc.model_fields_set:
            lines.append(f"# Following the sample rate, features.mfcc.high_hz: {config.features.mfcc.high_hz:g}")

        def fill(build: Build) -> None:
            write_lines(build.folder / CONFIG, lines)
            build.facts = vars(self.request)

        key = {"settings": digest(lines), "request": digest(vars(self.request))}
        self.cache.make(Output(stamp=self.work / CONFIG_STAMP, maker="run.sh", key=key), fill, keep=True)

    def _settle(self, lists: Lists, facts: dict[str, Any]) -> Config:
        """Return the settings with numbers in place of the band and the sizes that were left at `auto`."""
        config = self.config.with_values(self.config.automatic_band(not (lists.embedded or facts["narrow_band"])))
        if lists.embedded:
            return config
        mfcc = config.features.mfcc
        if self.config.following_audio:
            follows = RATE in self.config.following_audio and (
                facts["narrow_band"] or mfcc.sample_rate > self.config.features.sample_rate
            )
            reason = f", since {facts['narrow_band'] or 'the audio is wide-band'}" if follows else ""
            band = f"{mfcc.filters} filters from {mfcc.low_hz:g} to {mfcc.high_hz:g} Hz"
            say(f"  features at {mfcc.sample_rate} Hz, with {band}{reason}")
        if fault := mfcc.fault():
            raise SrekitError(fault)
        if sizes := config.automatic_sizes(_data_size(lists, facts["hours"])):
            say(
                f"  sizes for about {facts['hours']:.1f} h: "
                + ", ".join(f"{key}={value}" for key, value in sizes.items())
            )
        return config.with_values(sizes)

    def _check_lists(self, rate: int, *options: str) -> tuple[Lists, dict[str, Any]]:
        words = [str(self.corpus), str(self.work / "lists"), "--set", f"{RATE}={rate}", *options]
        (output,) = self.execute([Command("00_lists", words, self.work / "lists")])
        lists = read_once(read_lists, output.folder)
        say("  " + ", ".join(f"{part} has {len(data):,} utterances" for part, data in lists.parts.items() if data))
        return lists, output.facts

    def _plan_training(self) -> tuple[Plan, list[Path]]:
        lists, facts = self._check_lists(
            self.config.features.sample_rate, *["--find-band"] * (RATE in self.config.following_audio)
        )
        config = self._settle(lists, facts)
        plan = Plan(self.work, self.corpus, config, Splits(lists))
        rows = table_rows(config, plan.splits)
        results = {row.name: plan.results(row, rows.values()) for row in rows.values() if not row.reason}
        chosen = chosen_rows(config, rows)
        if config.run:
            say(f"  running {', '.join(config.run)}; `--systems all` runs every system")
        for row in (row for row in chosen if row.reason):
            say(f"  not run: {row.name} {row.reason}")
        running = {name for row in chosen if not row.reason for name in (row.name, *row.members)}
        self.rows = rows
        return plan, [path for name, paths in results.items() if name in running for path in paths]

    def _plan_evaluation(self) -> tuple[Plan, list[Path]]:
        path = self.request.model
        unpacked = self.work / UNPACKED
        self.execute([Command("00_unpack", [path, str(unpacked)], unpacked)])
        model = Model.of_folder(unpacked)
        member = next(iter(model.members.values()))
        lists, _ = self._check_lists(model.features.sample_rate, "--no-train")
        if reason := wrong_input(member.input, lists):
            raise SrekitError(f"{path}: {reason}")
        tree: dict[str, Any] = {
            "systems": {model.name: {}},
            "features": member.features.model_dump(exclude_unset=True),
            "results": {"metrics": self.config.results.metrics},
        }
        config = Config(recipe=self.config.recipe, model=path, **tree)
        plan = EvaluationPlan(self.work, self.corpus, config, Splits(lists))
        return plan, plan.evaluate(model)

    def _start(self) -> None:
        """Stage 0: check the lists, settle the settings, and plan the rest."""
        plan, results = self._plan_evaluation() if self.request.model else self._plan_training()
        self.pending = closure([plan.command("11_results", self.work, self.work, after=results)])
        self._set_aside_outdated(plan)
        self._save_config(plan.config)
        if not results:
            hint = "; ".join(f"{row.name} {row.reason}" for row in chosen_rows(plan.config, self.rows))
            if not plan.splits.lists.parts["train"]:
                hint = "it has no train/; add one, give a trained system as --model FILE, or run egs/pretrained"
            raise SrekitError(f"{self.corpus}: no chosen system can run: {hint}")
        shown = [
            row
            for name, row in self.rows.items()
            if (folder := self.work / "scores" / name) in results or folder.exists()
        ]
        self.figure = plan.figure(shown)

    def follow(self, script: str, *pattern: str) -> None:
        """Run the commands that a line of run.sh stands for, after any of an earlier stage that no line has named."""
        if script == "make_demo.py":
            self.execute(
                [] if self.request.corpus else [Command("make_demo", [*pattern[:-1], str(self.corpus)], self.corpus)]
            )
            return
        if script == "00_lists.py":
            self._start()
        elif script.removesuffix(".py") not in STEPS:
            raise SrekitError(f"step {script}: no such step; see `Upgrading` in CHANGELOG.md")
        stage = int(script[:2])
        fits = [re.compile(PLACEHOLDER.sub(".+", re.escape(word))) for word in pattern]

        def is_named(command: Command) -> bool:
            words = (word.removeprefix(f"{self.work}/") if word != str(self.work) else "." for word in command.words)
            return f"{command.step}.py" == script and all(map(re.Pattern.fullmatch, fits, words))

        named = [
            command
            for command in [*self.pending, *filter(None, [self.figure])]
            if command.stage < stage or is_named(command)
        ]
        due = [
            command
            for command in closure(named)
            if command.stage <= self.last and (command in self.pending or command is self.figure)
        ]
        self.execute(due)
        self.pending = [command for command in self.pending if command not in due]
