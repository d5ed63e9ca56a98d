"""The commands that users wait for, on large lists, beside those of an earlier checkout.

Each is measured in seconds of CPU time, which other work on the machine changes far less than it does the clock.
"""

import os
import resource
import shutil
import subprocess
import sys
import wave

import numpy as np
from against_kaldi import TRIALS, embedding_lists
from harness import ENVIRONMENT, ROOT, Result

from srekit.io.text import read_pairs, write_lines
from srekit.io.trials import Trials, read_trials, write_scores

FILES, FILES_A_SESSION, SESSIONS = 120_000, 10, 10
MODELS, TARGET_SHARE = 10_000, 0.01
RUN, SYSTEM = "egs/sre10/run.sh", ["--systems", "wccn-gi"]
QUICK = ["ubm.init_iterations=1", "ubm.iterations=0", "extractor.iterations=1"]  # the files are as many and as large
SMALL = ["--conf=small", *(f"--set={each}" for each in QUICK)]


def cpu_seconds(bench, tree, script, *arguments):
    """Compiled modules are kept, as they are in an installed copy, but outside the checkouts."""
    environment = {name: value for name, value in ENVIRONMENT.items() if not name.endswith("_NUM_THREADS")}
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bench.scratch("compiled"))}
    environment.pop("PYTHONPATH", None)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([tree / script, *map(str, arguments)], env=environment, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"error: {tree / script} failed:\n{done.stderr[-2000:]}")
    return after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime


def beside_earlier(bench, work, measure, runs=1):
    """`measure(checkout, a name for its files)`; the median of some runs."""

    def median(tree, name):
        return float(np.median([measure(tree, name) for _ in range(runs)]))

    earlier = median(bench.earlier, "earlier") if bench.earlier else None
    return Result(f"{work}, CPU time", median(ROOT, "ours"), "the earlier checkout", earlier)


def timing(bench, script, *arguments):
    """A `measure` for a command that writes nothing. Asking for its help first compiles its modules."""

    def measure(tree, _):
        cpu_seconds(bench, tree, script, "--help")
        return cpu_seconds(bench, tree, script, *arguments)

    return measure


def labelled_lists(bench):
    """Embeddings, and trials of which one in a hundred is a target."""
    folder = bench.folder / f"labelled-{bench.share}"
    if not (folder / "done").exists():
        embedding_lists(folder, int(TRIALS * bench.share), models=int(MODELS * bench.share))
        pairs, rng = (folder / "trials").read_text().splitlines(), np.random.default_rng(0)
        labels = np.where(rng.random(len(pairs)) < TARGET_SHARE, " target", " nontarget").tolist()
        trials = (pair.replace("enroll", "model") + label for pair, label in zip(pairs, labels, strict=True))
        write_lines(folder / "trials", trials)
        utterances = read_pairs(folder / "enroll/utt2spk")
        write_lines(folder / "enroll/utt2spk", (f"{key} {key.replace('enroll', 'model')}" for key in utterances))
        (folder / "done").touch()
    return folder


def scoring(bench):
    key, scores = labelled_lists(bench) / "trials", bench.scratch("scoring") / "scores"
    trials, rng = read_trials(key), np.random.default_rng(1)
    values = rng.standard_normal(len(trials)) + 3 * trials.labels
    for order, rows in {"the key's": np.arange(len(trials)), "random": rng.permutation(len(trials))}.items():
        columns = (each[rows] for each in (trials.model_index, trials.test_index, trials.labels, trials.lines))
        write_scores(scores, Trials(trials.models, trials.tests, *columns), values[rows])
        measure = timing(bench, "utils/score.py", key, scores)
        yield beside_earlier(bench, f"score.py on {len(trials):,} trials in {order} order", measure)
    scores.unlink()


def validation(bench):
    measure = timing(bench, "utils/validate_lists.py", labelled_lists(bench))
    yield beside_earlier(bench, f"validate_lists.py on {TRIALS * bench.share:,.0f} trials", measure)


def rerunning(bench, kind, lists, *options):
    """A `measure`. The work folders are kept, so only the first call for a checkout has to train."""
    finished = set()

    def measure(tree, name):
        command = [RUN, "--corpus", lists, "--work", bench.folder / f"{kind}-{name}", *SYSTEM, *options]
        if name not in finished:
            cpu_seconds(bench, tree, *command)
            finished.add(name)
        return cpu_seconds(bench, tree, *command)

    return measure


def rerun(bench):
    measure = rerunning(bench, "libri8k", bench.wav_lists, *SMALL)
    yield beside_earlier(bench, "an up-to-date rerun on libri8k", measure, runs=3)


def rerun_trials(bench):
    measure = rerunning(bench, f"trials-{bench.share}", labelled_lists(bench))
    yield beside_earlier(bench, f"an up-to-date rerun on {TRIALS * bench.share:,.0f} trials", measure)


def verifying(bench):
    """With the system that `rerun` trains. A checkout that cannot export it is given its work folder."""
    pair = [next(iter(read_pairs(bench.wav_lists / part / "wav.scp").values())) for part in ("enroll", "test")]
    train, models = rerunning(bench, "libri8k", bench.wav_lists, *SMALL), {}

    def measure(tree, name):
        if name not in models:
            train(tree, name)
            models[name] = work = bench.folder / f"libri8k-{name}"
            if (tree / "utils/export_model.py").exists():
                models[name] = work.with_suffix(".npz")
                models[name].unlink(missing_ok=True)
                cpu_seconds(bench, tree, "utils/export_model.py", work, models[name])
        return cpu_seconds(bench, tree, "utils/verify.py", models[name], *pair)

    yield beside_earlier(bench, "verify.py on one pair", measure, runs=7)


def noise_tree(folder, files):
    """speaker/session/file, with bursts of noise of 0.3 to 0.6 s. As in a large corpus, many are equally long."""
    rng = np.random.default_rng(0)
    for number in range(files):
        session = number // FILES_A_SESSION
        home = folder / f"id{session // SESSIONS:05}" / f"session{session % SESSIONS}"
        home.mkdir(parents=True, exist_ok=True)
        with wave.open(os.fspath(home / f"{number % FILES_A_SESSION:05}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(rng.integers(-3000, 3000, rng.integers(2400, 4800), np.int16).tobytes())


def making_lists(bench):
    files = int(FILES * bench.share)
    if not (done := bench.folder / f"tree-{files}.done").exists():
        noise_tree(done.with_suffix(""), files)
        done.touch()

    def measure(tree, name):
        shutil.rmtree(lists := bench.folder / f"lists-{name}", ignore_errors=True)
        return timing(bench, "local/make_lists.py", done.with_suffix(""), lists)(tree, name)

    yield beside_earlier(bench, f"make_lists.py on {files:,} files", measure)


BENCHMARKS = {
    "rerun": rerun,
    "rerun-trials": rerun_trials,
    "score": scoring,
    "validate": validation,
    "make-lists": making_lists,
    "verify": verifying,
}
