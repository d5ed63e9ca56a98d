"""A step: a function from some inputs and settings to one output, and its command line.

The function is given only the arguments that the step declares, and the content of each of them is in the output's
key. So nothing that it reads can be missing from the key.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import yaml

from srekit.config_files import assignment_layer, file_layer, load_config
from srekit.errors import SrekitError, run_main
from srekit.inputs import CONF, FEATURES, FILE, QUALITY, TABLE, Kind
from srekit.io.text import write_lines
from srekit.run.build import Build
from srekit.run.cache import UP_TO_DATE, Cache
from srekit.run.checksums import Checksums, digest
from srekit.run.convention import positive, say, stop_on_signals
from srekit.run.jobs import DEFAULT_CMD, Launcher
from srekit.run.machine import cores
from srekit.run.output import STAMP, Output
from srekit.run.worker import prepare_process, run_job

TRAINERS = ("01_network.py", "03_ubm.py", "05_extractor.py", "07_backend.py")  # tables from two such models never mix


class Option:
    """An argument whose value is all that counts. The keywords are argparse's."""

    def __init__(self, name: str, meaning: str, **keywords: Any) -> None:
        self.name = name
        self.variable = name.lstrip("-").replace("-", "_")
        self.keywords = {"help": meaning, **keywords}

    def value(self, given: Any) -> Any:
        """Return what the step's function is given."""
        return given


class Input(Option):
    """An argument that names a file or a folder of some `kind`.

    One with `labels` is repeated, each time with so many words before its paths. The step then copes with paths that
    are `not run`. Such an input, or one that is `unrelated`, need not come from the same models as the others.
    """

    def __init__(
        self, name: str, kind: Kind, meaning: str, labels: int | None = None, unrelated: bool = False, **keywords: Any
    ) -> None:
        super().__init__(name, meaning, **keywords | ({} if labels is None else {"action": "append", "default": []}))
        self.kind = kind
        self.labels = labels
        self.unrelated = unrelated or labels is not None

    def _path(self, word: str) -> Path:
        """A step's own scp stands for its folder, which has the rest. So does any feats.scp, for its vad.scp."""
        path = Path(word).resolve()
        is_part = path.name == "feats.scp" or (path.suffix == ".scp" and path.with_name(STAMP).exists())
        return path.parent if is_part and path.exists() and self.kind in (TABLE, FEATURES) else path

    def value(self, given: Any) -> Any:
        if self.labels is not None:
            return [(*words[: self.labels], *map(self._path, words[self.labels :])) for words in given]
        return list(map(self._path, given)) if isinstance(given, list) else given and self._path(given)


class OutsideModel(Option):
    """A model that was trained elsewhere. The output keeps a copy, so it stays up to date when the file has gone."""

    def __init__(self, name: str, kind: Kind, meaning: str) -> None:
        super().__init__(name, meaning)
        self.kind = kind


UTTERANCES = Input("--utterances", FILE, "take only the ids in this file's first column", metavar="FILE")
MORE = Input("--more", TABLE, "a further table, whose entries come first", action="append", default=[], metavar="TABLE")


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | tuple):
        yield from (path for item in value for path in _paths(item))


