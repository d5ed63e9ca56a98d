"""Time stamps say where the speech is, and the detector where there are none."""

import numpy as np
import soundfile
from small_lists import noise, write

from helpers import run
from srekit.io.ark import Table, read_scp

TRAIN = {
    "wav.scp": "whole audio/w.wav\nleft audio/call.wav\nright audio/call.wav\n"
    "piped sph2pipe -f wav -p -c 2 {lists}/audio/stem.sph |\nuntimed audio/u.wav\n",
    "reco2file_and_channel": "whole whole A\nleft call A\nright call B\npiped other B\nuntimed untimed A\n",
    "segments": "w1 whole 0 1\nw2 whole 1 3\nl left 0 3\nr right 0 3\np piped 0 3\nu untimed 0 3\n",
    "utt2spk": "w1 1\nw2 1\nl 13\nr zoë\np zoë\nu 13\n",
    "ctm": "whole A 0.5 1.0 across\nwhole A 1.5 0.5 <sil>\nwhole A 2.5 0.3 late\ncall A 0.2 0.5 hello\n"
    "call B 1.0 0.5 hi\ncall B 1.3 0.7 there\nstem A 0.1 0.5 unheard\nstem B 2.0 0.6 piped\n",
}
SPEECH = {"w1": [(0.5, 1)], "w2": [(0, 0.5), (1.5, 1.8)], "l": [(0.2, 0.7)], "r": [(1, 2)], "p": [(2, 2.6)]}


def test_time_stamps_follow_segments_sides_and_sph2pipe_lines(lists, tmp_path):
    for name, channels in {"w.wav": 1, "call.wav": 2, "stem.sph": 2}.items():
        noise(lists / "audio" / name, 3, channels=channels)
    samples = np.random.default_rng(0).normal(0, 0.1, 24000) * np.repeat([0.01, 1, 0.01], 8000)
    soundfile.write(lists / "audio/u.wav", samples, 8000)
    write(lists / "train", {name: text.format(lists=lists) for name, text in TRAIN.items()})
    write(lists, {"enroll/ctm": "e1 A 0 1 a\ne2 A 0 1 b\n", "test/ctm": "t1 A 0 1 a\nt2 A 0 1 b\n"})
    work = tmp_path / "work"
    run("egs/sre06/run.sh", "--corpus", lists, "--work", work, "--stop-stage", 1, "--nj", 1)

    speech = Table(read_scp(work / "features/train/vad.scp"))
    for key, spans in SPEECH.items():
        centres = 0.0125 + 0.01 * np.arange(len(speech[key]))
        expected = np.any([(start <= centres) & (centres < end) for start, end in spans], axis=0)
        assert speech[key].tolist() == expected.tolist(), key
    assert speech["u"][105:195].all()
    assert speech["u"].sum() < 130
