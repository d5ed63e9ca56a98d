"""Running a function as an array of jobs, through any launcher that has Kaldi's calling convention.

The step writes the task as JSON, and each job is the step's own script, started as `script --job TASK JOB`.
With the default launcher on Linux, the step forks instead, which saves each job the time that Python takes to start.
"""

import errno
import itertools
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from srekit.errors import SrekitError, run_main
from srekit.io.text import read_text, write_lines
from srekit.runner.convention import LAG_SECONDS, THREAD_VARIABLES, JobArray, describe_status, outlast_lag
from srekit.runner.folders import discard
from srekit.runner.local import CAN_FORK, Fork, run_array
from srekit.runner.machine import cores
from srekit.runner.outputs import digest
from srekit.runner.progress import UPDATE_SECONDS, showing_progress
from srekit.runner.tasks import dump_task
from srekit.runner.worker import run_job, run_launched_job

DEFAULT_CMD = "run_local.py"
MAX_THREADS = 8  # for the few jobs that cannot be split
START_FLOPS = 10e9  # what a core computes in the time that a job takes to start, load a model and hand back sums
ITEM_FLOPS = 10e6  # and in the time that an item takes to read and write
STOP_SECONDS = 60  # for a launcher to cancel its jobs
FULL_BYTES = 1 << 16  # with less free, a job may not even have left a message


def _job_path() -> str:
    """PATH for launchers and jobs: this Python first, and utils/ last."""
    tree = Path(sys.argv[0]).absolute().parent.parent
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", ""), str(tree / "utils")])


