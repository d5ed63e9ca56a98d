"""How time, memory and disk grow with the data, at the papers' sizes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

from against_kaldi import RUN, embedding_lists
from harness import ROOT, Result, peak_megabytes, run_recipe

from srekit.data.folder import Lists, read_lists, write_lists
from srekit.io.audio import read_duration
from srekit.io.text import write_lines

COPIES = (1, 3, 10)
STRIDES = {"train": 9, "enroll": 40, "test": 9}
TRIALS = 600_000  # for each copy, in the run on embeddings
QUICK = ["ubm.init_frames_per_component=50", "ubm.init_iterations=1", "ubm.iterations=0"]  # its sample is bounded
RECIPES = {  # a system, one iteration of each kind, and the stages to report
    "sre10": ("wccn-gi", ["extractor.iterations=1"], ["features", "statistics", "extractor", "ivectors"]),
    "sre06": (
        "crim1",
        ["jfa.iterations=1", "jfa.diagonal_iterations=1", "jfa.final_iterations=1", "backend.calibration=[]"],
        ["features", "statistics", "backend", "enrolment", "raw"],
    ),
}


def write_copies(sample, copies, folder):
    """The sample several times over, under new names. The labels are made up: 417 speakers span 300 factors."""
    parts, trials = {part: {} for part in sample}, []
    for copy in range(copies):
        names = {part: [f"{part}{copy}x{number:04}" for number in range(len(sample[part]))] for part in sample}
        for part, utterances in sample.items():
            for number, (name, each) in enumerate(zip(names[part], utterances, strict=True)):
                speaker = names[part][number * 5 // 6] if part == "train" else name
                parts[part][name] = replace(each, id=name, recording=name, speaker=speaker, gender="m", person=None)
        trials += map(" ".join, product(names["enroll"], names["test"]))
    write_lists(folder, Lists(parts))
    write_lines(folder / "trials", trials)


def series(work, seconds, megabytes, stored):
    def listed(values, digits):
        return ", ".join(f"{value:.{digits}f}" for value in values)

    slopes = [(seconds[n + 1] - seconds[n]) / (COPIES[n + 1] - COPIES[n]) for n in range(len(COPIES) - 1)]
    remark = f"each further copy {listed(slopes, 2)} s; largest job {listed(megabytes, 0)} MB"
    return Result(work, remark=f"{listed(seconds, 1)} s; {remark}; disk {listed((n / 1e6 for n in stored), 0)} MB")


def measure(name, kinds, work, commands):
    """One run for each number of copies, with one job at a time. Jobs are launched as on a cluster, not forked."""
    runs, peaks = [], []
    for command in commands:
        runs.append(run_recipe(work, *command, "--nj", 1, "--cmd", "run_local.py --mem 4G"))
        peaks.append({kind: peak_megabytes(work / "log", f"{kind}.*") for kind in kinds})
    results = [
        series(
            f"{name} {kind}",
            [run.seconds[kind] for run in runs],
            [peak[kind] for peak in peaks],
            [run.stored[kind] for run in runs],
        )
        for kind in kinds
    ]
    return [*results, Result(f"{name}, largest process", remark=", ".join(str(run.megabytes) for run in runs) + " MB")]


def growth(bench):
    """The two recipes run at once, a core each."""
    folder, whole = bench.scratch("growth"), read_lists(bench.wav_lists)
    sample = {part: list(whole.parts[part].values())[::stride] for part, stride in STRIDES.items()}
    hours = sum(read_duration(each.audio, 8000) for utterances in sample.values() for each in utterances) / 3600
    counts = ", ".join(f"{len(utterances)} {part}" for part, utterances in sample.items())
    yield Result(f"{', '.join(map(str, COPIES))} copies of", remark=f"{counts} utterances, {hours:.2f} h")
    for copies in COPIES:
        write_copies(sample, copies, folder / f"lists{copies}")

    def on_audio(recipe):
        system, settings, kinds = RECIPES[recipe]
        options = ["--conf", "paper", "--systems", system, *(f"--set={each}" for each in [*QUICK, *settings])]
        commands = [[ROOT / "egs" / recipe / "run.sh", "--corpus", folder / f"lists{n}", *options] for n in COPIES]
        return measure(recipe, kinds, folder / recipe, commands)

    with ThreadPoolExecutor() as pool:
        for results in pool.map(on_audio, RECIPES):
            yield from results
    corpora = (embedding_lists(folder / "vectors", TRIALS * copies) for copies in COPIES)
    commands = ([RUN, "--corpus", corpus, "--systems", "wccn-gi"] for corpus in corpora)
    yield from measure(f"PLDA ({TRIALS:,} trials a copy)", ["protocol", "raw", "scores"], folder / "trials", commands)
    shutil.rmtree(folder)
