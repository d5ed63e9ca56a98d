#!/usr/bin/env python3
"""Measure how often a calibrated model refuses ordinary audio, and how often it is fooled by what two strangers share.

  conditions.py WORK LibriSpeech/test-* --genders SPEAKERS.TXT      a trained model, on trees of speaker/session/file
  conditions.py NETWORK.onnx TREE --adapt NEW.npz                   adapted to ten of the speakers, if NEW.npz is new

The speakers are shuffled. The first 10 adapt, the next 20 are those on whom the method was chosen, and others judge.
All degradations are SIMULATED, by ffmpeg and sounds.py. A star marks those that are unlike any copy of the calibration.
Two stars (a dagger in the manual) mark those that were not tried either while the method was chosen.
"""

import use_venv

import argparse
import random
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import sounds
from scipy.signal import butter, sosfilt

from srekit.errors import NoRatio
from srekit.frontend.channels import simulate
from srekit.io.audio import read_audio
from srekit.maths.metrics import evaluate
from srekit.parts.cohort import in_turn
from srekit.verify import Verifier

SEED = sounds.FIRST_HELD_OUT_SEED
ADAPTING, RESERVED = 10, 30
MOST_SECONDS = 12  # of a file that is degraded
CODECS = {  # ffmpeg's options at 8 kHz, and its format
    "GSM call": ("-af highpass=300,lowpass=3400 -c:a libgsm", "gsm"),
    "Opus, 8 kbit/s": ("-c:a libopus -b:a 8k", "ogg"),
    "MP3, 8 kbit/s": ("-c:a libmp3lame -b:a 8k", "mp3"),
    "Speex*": ("-c:a libspeex -b:a 8k", "ogg"),
    "G.723.1*": ("-c:a g723_1 -b:a 6300", "g723_1"),
    "AAC, 8 kbit/s*": ("-c:a aac -b:a 8k", "adts"),
    "G.726, 16 kbit/s": ("-c:a g726 -b:a 16k", "wav"),
    "RealAudio, 8 kbit/s**": ("-c:a real_144", "rm"),
}


def coded(recordings, rate, options, container):
    """They pass through the codec one after another, so that ffmpeg starts only twice."""
    data = np.concatenate([samples / (2 * np.abs(samples).max()) for samples in recordings]).astype("f4").tobytes()
    coding = f"-f f32le -ar {rate} -i - -ar 8000 {options} -f {container} -"
    decoding = f"-f {container.replace('adts', 'aac')} -i - -ar {rate} -f f32le -"
    for words in (coding, decoding):
        data = subprocess.run(
            ["ffmpeg", "-v", "error", *words.split()], input=data, capture_output=True, check=True
        ).stdout
    return np.split(np.frombuffer(data, "f4") * 32768, np.cumsum(list(map(len, recordings)))[:-1])


def degradations(rate):
    """Each takes all the recordings. They share the very same room, noise or tune, which is the worst case."""
    single = {
        "nothing": np.asarray,
        "telephone band": partial(sosfilt, butter(4, (300, 3400), "bandpass", fs=rate, output="sos")),
        "noise 12 dB under": partial(sounds.noisy, snr_db=12, seed=SEED, slope=0.5),
        "a room": lambda samples: simulate(samples, rate, "mic3", np.random.default_rng(SEED)),
        "10% clipped": sounds.clipped,
        "a tune 15 dB under": partial(sounds.under, sound=sounds.make("ensemble", SEED, 15, rate), db=-15),
        "ringing 15 dB under*": partial(sounds.under, sound=sounds.make("modulated_ringback", SEED, 15, rate), db=-15),
        "bursts 15 dB under*": partial(sounds.under, sound=sounds.make("noise_bursts", SEED, 15, rate), db=-15),
        "a siren 15 dB under*": partial(sounds.under, sound=sounds.make("sweep", SEED, 15, rate), db=-15),
        "hum 15 dB under**": partial(sounds.under, sound=np.arange(rate) * 100 / rate % 1 - 0.5, db=-15),
    }
    found = {name: partial(map, spoil) for name, spoil in single.items()}
    return found | {
        name: partial(coded, rate=rate, options=own, container=kind) for name, (own, kind) in CODECS.items()
    }


