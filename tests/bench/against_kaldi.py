"""The recipes against Kaldi's i-vector chain, whole and piece by piece."""

import shutil
from functools import cache, partial

import numpy as np
from harness import ROOT, Result, call, cpu_timed, one_core, timed, write_table

from helpers import logged_commands, read_results
from srekit.config_files import file_layer, load_config
from srekit.io.ark import Table, TableWriter, read_scp
from srekit.io.audio import read_audio
from srekit.io.kaldi_models import write_gmm, write_plda
from srekit.io.models import ParameterSet, save_models
from srekit.io.text import read_pairs, write_lines, write_pairs
from srekit.maths import gmm, subspace
from srekit.maths.plda import Plda
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.parts.moments import batches, stack_moments
from srekit.run.worker import dump

RUN = ROOT / "egs/sre10/run.sh"
RECIPES = {  # the options, and the system whose EER is shown
    "sre10": (["--conf", "small", "--systems", "wccn-gi"], "wccn-gi"),
    "sre06": (["--conf", "small"], "crim1"),
    "fusion": ([], "fusion"),
}
COMPONENTS, DIM, RANK = 2048, 60, 400
MINUTES, UTTERANCE_FRAMES = 44, 6000  # of real speech, in utterances of a minute
UTTERANCES = (1024, 4096)
KALDI_SAMPLES = (4, 132)  # utterances; the line through their times is followed to UTTERANCES
EXTRACTORS = ("ivector-extract", "ivector-extract --compute-objf-change=false")  # by default it adds a diagnostic
TRIALS, KALDI_SHARE = 6_000_000, 10


def recipe(bench):
    """Each recipe from WAV to its table, cold and on two cores, against one run of Kaldi's i-vector chain."""
    work, lists, remarks = bench.folder / "recipe", bench.wav_lists, {}

    def cold(name):
        options, system = RECIPES[name]
        shutil.rmtree(work, ignore_errors=True)
        seconds = timed(call, ROOT / "egs" / name / "run.sh", "--corpus", lists, "--work", work, *options, "--nj", 2)
        eer = next(row["eer"] for (each, _), row in read_results(work).items() if each == system and row["eer"])
        stored = sum(path.stat().st_size for path in work.rglob("*") if path.is_file())
        remarks[name] = f"{stored / 1e9:.2f} GB of disk; EER of {system} {eer}%"
        return seconds

    kaldi = partial(timed, call, bench.shared / "peers/kaldi_baseline.sh", lists, bench.scratch("kaldi-recipe"))
    ours, theirs = bench.side_by_side("recipe", lambda: list(map(cold, RECIPES)), kaldi)
    shutil.rmtree(bench.folder / "kaldi-recipe")
    for (name, (options, _)), seconds in zip(RECIPES.items(), ours, strict=True):
        title = " ".join([name, *options])
        yield Result(f"{title}, libri8k to the table", seconds, "kaldi_baseline.sh", theirs, remark=remarks[name])


def some_features(bench, stride):
    front_end = load_config([file_layer(ROOT / "egs/sre10/conf/base.yaml")]).features
    for key, path in list(read_pairs(bench.wav_lists / "train/wav.scp").items())[::stride]:
        yield key, front_end.with_deltas(front_end(read_audio(path, 8000)).normalised)


def features(bench):
    """Our step, with its start-up, against the programs and options of the Kaldi baseline. Neither adds deltas."""
    folder, lists = bench.scratch("features"), bench.wav_lists
    files = {key: file for scp in lists.glob("*/wav.scp") for key, file in read_pairs(scp).items()}
    write_pairs(folder / "wav.scp", files.items())
    for name, pairs in {"wav.scp": files.items(), "utt2spk": zip(files, files, strict=True)}.items():
        write_pairs(folder / "data" / name, pairs)
    script = """cd "$0" && set -eo pipefail
        compute-mfcc-feats --sample-frequency=8000 --low-freq=20 --high-freq=3700 --num-ceps=20 scp:wav.scp ark:raw
        compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 ark:raw ark:vad
        apply-cmvn-sliding --center=true --cmn-window=300 ark:raw ark:- |
        select-voiced-frames ark:- ark:vad ark:feats"""
    step = [ROOT / "steps/01_features.py", "--nj", 1, "--force", folder / "data", folder / "ours"]
    step += ["--conf", ROOT / "egs/sre10/conf/base.yaml"]
    kaldi = ["bash", "-c", script, folder]
    with one_core():
        ours, theirs = bench.side_by_side("features", *(partial(cpu_timed, call, *each) for each in (step, kaldi)))
    shutil.rmtree(folder)
    yield Result("16.6 h of audio to normalised speech frames", ours, "four Kaldi programs", theirs)


