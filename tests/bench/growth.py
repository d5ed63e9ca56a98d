"""How time, memory and disk grow with the data. The models are small, so that this takes a few minutes."""

import shutil
from dataclasses import replace
from itertools import product

import numpy as np
from against_kaldi import COMPONENTS, DIM, RANK, RUN, embedding_lists
from harness import ROOT, Result, cpu_timed, run_recipe

from helpers import overrides
from srekit.data.folder import Lists, read_lists, write_lists
from srekit.io.audio import read_duration
from srekit.io.sums import add_arrays, file_names, join_slices, save_sums
from srekit.io.text import write_lines
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.run.build import add_slice
from srekit.run.worker import Job
from tiny_network import write_network

COPIES = (1, 10)
STRIDES = {"train": 17, "enroll": 80, "test": 30}  # one copy fills a batch of training utterances
TRIALS = 200_000  # for each copy, in the run on embeddings
STAGES_SHOWN = 4
JOBS = 40  # whose sums are added

# The UBM's sample is bounded, so its training does not grow. Made-up speakers cannot calibrate.
COMMON = ["ubm={components: 512, init_frames_per_component: 50, init_iterations: 1, iterations: 0}"]
COMMON += ["backend.calibration=[]"]
NO_FUSION = "systems.fusion=none"  # its weights would need calibration; its members do all the work that grows
EXTRACTOR = "extractor={dimension: 100, iterations: 1}"
JFA = ["jfa={iterations: 1, diagonal_iterations: 1, final_iterations: 1}", "backend.channel_factors=30"]
RECIPES = {  # the systems, and their settings
    "sre10": ("wccn-gi", [EXTRACTOR]),
    "sre06": ("crim1", [*JFA, "backend.speaker_factors=50"]),
    "fusion": ("jfa,jfa-linear,ivector", [*JFA, EXTRACTOR, NO_FUSION]),
    "pretrained": ("wccn-cosine", [NO_FUSION]),
}


def write_copies(sample, copies, folder):
    """The sample several times over, under new names. The labels are made up."""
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


def measure(name, work, commands):
    """One run for each number of copies, with one job at a time."""
    runs = [run_recipe(work, *command, "--nj", 1) for command in commands]
    shutil.rmtree(work)

    def listed(figure):
        return ", ".join(f"{figure(run):.1f}" for run in runs)

    parts = [
        f"{listed(lambda run: run.cpu_seconds)} CPU-s",
        f"largest process {listed(lambda run: run.megabytes)} MB",
        f"disk {listed(lambda run: run.stored.total() / 1e6)} MB",
    ]
    for kind, _ in runs[-1].seconds.most_common(STAGES_SHOWN):
        parts.append(f"{kind} {listed(lambda run, kind=kind: run.seconds[kind])} s")
    return Result(name, remark="; ".join(parts))


def growth(bench):
    folder, whole = bench.scratch("growth"), read_lists(bench.wav_lists)
    sample = {part: list(whole.parts[part].values())[::stride] for part, stride in STRIDES.items()}
    hours = sum(read_duration(each.audio, 8000) for utterances in sample.values() for each in utterances) / 3600
    counts = ", ".join(f"{len(utterances)} {part}" for part, utterances in sample.items())
    yield Result(f"{', '.join(map(str, COPIES))} copies of", remark=f"{counts} utterances, {hours:.2f} h")
    for copies in COPIES:
        write_copies(sample, copies, folder / f"lists{copies}")
    for recipe, (systems, settings) in RECIPES.items():
        options = ["--systems", systems, *overrides(*COMMON, *settings)]
        if recipe == "pretrained":
            options += ["--network", write_network(folder / "tiny.onnx")]
        commands = [[ROOT / "egs" / recipe / "run.sh", "--corpus", folder / f"lists{n}", *options] for n in COPIES]
        yield measure(f"{recipe}, {systems}", folder / recipe, commands)
    corpora = (embedding_lists(folder / "vectors", TRIALS * copies) for copies in COPIES)
    commands = ([RUN, "--corpus", corpus, "--systems", "wccn-gi"] for corpus in corpora)
    yield measure(f"PLDA, {TRIALS:,} trials a copy", folder / "trials", commands)
    shutil.rmtree(folder)


def sums(bench):
    """One job's sums stand for them all, so they come from the page cache. A real file system favours slices more."""
    folder, names = bench.scratch("sums"), list(file_names(SubspaceStats).values())
    save_sums(folder, SubspaceStats.zeros(Subspace(np.zeros((COMPONENTS, DIM, RANK), np.float32))))
    size, outputs = sum((folder / name).stat().st_size for name in names), [folder] * JOBS
    alone = cpu_timed(lambda: [add_arrays([each / name for each in outputs]) for name in names])
    jobs = [Job([number], bench.scratch(f"sums/{number}"), 1, folder / "progress") for number in range(JOBS)]
    slowest = max(cpu_timed(add_slice, job, outputs, names, JOBS) for job in jobs)
    joining = cpu_timed(lambda: [join_slices([job.folder / name for job in jobs]) for name in names])
    shutil.rmtree(folder)
    remark = f"the slowest slice {slowest:.2f} s, and joining them {joining:.2f} s"
    yield Result(f"adding {JOBS} sums of {size / 1e6:.0f} MB", slowest + joining, "one by one", alone, remark=remark)
