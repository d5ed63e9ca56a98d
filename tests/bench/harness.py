"""What the benchmarks share: a scratch folder, Kaldi's programs, one core, and a clock."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from srekit.io.ark import TableWriter
from srekit.run.output import STAMP

ROOT = Path(__file__).resolve().parents[2]
KALDI = Path(os.environ.get("KALDI", ROOT / ".kaldi"))
ENVIRONMENT = os.environ | {
    "KALDI": str(KALDI),
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(KALDI / "bin"), os.environ["PATH"]]),
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}
MEASURED = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss >> (20 if sys.platform == "darwin" else 10), used.ru_utime + used.ru_stime)
sys.exit(status)"""


@dataclass
class Result:
    work: str
    seconds: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    flops: float | None = None  # in matrix products, on one core
    remark: str = ""


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def cpu_timed(function, *arguments):
    """User and system time, with that of the programs that it calls. Other work on the machine changes it less."""

    def spent():
        return time.process_time() + os.times().children_user + os.times().children_system

    start = spent()
    function(*arguments)
    return spent() - start


def call(*command):
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"error: {command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


@contextmanager
def one_core():
    """Pin this process, and so its children, where the system allows it."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def write_table(folder, stem, entries):
    with TableWriter(folder, stem) as writer:
        writer.write_all(entries)
    return folder / f"{stem}.scp"


@dataclass
class Usage:
    megabytes: int  # at the peak of any one process: a job or a step
    cpu_seconds: float  # of the whole run
    seconds: Counter  # for each kind of stage output
    stored: Counter  # bytes, likewise


def run_measured(*command):
    *_, megabytes, cpu_seconds = call(sys.executable, "-c", MEASURED, *command).split()
    return Usage(int(megabytes), float(cpu_seconds), Counter(), Counter())


def run_recipe(work, *command):
    shutil.rmtree(work, ignore_errors=True)
    usage = run_measured(*command, "--work", work)
    for path in work.rglob(STAMP):
        kind, stamp = path.relative_to(work).parts[0], json.loads(path.read_text())
        usage.seconds[kind] += stamp["seconds"]
        usage.stored[kind] += sum((path.parent / name).stat().st_size for name in stamp["files"])
    return usage


@dataclass(frozen=True)
class Bench:
    folder: Path
    shared: Path
    reuse_peers: bool
    earlier: Path | None = None  # a checkout whose commands are timed beside ours
    share: float = 1  # of the made-up lists' full size

    def scratch(self, name):
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
        return folder

    def side_by_side(self, name, ours, theirs):
        """What the two functions measure. A machine's speed drifts, so ours is the mean of one run on either side.

        The peer's is kept, since a peer does not change between rounds of tuning.
        """
        record, before = self.folder / f"{name}.peer.json", ours()
        if self.reuse_peers and record.exists():
            return before, json.loads(record.read_text())
        record.write_text(json.dumps(theirs()))
        return np.mean([before, ours()], axis=0), json.loads(record.read_text())

    @cached_property
    def wav_lists(self):
        """libri8k as 16-bit WAV, which Kaldi can read."""
        if not (self.shared / "libri8k").is_dir():
            sys.exit(f"error: this benchmark needs libri8k/ and peers/ in {self.shared}; give --shared")
        if not (done := self.folder / "libri8k-wav.done").exists():
            call(sys.executable, self.shared / "peers/decode_lists.py", self.shared / "libri8k", done.with_suffix(""))
            done.touch()
        return done.with_suffix("")


def product_peak():
    """GFLOP/s of a large float32 product on one core."""
    left, right = np.random.default_rng(0).standard_normal((2, 2048, 2048), np.float32)
    with one_core():
        return 2 * 2048**3 / min(cpu_timed(np.matmul, left, right) for _ in range(5)) / 1e9