@cache
def paper_ubm(bench):
    """Real frames, in one-minute utterances, and a UBM of the paper's size that roughly fits them."""
    frames = np.vstack([each for _, each in some_features(bench, 9)])
    chosen = frames[np.random.default_rng(0).choice(len(frames), COMPONENTS, replace=False)].astype(float)
    ubm = gmm.Gmm(
        np.full(COMPONENTS, 1 / COMPONENTS), chosen, np.tile(frames.var(axis=0, dtype=float), (COMPONENTS, 1))
    )
    ubm = gmm.maximise(ubm, gmm.accumulate(ubm, frames))
    folder, minutes = bench.scratch("paper"), np.split(frames[: MINUTES * UTTERANCE_FRAMES], MINUTES)
    write_gmm(folder / "ubm", ubm)
    return folder, ubm, write_table(folder, "feats", ((f"u{n:03}", each) for n, each in enumerate(minutes)))


def ubm_statistics(bench):
    folder, ubm, scp = paper_ubm(bench)
    table = Table(read_scp(scp))
    kaldi = ["gmm-global-acc-stats", folder / "ubm", f"scp:{scp}", folder / "ubm.acc"]

    def accumulate():
        return cpu_timed(lambda: [gmm.accumulate(ubm, frames) for frames in table.values()])

    with one_core():
        ours, theirs = bench.side_by_side("ubm", accumulate, partial(cpu_timed, call, *kaldi))
    frames = len(table) * UTTERANCE_FRAMES
    flops = 2 * frames * COMPONENTS * (1 + 2 * DIM)
    yield Result(f"UBM statistics, 2048 x 60, {frames // 6000} min", ours, "gmm-global-acc-stats", theirs, flops)


def _time_kaldi_extractor(folder, scp):
    """Seconds of the E-step and of extraction for each of UTTERANCES, with the model's loading counted once."""
    locations = list(read_scp(scp).values())
    entries = [(f"u{n:03}", locations[n % len(locations)]) for n in range(max(KALDI_SAMPLES))]
    write_pairs(some := folder / "some.scp", entries)
    call("gmm-global-get-post", "--n=20", "--min-post=0.025", folder / "ubm", f"scp:{some}", f"ark:{folder}/post")
    call("gmm-global-to-fgmm", folder / "ubm", folder / "fgmm")
    call("ivector-extractor-init", f"--ivector-dim={RANK}", "--use-weights=false", folder / "fgmm", folder / "ie")
    times = []
    for count in KALDI_SAMPLES:
        write_pairs(some, entries[:count])
        inputs = ["--num-threads=1", folder / "ie", f"scp:{some}", f"ark,s,cs:{folder}/post"]
        estep = timed(call, "ivector-extractor-acc-stats", *inputs, folder / "ie.acc")
        (folder / "ie.acc").unlink()
        extract = [*inputs, f"ark:{folder}/ivectors"]
        times.append([estep, *(timed(call, *program.split(), *extract) for program in EXTRACTORS)])
    slope, start = np.polyfit(KALDI_SAMPLES, times, 1)
    return [list(start + slope * count) for count in UTTERANCES]


