"""How time, memory and disk grow with the data. The models are small, so that this takes a few minutes."""

import shutil
from dataclasses import replace
from itertools import product

import numpy as np
from against_kaldi import COMPONENTS, DIM, RANK, RUN, embedding_lists
from harness import ROOT, Result, call, cpu_timed, run_measured, run_recipe

from helpers import overrides
from srekit.data.datadir import Utterance, by_session, by_speaker, write_datadir
from srekit.data.folder import Lists, read_lists, write_lists
from srekit.io.audio import read_audio, read_duration, write_audio
from srekit.io.text import write_lines
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.parts.cohort import in_turn
from srekit.run.build import SUMS_A_JOB, add_files
from srekit.run.worker import dump
from tiny_network import write_network

COPIES = (1, 10)
STRIDES = {"train": 17, "enroll": 80, "test": 30}  # one copy fills a batch of training utterances
TRIALS = 200_000  # for each copy, in the run on embeddings
STAGES_SHOWN = 4
JOBS = 40  # whose sums are added
RATE = 8000
LONG_SECONDS, SEGMENT_SECONDS = 960, 2  # of the one long recording, and of each of its segments
SEGMENTS, FILES, ADAPTATION_RECORDINGS = 48, 60, 300  # in one copy
KNOWN_SPEAKERS = 100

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


def sample_of(whole, copy):
    """Each copy has other recordings, since a recipe refuses duplicates."""
    return {
        part: list(whole.parts[part].values())[copy::stride][: len(whole.parts[part]) // stride]
        for part, stride in STRIDES.items()
    }


def write_copies(whole, copies, folder):
    """So many samples of the lists, with made-up labels."""
    parts, trials = {part: {} for part in STRIDES}, []
    for copy in range(copies):
        sample = sample_of(whole, copy)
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
    return compared(name, runs)


def compared(name, runs):
    def listed(figure):
        return ", ".join(f"{figure(run):.1f}" for run in runs)

    parts = [
        f"{listed(lambda run: run.cpu_seconds)} CPU-s",
        f"largest process {listed(lambda run: run.megabytes)} MB",
    ]
    if runs[-1].stored:
        parts.append(f"disk {listed(lambda run: run.stored.total() / 1e6)} MB")
    for kind, _ in runs[-1].seconds.most_common(STAGES_SHOWN):
        parts.append(f"{kind} {listed(lambda run, kind=kind: run.seconds[kind])} s")
    return Result(name, remark="; ".join(parts))


def growth(bench):
    folder, whole = bench.scratch("growth"), read_lists(bench.wav_lists)
    sample = sample_of(whole, 0)
    hours = sum(read_duration(each.audio, 8000) for utterances in sample.values() for each in utterances) / 3600
    counts = ", ".join(f"{len(utterances)} {part}" for part, utterances in sample.items())
    yield Result(f"{', '.join(map(str, COPIES))} copies of", remark=f"{counts} utterances, {hours:.2f} h")
    for copies in COPIES:
        write_copies(whole, copies, folder / f"lists{copies}")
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
    yield from growth_in_use(bench)


def by_id(utterances):
    return {utterance.id: utterance for utterance in utterances}


def segments_of_one_recording(path, utterances):
    """Join the utterances into one long file, and return its segments."""
    samples = np.concatenate([read_audio(utterance.audio, RATE) for utterance in utterances])
    write_audio(path, samples[: LONG_SECONDS * RATE], RATE)
    starts = range(0, LONG_SECONDS, SEGMENT_SECONDS)
    return [Utterance(f"at{at:03}", f"at{at:03}", "long", str(path), (at, at + SEGMENT_SECONDS)) for at in starts]


def growth_in_use(bench):
    """A small trained model is given ten times the segments, the files and the recordings to adapt to."""
    shutil.rmtree(bench.scratch("growth-in-use"))
    folder, whole = bench.scratch("growth-in-use"), read_lists(bench.wav_lists)
    script, model = ROOT / "egs/sre10/run.sh", folder / "model.npz"
    write_copies(whole, 1, folder / "lists")
    sizes = overrides("ubm.components=64", "extractor.dimension=50", "systems.wccn-gi.scoring=cosine")
    run_recipe(folder / "trained", script, "--corpus", folder / "lists", "--systems", "wccn-gi", *sizes)
    call(ROOT / "utils/export_model.py", folder / "trained", model)

    known = by_id(group[0] for group in list(by_speaker(whole.parts["enroll"].values()).values())[:KNOWN_SPEAKERS])
    files = list(whole.parts["test"].values())
    segments = segments_of_one_recording(folder / "long.wav", files[:300])
    for kind, (tests, count) in {"segments": (segments, SEGMENTS), "files": (files, FILES)}.items():
        corpora = [folder / f"{kind}{copies}" for copies in COPIES]
        for corpus, copies in zip(corpora, COPIES, strict=True):
            chosen = by_id(tests[: count * copies])
            write_lists(corpus, Lists({"train": {}, "enroll": known, "test": chosen}))
            write_lines(corpus / "trials", map(" ".join, product(by_speaker(known.values()), chosen)))
        commands = ([script, "--model", model, "--corpus", corpus] for corpus in corpora)
        yield measure(f"--model, {count} {kind} a copy", folder / "evaluated", commands)
        runs = [run_measured(ROOT / "utils/identify.py", model, lists / "enroll", lists / "test") for lists in corpora]
        yield compared(f"identify.py, {count} {kind} a copy", runs)

    speakers = map(by_session, by_speaker(whole.parts["train"].values()).values())
    recordings = in_turn([in_turn(sessions) for sessions in speakers if len(sessions) > 1])
    runs = []
    for copies in COPIES:
        write_datadir(data := folder / f"users{copies}", by_id(recordings[: ADAPTATION_RECORDINGS * copies]))
        runs.append(run_measured(ROOT / "utils/adapt.py", model, data, data / "adapted.npz"))
    yield compared(f"adapt.py, {ADAPTATION_RECORDINGS} recordings a copy, of {len(recordings):,}", runs)
    shutil.rmtree(folder)


def sums(bench):
    """One job's sums stand for them all, so they come from the page cache."""
    path = bench.scratch("sums") / "sums"
    dump(SubspaceStats.zeros(Subspace(np.zeros((COMPONENTS, DIM, RANK), np.float32))), path)
    size = path.stat().st_size
    alone, group, last = (cpu_timed(add_files, [path] * count) for count in (JOBS, SUMS_A_JOB, JOBS // SUMS_A_JOB))
    path.unlink()
    remark = f"a job adds {SUMS_A_JOB} in {group:.2f} s, and the step adds their results in {last:.2f} s"
    yield Result(f"adding {JOBS} sums of {size / 1e6:.0f} MB", group + last, "one by one", alone, remark=remark)