class Step:
    """`function(build, config, **arguments)` writes the `output`, which is the last positional argument.

    An earlier output that is one to `keep` is never deleted. The sections of the settings that it `passes_on` are the
    defaults of the steps that read it. With a `stamp` of its own, it shares its folder with other files.
    """

    def __init__(
        self,
        description: str | None,
        function: Callable[..., None],
        *arguments: Option,
        output: str,
        keep: bool = False,
        passes_on: Sequence[str] = (),
        stamp: str = STAMP,
        has_settings: bool = True,
    ) -> None:
        self.description = description
        self.function = function
        self.script = Path(function.__code__.co_filename).name
        self.arguments = arguments
        self.output = output
        self.keep = keep
        self.passes_on = passes_on
        self.stamp = stamp
        self.has_settings = has_settings

    @cached_property
    def parser(self) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(
            self.script, description=self.description, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        add = parser.add_argument
        for argument in self.arguments:
            add(argument.name, **argument.keywords)
        add("output", metavar=self.output, type=Path, help="the output folder")
        parser.set_defaults(conf=[], set=[])
        if self.has_settings:
            add("--conf", type=Path, action="append", metavar="FILE", help="settings; repeatable")
            add("--set", action="append", metavar="KEY=VALUE", help="one setting; repeatable")
        add("--nj", type=positive, default=cores(), help="jobs (default: one a core)")
        add("--cmd", default=DEFAULT_CMD, help="their launcher (default: %(default)s)")
        add("--force", action="store_true", help="redo the work even if it is up to date")
        return parser

    def _read_input(self, argument: Input, path: Path, wanted: dict[str, Any], checksums: Checksums) -> Any:
        """Return the content of one input. What its stamp hands on is added to the `wanted` output."""
        source = Output.find(path) or Output.find(path.parent) or Output(stamp=path)
        source.versions(checksums)  # which spares reading its files
        if not (path.exists() or source.not_run):
            raise SrekitError(f"{path}: no such file or folder; see --help for the order of the arguments")
        content = argument.kind(checksums, path)
        if self.script in TRAINERS:  # none reads these measures, so adding them trains nothing again
            content.pop(QUALITY, None)
        if argument.labels is None:
            wanted["not_run"] = wanted["not_run"] or source.not_run
            wanted["layers"] += [file_layer(path / CONF)] if CONF in content else []
        if source.folder != path:
            return [content, source.not_run]
        wanted["notes"] += source.notes
        trained = digest([checksum for name, (_, checksum) in source.files.items() if name.endswith(".npz")])
        own = {source.maker: (trained, str(path))} if source.maker in TRAINERS else {}
        for maker, (model, origin) in (own | source.lineage).items() if not argument.unrelated else ():
            earlier, earlier_origin = wanted["lineage"].setdefault(maker, (model, origin))
            witness = wanted["witnesses"].setdefault(maker, path)
            if earlier != model:
                fault = f"{witness} and {path} come from different runs of {maker}, to {earlier_origin} and to {origin}"
                raise SrekitError(f"{fault}; make one of them again")
        return [content, source.not_run, source.notes, source.facts]

    def prepare(self, args: argparse.Namespace, cache: Cache) -> tuple[Output, Callable[[Build], None]]:
        """Return the output that these arguments call for, and the function that makes it."""
        stamp = args.output.resolve() / self.stamp
        cache.recall(stamp)
        checksums = replace(cache.checksums, asked={})
        values = {argument.variable: argument.value(getattr(args, argument.variable)) for argument in self.arguments}
        wanted: dict[str, Any] = {"not_run": None, "notes": [], "lineage": {}, "layers": [], "witnesses": {}}
        key = {}
        for argument in self.arguments:
            value = values[argument.variable]
            if isinstance(argument, Input):
                labels = [group[: argument.labels] for group in value] if argument.labels else None
                value = [labels, *(self._read_input(argument, path, wanted, checksums) for path in _paths(value))]
            elif isinstance(argument, OutsideModel):
                earlier = Output.find(stamp.parent) or Output(stamp=stamp)
                content = argument.kind(checksums, Path(value)) if Path(value).exists() else None
                key["its file"] = digest(content) if content else earlier.key.get("its file", "")
            key[argument.variable] = digest(value)
        config = load_config([*wanted.pop("layers"), *map(file_layer, args.conf), *map(assignment_layer, args.set)])
        del wanted["witnesses"]
        key["settings"] = digest(config.model_dump(mode="json", exclude_defaults=True))
        key["lineage"] = digest({maker: model for maker, (model, _) in wanted["lineage"].items()})

        def fill(build: Build) -> None:
            self.function(build, config, **values)
            if self.passes_on:
                tree = config.with_values(build.facts.get("chosen", {})).tree
                write_lines(
                    build.folder / CONF, [yaml.safe_dump({name: tree[name] for name in self.passes_on if name in tree})]
                )

        return Output(stamp=stamp, maker=self.script, key=key, read=checksums.asked, **wanted), fill

    def _run_alone(self, before: Callable[[argparse.Namespace], None] | None) -> None:
        args = self.parser.parse_args()
        if before:
            before(args)
        folder = args.output.resolve()
        home = folder.parent if self.stamp == STAMP else folder
        cache = Cache(home, Launcher(home / "log", args.cmd, args.nj))
        output, outcome = cache.make(*self.prepare(args, cache), self.keep, args.force)
        if output.not_run:
            raise SrekitError(output.not_run)
        if outcome == UP_TO_DATE:
            say(f"  {folder.name}: {outcome}")
        print(output.facts.get("printed", ""), end="")

    def main(self, before: Callable[[argparse.Namespace], None] | None = None) -> NoReturn:
        run_script(lambda: self._run_alone(before))


def load_kernels() -> None:
    """A step that does this before it forks its jobs spares each of them Numba's start."""
    import_module("srekit.kernels")


def run_script(main: Callable[[], None]) -> NoReturn:
    """Run a script that starts jobs: as itself, or as one of those jobs."""
    prepare_process()
    if sys.argv[1:2] == ["--job"]:
        run_main(lambda: run_job(Path(sys.argv[2]), sys.argv[3]))
    stop_on_signals()
    run_main(main)
