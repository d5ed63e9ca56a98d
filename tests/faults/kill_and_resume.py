#!/usr/bin/env python3
"""Kill a recipe's demo with SIGKILL at seeded moments, resume it each time, and compare it with an undisturbed run.

A moment is a line that the undisturbed run logged and a share of the time to its next line, so a seed picks much the
same moments on any machine. The victim is in turn the whole process group, only the step, or only one job.
The pretrained recipe is given a tiny random network.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "runner"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "utils"))

import use_venv

import argparse
import os
import pickle
import random
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from processes import started, wait_for

from helpers import ANY_SOURCE, TINY, overrides, run
from tiny_network import write_network

MILESTONE = re.compile(r"^  (?!run\.sh)(\S+): (?:done|iteration (\d+))")
PATIENCE_SECONDS = 0.5
EXTRACTOR, JFA = "extractor.iterations=400", "jfa.iterations=40"  # enough short ones for a kill to fall among them
SMALL = {  # the kind of corpus, its training speakers, the system, and its settings
    "sre10": ("sre10", 8, "wccn-gi", [*TINY["sre10"], *overrides(EXTRACTOR)]),
    "sre06": ("sre06", 16, "crim1", [*TINY["sre06"], *overrides("jfa.iterations=200")]),
    "fusion": ("sre10", 24, "fusion", overrides(ANY_SOURCE, "ubm.components=16", JFA)),
    "pretrained": ("sre10", 24, "fusion", overrides(ANY_SOURCE, "ubm.components=16", JFA)),
}


@dataclass(frozen=True, order=True)
class Moment:
    milestone: int
    delay: float
    victim: str


def processes(group):
    """(id, parent, command) of each living process in the group."""
    table = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,pgid=,stat=,args="], text=True, errors="replace")
    rows = (line.split(maxsplit=4) for line in table.splitlines())
    return [(int(row[0]), int(row[1]), row[-1]) for row in rows if int(row[2]) == group and row[3][0] != "Z"]


def logged(process, log):
    """Give each line that a run adds to its log, as it appears."""
    with log:
        text = b""
        while True:
            has_ended = process.poll() is not None
            *lines, text = (text + log.read()).split(b"\n")
            yield from map(bytes.decode, lines)
            if has_ended:
                return
            time.sleep(0.005)


def open_log(work):
    (work / "log").mkdir(parents=True, exist_ok=True)
    return (work / "log/run.log").open("a+b", buffering=0)


def undisturbed(script, arguments, work):
    """The milestones, the seconds from each to the next, and the milestones after which jobs ran."""
    names, times, log = [], [], open_log(work)
    with started(script, *arguments, "--work", work) as process:
        for line in logged(process, log):
            if match := MILESTONE.match(line):
                names.append(match[0])
                times.append(time.time())
        assert process.wait() == 0, process.stderr.read()
    ends = [log.stat().st_mtime for log in work.glob("log/*.[0-9]*.log")]
    gaps = [end - start for start, end in zip(times, [*times[1:], time.time()], strict=True)]
    return names, gaps, sorted({sum(each < end for each in times) - 1 for end in ends})


def choose_moments(names, gaps, with_jobs, count, rng):
    """Of the moments for the group and the step, every other falls in EM: early, since a kill takes a while."""

    def seconds_left(number):
        return sum(gaps[later] for later in takewhile(set(in_em).__contains__, range(number, len(names))))

    in_em = [number for number, name in enumerate(names[:-1]) if ": iteration" in name]
    elsewhere, moments = [number for number in range(len(names) - 1) if number not in in_em], []
    early = sorted(in_em, key=seconds_left, reverse=True)[: len(in_em) // 4]
    for turn in range(count):
        victim = ("group", "job", "step")[turn % 3]
        milestone = rng.choice(with_jobs if victim == "job" else elsewhere if turn % 2 else early)
        moments.append(Moment(milestone, rng.random() * gaps[milestone] / (2 if victim == "job" else 1), victim))
    return sorted(moments)


def strike(process, moment, struck):
    """If the run is not soon over, kill the group: otherwise it would pass the later moments too.

    No such victim may turn up, or it may be an idle worker that is never needed again.
    """
    time.sleep(moment.delay)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None:
        victim = moment.victim if time.monotonic() < deadline else "group"
        commands = [] if victim == "group" else processes(process.pid)
        steps = [(pid, parent) for pid, parent, command in commands if "run_steps.py" in command]  # and its forks
        launched = [pid for pid, _, command in commands if " --job " in command and "JOB=" not in command]
        victims = {
            "group": [-process.pid],
            "step": [pid for pid, parent in steps if parent == process.pid],
            "job": [pid for pid, parent in steps if parent != process.pid] + launched,
        }[victim]
        with suppress(IndexError, ProcessLookupError):
            os.kill(victims[0], signal.SIGKILL)
            struck.append(victim)
            if victim != "job":
                return
        time.sleep(0.05)


class Ledger:
    """Checks, over all the attempts, that nothing finished is done again and that EM skips no iteration."""

    def __init__(self, work):
        self.work, self.done, self.iterations, self.resumed = work, set(), {}, 0

    def read(self, line):
        match = MILESTONE.match(line)
        if match and match[2]:
            last = self.iterations.get(match[1], 0)
            assert int(match[2]) == last + 1, f"{match[0]} follows iteration {last}"
            self.iterations[match[1]] = last + 1
        elif match and match[1]:
            assert match[1] not in self.done, f"{match[1]} was made twice"
            self.done.add(match[1])
        self.resumed += "resuming after iteration" in line

    def after_kill(self):
        """An iteration is printed just before its model is saved, so the last one printed may be unfinished."""
        for name, printed in self.iterations.items():
            if not (path := self.work / name).exists():
                checkpoints = path.parent.glob(f".{path.name}.partial-*/checkpoint")
                saved = max((pickle.loads(checkpoint.read_bytes())[0] for checkpoint in checkpoints), default=0)
                assert saved >= printed - 1, f"{name} reached iteration {printed} and kept only {saved}"
                self.iterations[name] = saved


def attempt(script, arguments, names, ledger, moment=None):
    """Run until the moment, or else to the end. Return the victim, if the run was killed."""
    log, struck, striker = open_log(ledger.work), [], None
    with started(script, *arguments, "--work", ledger.work) as process:
        for line in logged(process, log):
            ledger.read(line)
            match = MILESTONE.match(line)
            if moment and not striker and match and match[0] in names[moment.milestone :]:
                (striker := threading.Thread(target=strike, args=(process, moment, struck))).start()
        status = process.wait()
        if striker:
            striker.join()
        wait_for(lambda: not processes(process.pid))  # nothing outlives a run
        said = process.stderr.read()
    assert "Traceback" not in said, said
    assert status == 0 or "group" in struck or (struck and "killed by SIGKILL" in said), said
    ledger.after_kill()
    return struck[0] if status else None


def check(recipe, args, scratch):
    script, arguments = f"egs/{recipe}/run.sh", ["--corpus", "demo"]
    if args.small:
        kind, speakers, systems, settings = SMALL[recipe]
        corpus = scratch / "corpus"
        run("local/make_demo.py", "--recipe", kind, "--train-speakers", speakers, "--eval-speakers", 4, corpus)
        arguments = ["--corpus", corpus, "--systems", systems, *settings]
    if recipe == "pretrained":
        arguments += ["--network", write_network(scratch / "tiny.onnx")]
    names, gaps, with_jobs = undisturbed(script, arguments, scratch / "undisturbed")
    ledger, kills = Ledger(scratch / "killed"), 0
    for moment in choose_moments(names, gaps, with_jobs, args.moments, random.Random(f"{args.seed} {recipe}")):
        victim = attempt(script, arguments, names, ledger, moment)
        kills += bool(victim)
        outcome = f"killed the {victim}" if victim else "missed"
        print(f"{recipe}: {outcome}, for the moment {moment.delay:.2f} s after `{names[moment.milestone].strip()}`")
    attempt(script, arguments, names, ledger)
    expected, found = ((scratch / name / "results.tsv").read_text() for name in ("undisturbed", "killed"))
    assert found == expected, f"results.tsv differs:\n{expected}\n{found}"
    assert ledger.resumed, "no kill fell in EM; raise --moments"
    print(
        f"{recipe}: the same results.tsv after {kills} kills; EM resumed at its last iteration {ledger.resumed} times"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=list(SMALL), help="default: all")
    parser.add_argument("--moments", type=int, default=20, help="for each recipe (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small", action="store_true", help="a small corpus and one tiny system, not the whole demo")
    args = parser.parse_args()
    for recipe in [args.recipe] if args.recipe else SMALL:
        with tempfile.TemporaryDirectory() as scratch:
            check(recipe, args, Path(scratch).resolve())


if __name__ == "__main__":
    main()