class Judge:
    """`halves` has, for each speaker, the samples of the files of one session and of the others."""

    def __init__(self, verifier, halves, genders):
        self.verifier = verifier
        self.rate = verifier.model.features.sample_rate
        self.halves = halves
        self.genders = np.array(genders)

    def audio(self, samples):
        return np.rint(samples).clip(-32768, 32767).astype(np.int16), self.rate

    def ratios(self, enrolments, tests):
        """(enrolments, tests), with NaN for a refusal."""
        speakers = {}
        for row, enrolment in enumerate(enrolments):
            with suppress(NoRatio):
                speakers[row] = self.verifier.enrol(list(map(self.audio, enrolment)))
        ratios = np.full((len(enrolments), len(tests)), np.nan)
        if speakers:
            ratios[list(speakers)] = self.verifier.score_all(list(speakers.values()), map(self.audio, tests))
        return ratios

    def report(self, name, enrolments, tests, enrolled, tested):
        """`enrolled` and `tested` number their speakers. A refused pair counts in Cllr as a ratio of 1."""
        ratios = self.ratios(enrolments, tests)
        same = np.equal.outer(enrolled, tested)
        strangers = ~same & np.equal.outer(self.genders[enrolled], self.genders[tested])
        cllr = evaluate(*(np.nan_to_num(ratios[own]) for own in (same, strangers)))["cllr"]
        refused, fooled = np.isnan(ratios[same | strangers]).mean(), np.mean(ratios[strangers] > np.log(10))
        print(f"{name:32}{refused:8.1%}{fooled:8.1%}{cllr:7.3f}{same.sum():6} /{strangers.sum():5}", flush=True)

    def shared(self, names):
        sides = [
            [samples[: MOST_SECONDS * self.rate] for half in own for samples in half[:2]]
            for own in zip(*self.halves, strict=True)
        ]
        speakers = np.arange(len(self.halves)).repeat(2)
        for name, spoil in degradations(self.rate).items():
            if names is None or name in names:
                enrolments, tests = (list(spoil(side)) for side in sides)
                self.report(f"both share {name}", [[samples] for samples in enrolments], tests, speakers, speakers)

    def ordinary(self):
        """A long recording is a speaker's files end to end, repeated if they are too few."""
        everyone = np.arange(len(self.halves))
        firsts, tests = ([own[side][0] for own in self.halves] for side in (0, 1))
        cut = [[samples[: 2 * self.rate] for samples in side] for side in (firsts, tests)]
        self.report("2 s against 2 s", [[samples] for samples in cut[0]], cut[1], everyone, everyone)
        self.report("4 enrolment files", [own[0][:4] for own in self.halves], tests, everyone, everyone)
        pieces = [np.array_split(np.concatenate(own[0]), 16) for own in self.halves[:10]]
        many = [own[0][:16] if len(own[0]) > 14 else split for own, split in zip(self.halves, pieces, strict=False)]
        self.report("16 enrolment files", many, tests, everyone[:10], everyone)
        for seconds, count in ((60, 8), (600, 2)):
            long = [np.resize(np.concatenate(own[0]), seconds * self.rate) for own in self.halves[:count]]
            self.report(
                f"a file against {seconds} s", [[samples] for samples in tests], long, everyone, everyone[:count]
            )

    def without_speech(self):
        for lengths in (2, 3, 8), (1, 1.5):
            recordings = [sounds.make(kind, SEED, seconds, self.rate) for kind in sounds.KINDS for seconds in lengths]
            ratios = self.ratios([[samples] for samples in recordings], recordings)
            given = ratios[np.isfinite(ratios)]
            counts = f"{len(given)} of {ratios.size} pairs get a ratio, {np.sum(given > np.log(10))} over 10"
            print(f"without speech, {lengths} s: {counts}")


def sessions_of(speaker):
    """Without session folders, all files but two stand for one session, and those two for another."""
    files = sorted(speaker.rglob("*.opus")) or sorted(speaker.rglob("*.flac"))
    folders = sorted({file.parent for file in files})
    if folders == [speaker]:
        random.Random(0).shuffle(files)
        return [files[2:], files[:2]]
    return [[file for file in files if file.parent == folder] for folder in folders]


def adapt(network, speakers, model):
    with tempfile.TemporaryDirectory() as scratch:
        for file in (file for speaker in speakers for file in in_turn(sessions_of(speaker))):
            (link := Path(scratch, "ten", file.relative_to(speakers[0].parent))).parent.mkdir(
                parents=True, exist_ok=True
            )
            link.symlink_to(file.resolve())
        command = [use_venv.ROOT / "utils/adapt.py", network, Path(scratch, "ten"), model, "--file-is-session"]
        subprocess.run([*command, "--report", model.with_suffix("")], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("trees", type=Path, nargs="+")
    parser.add_argument("--adapt", type=Path, metavar="NEW.npz")
    parser.add_argument("--genders", type=Path, help="`speaker m|f` lines, or LibriSpeech's SPEAKERS.TXT")
    parser.add_argument("--speakers", type=int, default=20, help="who judge (default: %(default)s)")
    parser.add_argument("--only", nargs="*", metavar="DEGRADATION", help="measure these alone, or with none, the rest")
    args = parser.parse_args()
    speakers = sorted(path for tree in args.trees for path in tree.iterdir() if path.is_dir())
    random.Random(0).shuffle(speakers)
    if args.adapt and not args.adapt.exists():
        adapt(args.model, speakers[:ADAPTING], args.adapt)
    verifier = Verifier(args.adapt or args.model)
    sessions = {speaker.name: sessions_of(speaker) for speaker in speakers[RESERVED:]}
    names = [name for name, own in sessions.items() if sum(len(files) > 1 for files in own) == len(own) > 1][
        : args.speakers
    ]
    read = partial(read_audio, rate=verifier.model.features.sample_rate)
    halves = [
        [[read(str(file)) for file in files[:most]] for files, most in zip(sessions[name], (16, 2), strict=False)]
        for name in names
    ]
    lines = args.genders.read_text().replace("|", " ").splitlines() if args.genders else []
    genders = dict(line.split()[:2] for line in lines if line[:1].isalnum())
    judge = Judge(verifier, halves, [genders.get(name, "") for name in names])
    print(f"{len(names)} speakers{'':21} refused  fooled   Cllr  same / strangers")
    judge.shared(args.only)
    if not args.only:
        judge.ordinary()
        judge.without_speech()


if __name__ == "__main__":
    main()
