"""A network's embeddings, against the loop that a user would write with onnxruntime and kaldi-native-fbank.

As a script it is that loop: embeddings.py NETWORK WAV_SCP THREADS SHARE SHARES
"""

import shutil
import subprocess
import sys
from pathlib import Path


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
        bank.accept_waveform(16000, soxr.resample(samples, rate, 16000).tolist())
        bank.input_finished()
        frames = np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)], np.float32)
        session.run(None, {session.get_inputs()[0].name: (frames - frames.mean(axis=0))[None]})


def embeddings(bench):
    """Ours finds the speech too. The check of int8 is paid once for a run, so it is timed apart."""
    from harness import ROOT, Result, call, timed

    folder, network = bench.scratch("embeddings"), bench.shared / "models/campplus.onnx"
    data = bench.wav_lists / "test"

    def ours():
        shutil.rmtree(folder)
        check = ["--data", bench.wav_lists / "train", "--set", "network.precision=auto"]
        return [
            timed(call, ROOT / "steps/01_network.py", network, folder / "network", *check),
            timed(
                call, ROOT / "steps/06_embeddings.py", data, folder / "test", "--network", folder / "network", "--nj", 2
            ),
        ]

    def loops(threads, count):
        commands = (
            [sys.executable, __file__, network, data / "wav.scp", threads, share, count] for share in range(count)
        )
        assert not any(loop.wait() for loop in [subprocess.Popen(list(map(str, words))) for words in commands])

    (checking, seconds), theirs = bench.side_by_side(
        "embeddings", ours, lambda: [timed(loops, 2, 1), timed(loops, 1, 2)]
    )
    shutil.rmtree(folder)
    work = "CAM++ embeddings of libri8k's test/, two cores"
    yield Result("quantising CAM++, and checking it", checking)
    yield Result(work, seconds, "one loop with two threads", theirs[0])
    yield Result(work, seconds, "two loops with one thread each", theirs[1])


if __name__ == "__main__":
    plain_loop(*sys.argv[1:])
