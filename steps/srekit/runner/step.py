"""The command line that all numbered steps share."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from threadpoolctl import threadpool_limits

from srekit.data.folder import Lists, read_lists
from srekit.errors import SrekitError, run_main
from srekit.runner.build import Build, make_product
from srekit.runner.config import Config, load_config
from srekit.runner.convention import positive, stop_on_signals
from srekit.runner.folders import check_path
from srekit.runner.jobs import DEFAULT_CMD, Launcher
from srekit.runner.machine import cores
from srekit.runner.products import STAMP, Product, common_descent, digest
from srekit.runner.sizes import check_settled
from srekit.runner.worker import run_launched_job


def job_parser(description: str | None, **paths: str) -> argparse.ArgumentParser:
    """`paths` are the positional arguments with their help; the last is the output.

    One whose help is "from NN_name.py" must be named for the kind of product that that step makes.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, meaning in paths.items():
        parser.add_argument(name, type=Path, help=meaning)
    parser.add_argument("--nj", type=positive, default=cores(), help="jobs (default: one a core)")
    parser.add_argument("--cmd", default=DEFAULT_CMD, help="launcher (default: %(default)s)")
    parser.add_argument("--log-dir", type=Path, help="for the jobs' logs (default: log/ beside the output)")
    parser.add_argument("--force", action="store_true", help="redo the work even if it is up to date")
    parser.set_defaults(output_name=list(paths)[-1], input_help=paths)
    return parser


def step_parser(description: str | None, **paths: str) -> argparse.ArgumentParser:
    parser = job_parser(description, lists="lists as 00_lists.py leaves them", **paths)
    parser.add_argument("--config", type=Path, help="settings (default: config.yaml beside the lists)")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    return parser


def _check_kind(folder: Path, kind: str, source: str) -> None:
    """Steps take several folders that look alike inside, and two are soon swapped."""
    stamp = next((stamp for depth in ("*/", "*/*/") for stamp in folder.glob(depth + STAMP)), None)
    if stamp and (product := Product.find(stamp.parent)) and (found := product.name.split("/")[0]) != kind:
        raise SrekitError(f"{folder}: holds {found}, not {kind} {source}; see --help for the order of the arguments")


class Step:
    def __init__(self, kind: str, parser: argparse.ArgumentParser) -> None:
        """`kind` names the step's products, and is their folder in a recipe's work folder."""
        self.kind = kind
        self.args = parser.parse_args()
        self.output: Path = getattr(self.args, self.args.output_name).resolve()
        check_path(self.output)
        for name, meaning in self.args.input_help.items():
            if meaning.startswith("from ") and meaning.endswith(".py"):
                _check_kind(getattr(self.args, name), name, meaning)
        self.launcher = Launcher(self.args.cmd, self.args.nj, self.args.log_dir or self.output.parent / "log")
        threadpool_limits(1)  # M-steps are many small solves, where BLAS threads spin, and stall on a busy machine

    @cached_property
    def config(self) -> Config:
        path = self.args.config or self.args.lists.absolute().parent / "config.yaml"
        if not path.exists():
            raise SrekitError(f"{path}: no such file; run 00_lists.py first, or give --config")
        config = load_config([path], self.args.set)
        if not self.lists.embedded:  # for which stage 0 chooses no sizes
            check_settled(config)
        return config

    @cached_property
    def lists_product(self) -> Product:
        if not (found := Product.find(self.args.lists)) or found.name != "lists":
            raise SrekitError(f"{self.args.lists}: not checked lists; run 00_lists.py first, and give its WORK/lists")
        found.check_files()
        return found

    @cached_property
    def lists(self) -> Lists:
        return read_lists(self.lists_product.path)

    def make(
        self,
        unit: str,
        build_function: Callable[[Build], None],
        inputs: Sequence[Product] = (),
        settings: Sequence[str] = (),
        data: Any = None,
        optional: Sequence[Product] = (),
    ) -> Product:
        """Make `output/unit`, unless it was made from the same inputs, settings (dotted keys) and list `data`.

        If an input was not run, nor is this. That does not hold for the `optional` inputs.
        """
        required, inputs = inputs, [*inputs, *optional]
        inherited = {key: value for product in inputs for key, value in product.settings.items()}
        plan = Product(
            path=self.output / unit,
            name=f"{self.kind}/{unit}".rstrip("/"),
            id="",
            data=digest(data),
            settings=inherited | {key: self.config[key] for key in settings},
            ancestors=common_descent(inputs),
            notes=[note for product in inputs for note in product.notes],
        )
        return make_product(plan, required, build_function, self.launcher, self.args.force)


def run_step(main: Callable[[], None]) -> NoReturn:
    """Run a step's script: as the step, or as one of the jobs that it started."""
    if sys.argv[1:2] == ["--job"]:
        run_main(lambda: run_launched_job(Path(sys.argv[2]), sys.argv[3]))
    stop_on_signals()
    run_main(main)