@dataclass(frozen=True)
class Launcher:
    cmd: str
    nj: int
    logs: Path

    @property
    def threads(self) -> int:
        return min(self.nj, MAX_THREADS, cores())

    def count_jobs(self, items: int, least_per_job: int = 1) -> int:
        return max(1, min(self.nj, items // least_per_job))

    def run(
        self,
        name: str,
        scratch: Path,
        function: Callable[..., None],
        items: Sequence[Any],
        /,
        least_per_job: int = 1,
        single_job: bool = False,
        flops: float = math.inf,
        **arguments: Any,
    ) -> list[Path]:
        """A `single_job` gets all the items, and threads. Jobs that an earlier run finished are not repeated.

        If the task's `flops` are too few to repay starting local jobs, it runs in this process.
        """
        in_place = self.cmd == DEFAULT_CMD and flops + ITEM_FLOPS * len(items) < START_FLOPS
        count = 1 if single_job or in_place else self.count_jobs(len(items), least_per_job)
        task = {"module": function.__module__, "function": function.__name__, "arguments": arguments}
        shares = [list(items[number::count]) for number in range(count)]
        folder = scratch / f"jobs-{digest([name, dump_task(task), shares])}"
        threads = self.threads if single_job else 1
        for unfinished in folder.glob("[0-9]*.*"):
            discard(unfinished)
        for number, share in enumerate(shares, 1):
            write_lines(folder / f"items.{number}", [json.dumps(share)])
            (folder / f"error.{number}").unlink(missing_ok=True)
        write_lines(folder / "task.json", [dump_task({**task, "threads": threads})])
        outputs = [folder / str(number) for number in range(1, count + 1)]
        if all(output.is_dir() for output in outputs):
            return outputs
        self.logs.mkdir(parents=True, exist_ok=True)
        if in_place:
            with self._log(name, "1").open("w", encoding="utf-8") as file, redirect_stdout(file):
                run_job(folder / "task.json", "1")
        else:
            array = self._array(name, folder, count)
            with showing_progress(name, folder, len(items)) as update:
                forked = self.cmd == DEFAULT_CMD and CAN_FORK
                status, said = self._fork(array, folder, update) if forked else self._launch(array, threads, update)
            self._check_outputs(name, outputs, status, said)
        return outputs

    def discard_outputs(self, scratch: Path) -> None:
        for folder in scratch.glob("jobs-*"):
            discard(folder)

    def _log(self, name: str, number: str) -> Path:
        return self.logs.absolute() / f"{name.replace('/', '.')}.{number}.log"

    def _array(self, name: str, folder: Path, count: int) -> JobArray:
        """A launcher replaces JOB everywhere, so another word stands in if a path has that one."""
        job = [sys.executable, str(Path(sys.argv[0]).absolute()), "--job", str((folder / "task.json").absolute())]
        paths = [str(self._log(name, "1")), *job]
        if re.search(r"\.pl\b", self.cmd):
            for path in paths:
                if unsafe := re.search(r"[^\w@%+=:,./~\x80-\U0010ffff-]", path):
                    raise SrekitError(
                        f"{path}: Kaldi's launchers hand paths to the shell unquoted, and this one has {unsafe[0]!r}; "
                        "use a plainer path, or run_slurm.py or run_local.py"
                    )
        words = itertools.chain(["JOB"], (f"TASK{number}X" for number in itertools.count()))
        variable = next(word for word in words if not any(word in path for path in paths))
        return JobArray(variable, range(1, count + 1), str(self._log(name, variable)), [*job, variable])

    def _check_outputs(self, name: str, outputs: list[Path], status: int, said: str) -> None:
        folder = outputs[0].parent
        if status == 0:
            if said:
                print(said, file=sys.stderr)
            if all(map(Path.is_dir, outputs)):
                return
            print(f"  {name}: waiting up to {LAG_SECONDS} s for the jobs' output to appear", file=sys.stderr)
            if outlast_lag(lambda: all(map(Path.is_dir, outputs)), folder):
                return
            said = f"`{self.cmd}` ended with the jobs unfinished; it must wait for them, and they must share {folder}"
        for output in outputs:
            if not output.is_dir() and (error := folder / f"error.{output.name}").exists():
                where = f"job {output.name} of {name}; log: {self._log(name, output.name)}"
                raise SrekitError(f"{read_text(error).strip()}\n  ({where})")
        for place in (folder, self.logs):
            if shutil.disk_usage(place).free < FULL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(place))
        said = said.removeprefix("error: ") or f"`{self.cmd}` {describe_status(status)}"
        raise SrekitError(f"{name}: {said}\n  (logs: {self._log(name, '*')}; a rerun resumes here)")

    def _fork(self, array: JobArray, folder: Path, update: Callable[[], None]) -> tuple[int, str]:
        def job(number: int) -> None:
            os.environ["PATH"] = _job_path()
            run_launched_job(folder / "task.json", str(number))

        def wait(seconds: float) -> None:
            time.sleep(seconds)
            update()

        try:
            run_array(array, cores(), lambda number, log: Fork(partial(run_main, partial(job, number)), log), wait)
        except SrekitError as error:
            return 1, str(error)
        return 0, ""

    def _launch(self, array: JobArray, threads: int, update: Callable[[], None]) -> tuple[int, str]:
        """What the launcher says while it waits is shown. What it says as it ends is returned, with its status."""
        from tqdm import tqdm  # launched jobs import this module too, and start sooner without it

        options = ["--num-threads", str(threads)] if threads > 1 else []
        arguments = [*options, f"{array.variable}=1:{len(array.numbers)}", array.log_pattern, *array.words]
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | {"PATH": _job_path()}
        try:
            command = shlex.split(self.cmd)
            process = subprocess.Popen(
                [*command, *arguments], env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
        except (OSError, ValueError) as error:
            raise SrekitError(f"cannot start the launcher `{self.cmd}` ({error}); check --cmd and cmd.sh") from None
        with process:
            try:
                shown = heard = 0  # bytes; a line is shown once the launcher has outlived it by an update
                while True:
                    try:
                        said = process.communicate(timeout=UPDATE_SECONDS)[1]
                        return process.returncode, said[shown:].decode(errors="replace").strip()
                    except subprocess.TimeoutExpired as waiting:
                        said = waiting.stderr or b""
                    if heard > shown:
                        tqdm.write(said[shown:heard].decode(errors="replace"), sys.stderr, end="")
                    shown, heard = heard, said.rfind(b"\n") + 1
                    update()
            except BaseException:
                process.terminate()  # a launcher takes its jobs down with it
                with suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_SECONDS)
                process.kill()
                raise
