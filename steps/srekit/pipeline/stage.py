"""The command line that the numbered steps share, and the work folder behind it."""

from pathlib import Path
from typing import Any

from srekit.config_files import load_config
from srekit.errors import SrekitError
from srekit.pipeline.layout import CONFIG, MADE_BY
from srekit.pipeline.work import Work
from srekit.runner.outputs import STAMP, StageOutput
from srekit.runner.step import Step, job_parser
from srekit.settings import DataSize

WORK = "work"  # as the name of an output: the folder that holds all the others


class WorkStep(Step):
    work: Work

    @property
    def home(self) -> Path:
        return self.output if WORK in self.paths else self.output.parent

    def locate(self, name: str) -> Path:
        return self.work.path(name)

    def changed_setting(self, recorded: dict[str, Any]) -> str | None:
        return self.work.config.changed(recorded)


def _check_kind(folder: Path, kind: str) -> None:
    """Steps take several folders that look alike inside, and two are soon swapped."""
    if output := StageOutput.find(folder):
        raise SrekitError(f"{folder}: holds {output.name} alone; give a folder for {kind}, such as WORK/{kind}")
    stamp = next((stamp for depth in ("*/", "*/*/") for stamp in folder.glob(depth + STAMP)), None)
    if stamp and (output := StageOutput.find(stamp.parent)) and (found := output.name.split("/")[0]) != kind:
        cure = "see --help for the order of the arguments"
        raise SrekitError(f"{folder}: holds {found}, not {kind} from {MADE_BY.get(kind, 'this step')}; {cure}")


class Stage(WorkStep):
    def __init__(self, description: str | None, *folders: str, options: tuple[str, ...] = ()) -> None:
        """`folders` follow the lists as arguments, and the last is the output. Any other is found beside the lists.

        `options` are further folders that may be named, as `--name DIR`.
        """
        meanings = {name: f"from {MADE_BY[name]}" for name in ("lists", *folders[:-1])}
        parser = job_parser(description, **meanings, **{folders[-1]: "the output folder"})
        for name in options:
            parser.add_argument(f"--{name}", type=Path, help=f"from {MADE_BY[name]} (default: beside the lists)")
        parser.add_argument("--config", type=Path, help=f"settings (default: {CONFIG} beside the lists)")
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
        super().__init__(parser)

        named = self.paths | {name: path.resolve() for name in options if (path := getattr(self.args, name))}
        for name in named.keys() - {"lists", WORK}:
            _check_kind(named[name], name)
        lists = StageOutput.find(named["lists"])
        if not lists or lists.name != "lists" or lists.format_version == 1:
            raise SrekitError(f"{self.args.lists}: not checked lists; run 00_lists.py first, and give its WORK/lists")
        root = self.args.lists.absolute().parent.resolve()
        if not (settings := self.args.config or root / CONFIG).exists():
            raise SrekitError(f"{settings}: no such file; run 00_lists.py first, or give --config")
        config = load_config([settings], self.args.set)
        self.work = Work(root, config, named)
        unsettled = [*config.following_audio, *config.unsettled(config.automatic_sizes(DataSize(1, 1, 1)))]
        if unsettled and not (config.model or self.work.lists.embedded):  # for which stage 0 chooses no sizes
            cure = f"--set numbers, or use the {CONFIG} that it writes"
            raise SrekitError(f"only stage 0 can choose {', '.join(unsettled)}; {cure}")
