"""A network's embeddings, against the loop that a user would write with onnxruntime and kaldi-native-fbank.

As a script it is that loop: embeddings.py NETWORK WAV_SCP THREADS SHARE SHARES
"""

import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

STRIDE = 6  # of the models of enroll/, and of the utterances of test/


def plain_loop(network, scp, threads, share, shares):
    import kaldi_native_fbank
    import numpy as np
    import onnxruntime
    import soundfile
    import soxr

    settings, options = onnxruntime.SessionOptions(), kaldi_native_fbank.FbankOptions()
    settings.intra_op_num_threads, options.frame_opts.dither, options.mel_opts.num_bins = int(threads), 0, 80
    session = onnxruntime.InferenceSession(network, settings)
    for line in Path(scp).read_text().splitlines()[int(share) :: int(shares)]:
        samples, rate = soundfile.read(line.split(maxsplit=1)[1], dtype="float32")
        bank = kaldi_native_fbank.OnlineFbank(options)
        bank.accept_waveform(16000, (32768 * soxr.resample(samples, rate, 16000)).tolist())
        bank.input_finished()
        frames = np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)], np.float32)
        session.run(None, {"feats": (frames - frames.mean(axis=0))[None]})


def _sample(bench, corpus):
    """Lists without train/, and one wav.scp of all their audio."""
    from srekit.data.folder import read_lists, write_lists
    from srekit.data.protocol import trials_among
    from srekit.io.text import write_pairs
    from srekit.io.trials import read_trials, write_trials

    lists = read_lists(bench.wav_lists)
    trials = read_trials(lists.conditions["all"])
    trials = trials_among(trials, set(trials.models[::STRIDE]), set(trials.tests[::STRIDE]))
    used = {"train": set(), "enroll": set(trials.models), "test": set(trials.tests)}
    parts = {
        part: {key: each for key, each in data.items() if {key, each.speaker} & used[part]}
        for part, data in lists.parts.items()
    }
    write_lists(corpus, replace(lists, parts=parts))
    write_trials(corpus / "trials/all", trials)
    write_pairs(
        scp := corpus.with_suffix(".scp"), ((key, each.audio) for data in parts.values() for key, each in data.items())
    )
    return scp


def embeddings(bench):
    """Ours is the whole of run.sh up to stage 6, with its checks and the speech detector."""
    from harness import ROOT, Result, call, timed

    folder, network = bench.scratch("embeddings"), bench.shared / "models/campplus.onnx"
    scp = _sample(bench, folder / "lists")

    def ours():
        shutil.rmtree(folder / "work", ignore_errors=True)
        options = ["--corpus", folder / "lists", "--work", folder / "work", "--network", network, "--nj", 2]
        return timed(call, ROOT / "egs/pretrained/run.sh", *options, "--stop-stage", 6)

    def loops(threads, count):
        commands = ([sys.executable, __file__, network, scp, threads, share, count] for share in range(count))
        assert not any(each.wait() for each in [subprocess.Popen(list(map(str, words))) for words in commands])

    seconds, theirs = bench.side_by_side(
        "embeddings", ours, lambda: [timed(partial(loops, *each)) for each in [(2, 1), (1, 2)]]
    )
    work = f"CAM++ embeddings of {len(scp.read_text().splitlines())} utterances, two cores"
    shutil.rmtree(folder)
    yield Result(work, seconds, "one loop with two threads", theirs[0])
    yield Result(work, seconds, "two loops with one thread each", theirs[1])


if __name__ == "__main__":
    plain_loop(*sys.argv[1:])
