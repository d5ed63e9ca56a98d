"""Running a function as an array of jobs, through any launcher that has Kaldi's calling convention.

Each job is the step's own script, started as `script --job FOLDER JOB`. With the default launcher, the step does a
lone job itself, and on Linux it forks workers for the others, which saves each the time that Python takes to start.
"""

import errno
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

from srekit.errors import SrekitError
from srekit.io.text import read_text
from srekit.run.convention import LAG_SECONDS, JobArray, describe_status, outlast_lag, say
from srekit.run.folders import discard
from srekit.run.local import CAN_FORK, Worker, WorkerJob, run_array
from srekit.run.machine import cores
from srekit.run.progress import UPDATE_SECONDS, showing_progress
from srekit.run.worker import Task, dump, run_job

DEFAULT_CMD = "run_local.py"
MAX_THREADS = 8  # for the few jobs that cannot be split
STOP_SECONDS = 60  # for a launcher to cancel its jobs
FULL_BYTES = 1 << 16  # with less free, a job may not even have left a message


def _job_path() -> str:
    """Return PATH for launchers and their jobs: this Python first, and utils/ last."""
    tree = Path(sys.argv[0]).absolute().parent.parent
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", ""), str(tree / "utils")])


@dataclass(frozen=True)
class Launcher:
    logs: Path
    cmd: str = DEFAULT_CMD
    nj: int = 1
    idle: list[Worker] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)  # forked when they are first needed

    def run(
        self,
        name: str,
        folder: Path,
        function: Callable[..., Any],
        shares: Sequence[Sequence[Any]],
        arguments: dict[str, Any],
        threaded: bool,
    ) -> list[Path]:
        """Run a job for each share of the items, and return their folders. Those of a killed run are not repeated."""
        task = Task(function, arguments, min(self.nj, MAX_THREADS, cores()) if threaded else 1)
        outputs = [folder / str(number) for number in range(1, len(shares) + 1)]
        if all(map(Path.is_dir, outputs)):
            return outputs
        for unfinished in folder.glob("[0-9]*.*"):
            discard(unfinished)
        with showing_progress(name, folder, sum(map(len, shares))) as update:
            if self.cmd == DEFAULT_CMD and len(shares) == 1:
                task.run(shares[0], outputs[0], update)
                return outputs
            for number, share in enumerate(shares, 1):
                dump(share, folder / f"items.{number}")
                (folder / f"error.{number}").unlink(missing_ok=True)
            dump(task, folder / "task")
            self.logs.mkdir(parents=True, exist_ok=True)
            array = self._array(name, folder, len(shares))
            forked = self.cmd == DEFAULT_CMD and CAN_FORK
            status, said = self._fork(array, folder, update) if forked else self._launch(array, task.threads, update)
        self._check_outputs(name, outputs, status, said)
        return outputs

    def _log(self, name: str, number: str) -> Path:
        return self.logs.absolute() / f"{name.replace('/', '.')}.{number}.log"

    def _array(self, name: str, folder: Path, count: int) -> JobArray:
        """A launcher replaces JOB everywhere, so another word stands in if a path has that one."""
        job = [sys.executable, str(Path(sys.argv[0]).absolute()), "--job", str(folder)]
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
                say(said)
            if all(map(Path.is_dir, outputs)):
                return
            say(f"  {name}: waiting up to {LAG_SECONDS} s for the jobs' output to appear")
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

    def _fork(self, array: JobArray, folder: Path, update: Callable[..., None]) -> tuple[int, str]:
        def wait(seconds: float) -> None:
            time.sleep(seconds)
            update()

        def start(number: int, log: IO[str]) -> WorkerJob:
            return WorkerJob(self.workers, self.idle, (partial(run_job, folder, str(number)), log.name))

        if not self.workers:
            self.workers.extend(Worker() for _ in range(min(self.nj, cores())))
            self.idle.extend(self.workers)
        try:
            run_array(array, cores(), start, wait)
        except SrekitError as error:
            return 1, str(error)
        return 0, ""

    def _launch(self, array: JobArray, threads: int, update: Callable[..., None]) -> tuple[int, str]:
        """What the launcher says while it waits is shown. What it says as it ends is returned, with its status."""
        from tqdm import tqdm  # launched jobs import this module too, and start sooner without it

        options = ["--num-threads", str(threads)] if threads > 1 else []
        arguments = [*options, f"{array.variable}=1:{len(array.numbers)}", array.log_pattern, *array.words]
        environment = os.environ | {"PATH": _job_path()}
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