def extractor(bench):
    """What one job of stage 5 and of stage 6 does: load the model, stream the statistics, write the result."""
    folder, ubm, scp = paper_ubm(bench)
    distinct = [gmm.baum_welch(ubm, frames, 1) for frames in Table(read_scp(scp)).values()]
    entries = ((f"u{n:04}", distinct[n % len(distinct)]) for n in range(max(UTTERANCES)))
    table = Table(read_scp(write_table(folder, "stats", entries)))
    save_models(folder, {"T": subspace.random_subspace(COMPONENTS, DIM, RANK, 0.1, np.random.default_rng(0))})

    def moments(batch):
        return stack_moments((table[key] for key in batch), len(batch), DIM)

    def e_step(keys):
        stats = SubspaceStats.zeros(model := ParameterSet.of_folders(folder).load("T", Subspace))
        for batch in batches(keys):
            subspace.accumulate(model, *moments(batch), stats)
        dump(stats, folder / "T.acc")

    def extract(keys):
        model = ParameterSet.of_folders(folder).load("T", Subspace)
        with TableWriter(folder, "ours") as writer:
            for batch in batches(keys):
                writer.write_all(zip(batch, subspace.posterior_means(model, *moments(batch)), strict=True))

    def both(count):
        seconds = [timed(function, list(table)[:count]) for function in (e_step, extract)]
        (folder / "T.acc").unlink()  # as in a job, there is no old file to replace
        return seconds

    with one_core():
        kaldi = partial(_time_kaldi_extractor, folder, scp)
        times = bench.side_by_side("extractor", lambda: list(map(both, UTTERANCES)), kaldi)
    for count, ours, theirs in zip(UTTERANCES, *times, strict=True):
        flops = count * COMPONENTS * RANK * (RANK + 1 + 2 * DIM)
        size = f"2048 x 60 x 400, {count} one-minute utterances"
        yield Result(f"extractor E-step, {size}", ours[0], "ivector-extractor-acc-stats", theirs[0], 2 * flops)
        for program, seconds in zip(EXTRACTORS, theirs[1:], strict=True):
            yield Result(f"extraction, {size}", ours[1], program, seconds, flops)


def embedding_lists(folder, trials, models=10_000, tests=20_000):
    """Random vectors of RANK dimensions, and a random choice of trials among them, in order of model."""
    rng = np.random.default_rng(0)
    for part, count, each in (("train", 4000, 4), ("enroll", models, 1), ("test", tests, 1)):
        keys = [f"{part}{n:06}" for n in range(count)]
        vectors = np.repeat(rng.standard_normal((count // each, RANK)), each, axis=0) + rng.standard_normal(
            (count, RANK)
        )
        write_pairs(folder / part / "utt2spk", ((key, keys[n - n % each]) for n, key in enumerate(keys)))
        write_table(folder / part, "embeddings", zip(keys, vectors.astype(np.float32), strict=True))
    pairs = ((m, t) for m in range(models) for t in rng.choice(tests, trials // models, replace=False).tolist())
    write_lines(folder / "trials", (f"enroll{m:06} test{t:06}" for m, t in pairs))
    return folder


def plda(bench):
    folder = bench.scratch("plda")
    lists, work = embedding_lists(folder / "lists", TRIALS), folder / "work"
    call(RUN, "--corpus", lists, "--work", work, "--systems", "wccn-gi", "--stop-stage", 10)
    write_plda(folder / "plda", ParameterSet.of_folders(work / "backend/wccn-gi/pooled").load("plda", Plda))

    def kaldi(count):
        sides = [f"scp:{lists / part}/embeddings.scp" for part in ("enroll", "test")]
        call("bash", "-c", f'head -n {count} "$0" > "$1"', lists / "trials", folder / "some")
        files = [folder / "plda", *sides, folder / "some", folder / "out"]
        return timed(call, "ivector-plda-scoring", "--normalize-length=false", *files)

    def scaled():
        start = kaldi(1)
        return start + (kaldi(TRIALS // KALDI_SHARE) - start) * KALDI_SHARE

    steps = ("protocol/", "enrolment/", "raw/", "scores/")  # all that lies between the checked list and the score file
    commands = [words for output, words in logged_commands(work).items() if output.startswith(steps)]

    def score():
        for words in commands:
            call(*words, "--nj", 1, "--force")

    with one_core():
        ours, theirs = bench.side_by_side("plda", partial(timed, score), scaled)
    shutil.rmtree(folder)
    yield Result("6 million PLDA trials, 400 dimensions, list to score file", ours, "ivector-plda-scoring", theirs)
