#!/usr/bin/env python3
"""Measure the search for a speaker among several voices, on MADE conversations: readers or actors cut into turns.

  single    how many of libri8k's tests and enrolments, and of CREMA-D's actors, are split or refused
  two       the EER on conversations of two readers of one gender: whole, diarised, and with the true turns
  turns     who spoke when among two to four voices, judged by pyannote.metrics (pip install it first)
  hour      the time and memory of utils/diarise.py on six minutes and on an hour; run it alone, since a child's peak
            memory starts from its parent's

The limits were chosen on libri8k's train/ and on every other actor. This uses test/, enroll/ and the other actors.
"""

import use_venv

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from srekit.data.datadir import by_speaker
from srekit.errors import SeveralVoices
from srekit.io.audio import read_audio, write_audio
from srekit.maths.metrics import equal_error_rate, roc
from srekit.recordings import as_recordings
from srekit.scorer import one_of
from srekit.verify import Excerpt, Verifier, read_utterances

ROOT = Path(__file__).resolve().parents[2]
RATE = 8000
TURN_SECONDS = (1.5, 5)
SECONDS_A_VOICE = 15


def person(name):
    return name.split("-")[0]


def chapter(name):
    return "-".join(name.split("-")[:2])


@cache
def joined(files):
    return np.concatenate([read_audio(str(file), RATE) for file in files]).clip(-32768, 32767).astype(np.int16)


def converse(sessions, seconds, rng):
    """Return the samples, and the (start, end, voice) of each turn. Turns are cut anywhere, and never overlap."""
    audio = [joined(files) for files in sessions]
    used = [int(rng.integers(len(samples))) for samples in audio]  # a session that runs out starts again
    pieces, turns, end, voice = [], [], 0, 0
    while end < seconds * RATE:
        voice = len(turns) if len(turns) < len(audio) else (voice + rng.integers(1, len(audio))) % len(audio)
        length = int(rng.uniform(*TURN_SECONDS) * RATE)
        pieces.append(audio[voice].take(used[voice] + np.arange(length), mode="wrap"))
        turns.append((end, end + length, voice))
        used[voice] += length
        end += length
    return np.concatenate(pieces), turns


class Bench:
    def __init__(self, args):
        self.args = args
        self.verifier = Verifier(args.model, args.system)
        self.tests = list(read_utterances(args.libri8k / "test").values())
        self.enrolments = by_speaker(read_utterances(args.libri8k / "enroll").values())
        self.genders = {person(name): group[0].gender for name, group in self.enrolments.items()}
        chapters = {}
        for test in self.tests:
            chapters.setdefault(chapter(test.id), []).append(test.audio)
        self.readers = {name: tuple(files) for name, files in chapters.items() if len(files) >= 5}
        folders = sorted(path for path in (args.wide16k / "crema-d").iterdir() if path.is_dir())[1::2]
        self.actors = {folder.name: tuple(sorted(folder.glob("*.opus"))) for folder in folders}
        self.speakers = None

    def draw(self, sessions, count, rng):
        """Return sessions of different people, who have one gender if that is known."""
        order = rng.permutation(list(sessions)).tolist()
        gender = self.genders.get(person(order[0]))
        return list({person(name): name for name in order if self.genders.get(person(name)) == gender}.values())[:count]

    def enrol(self):
        """Return how many enrolments are refused. Those are then trusted, so that all the trials stay."""

        def attempt(group):
            try:
                return self.verifier.enrol(group), False
            except SeveralVoices:
                return self.verifier.enrol(group, trust=True), True

        if self.speakers is None:
            self.speakers, self.refused = zip(*self.verifier.scorer.map(attempt, self.enrolments.values()), strict=True)
        return sum(self.refused)

    def scores(self, tests):
        """Return the ratios before their bounds, (speakers, tests), and the number of voices in each test."""
        self.enrol()
        scored = list(self.verifier.scorer.score(self.speakers, tests))
        scores = np.column_stack([one_of(test.values) for test in scored])
        return np.nan_to_num(scores), np.array([len(test.voices) for test in scored])

    def errors(self, scores, chapters):
        """The trials are those within a gender and across chapters. `chapters` has those behind each test."""
        targets, nontargets = [], []
        for model, row in zip(self.enrolments, scores, strict=True):
            for own, score in zip(chapters, row, strict=True):
                if model not in own and self.genders[person(model)] == self.genders[person(own[0])]:
                    (targets if person(model) in map(person, own) else nontargets).append(score)
        eer = equal_error_rate(*roc(np.array(targets), np.array(nontargets)))
        return f"EER {eer:.2f}%; {np.mean(np.less(targets, 0)):.1%} of {len(targets)} true pairs have a ratio under 1"

    def single(self):
        tests = self.tests[:: self.args.every]
        chapters = [[chapter(test.id)] for test in tests]
        scores, voices = self.scores(tests)
        split = np.flatnonzero(voices > 1)
        print(f"libri8k: {len(split)} of {len(tests)} tests split; {self.enrol()} of {len(self.speakers)} refused")
        print(f"  diarised: {self.errors(scores, chapters)}")
        if len(split):
            scores[:, split] = self.scores([Excerpt(tests[place], speakers=1) for place in split])[0]
        print(f"  as one voice: {self.errors(scores, chapters)}")

        diariser = self.verifier.scorer.diariser

        def is_refused(audios):
            try:
                diariser.check_enrolment(list(map(diariser.prepare, as_recordings(audios))))
            except SeveralVoices:
                return True
            return False

        actors = list(self.actors.values())
        split = sum(len(diariser(*as_recordings([(joined(files), RATE)]))) > 1 for files in actors)
        print(f"CREMA-D, 16 sentences: {split} of {len(actors)} split; {sum(map(is_refused, actors))} refused")
        people = {}
        for name, group in self.enrolments.items():
            people.setdefault(person(name), []).append(group[0])
        days = [firsts for firsts in people.values() if len(firsts) > 1]
        print(f"a file of each chapter of one reader: {sum(map(is_refused, days))} of {len(days)} refused")
        rng = np.random.default_rng(0)
        pairs = [[self.enrolments[name][0] for name in self.draw(self.enrolments, 2, rng)] for _ in range(40)]
        print(f"a file each of two readers of one gender: {sum(map(is_refused, pairs))} of {len(pairs)} refused")

    def two(self):
        rng = np.random.default_rng(0)
        pairs = [self.draw(self.readers, 2, rng) for _ in range(120)]
        calls = [converse([self.readers[name] for name in pair], 2 * SECONDS_A_VOICE, rng) for pair in pairs]
        scores, voices = self.scores([(samples, RATE) for samples, _ in calls])
        print(f"{len(calls)} made conversations of two; voices found: {np.bincount(voices)[1:].tolist()} of 1, 2, ...")
        print(f"  diarised: {self.errors(scores, pairs)}")
        sides = [
            np.concatenate([samples[start:end] for start, end, own in turns if own == voice])
            for samples, turns in calls
            for voice in (0, 1)
        ]
        scores = self.scores([Excerpt((samples, RATE), speakers=1) for samples in sides])[0]
        print(f"  true turns: {self.errors(one_of(scores.reshape(-1, 2)).reshape(len(scores), -1), pairs)}")
        scores = self.scores([Excerpt((samples, RATE), speakers=1) for samples, _ in calls])[0]
        print(f"  whole: {self.errors(scores, pairs)}")

    def diarise(self, files, out):
        """Run the command, and return its seconds on the clock and what it used."""
        system = ["--system", self.args.system] if self.args.system else []
        started = time.monotonic()
        process = subprocess.Popen([sys.executable, ROOT / "utils/diarise.py", self.args.model, *files, out, *system])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.monotonic() - started, usage

    def judge(self, references, rttm):
        """The made turns include their pauses, so only the confusion means anything. There is no collar."""
        from pyannote.core import Annotation, Segment
        from pyannote.metrics.diarization import DiarizationErrorRate

        metric = DiarizationErrorRate()
        rows = [line.split() for line in rttm.read_text().splitlines()]
        counted = 0
        for name, turns in references.items():
            reference, found = Annotation(), Annotation()
            for start, end, voice in turns:
                reference[Segment(start / RATE, end / RATE)] = str(voice)
            for row in (row for row in rows if row[1] == name):
                found[Segment(float(row[3]), float(row[3]) + float(row[4]))] = row[7]
            metric(reference, found, uem=reference.get_timeline().support())
            counted += len(found.labels()) == len(reference.labels())
        confused = metric["confusion"] / (metric["confusion"] + metric["correct"])
        left_out = metric["missed detection"] / metric["total"]
        return (
            f"{confused:.1%} confused, {left_out:.1%} left out as pauses; right count in {counted} of {len(references)}"
        )

    def write_call(self, path, sessions, count, seconds, rng):
        samples, turns = converse([sessions[name] for name in self.draw(sessions, count, rng)], seconds, rng)
        write_audio(path, samples, RATE)
        return turns

    def turns(self):
        for corpus, sessions in (("libri8k", self.readers), ("CREMA-D", self.actors)):
            rng = np.random.default_rng(0)
            with tempfile.TemporaryDirectory() as name:
                files = {Path(name, f"{number}.wav"): 2 + number % 3 for number in range(30)}
                references = {
                    file.stem: self.write_call(file, sessions, count, count * SECONDS_A_VOICE, rng)
                    for file, count in files.items()
                }
                self.diarise(files, Path(name, "out"))
                print(f"{corpus}, 2 to 4 voices: {self.judge(references, Path(name, 'out/rttm'))}")

    def hour(self):
        for minutes in (6, 60):
            with tempfile.TemporaryDirectory() as name:
                turns = self.write_call(Path(name, "a.wav"), self.readers, 4, 60 * minutes, np.random.default_rng(0))
                wall, usage = self.diarise([Path(name, "a.wav")], Path(name, "out"))
                cost = f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {wall:.0f} s, {usage.ru_maxrss / 1024:.0f} MB"
                print(f"{minutes} minutes of 4 voices: {cost}; {self.judge({'a': turns}, Path(name, 'out/rttm'))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="an 8 kHz model that was trained on libri8k")
    parser.add_argument("parts", nargs="+", choices=["single", "two", "turns", "hour"])
    parser.add_argument("--system")
    parser.add_argument("--libri8k", type=Path, default=ROOT.parent / "shared/libri8k")
    parser.add_argument("--wide16k", type=Path, default=ROOT.parent / "shared/wide16k")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="for single, take every Nth test")
    args = parser.parse_args()
    threadpool_limits(1)
    sys.stdout.reconfigure(line_buffering=True)
    bench = Bench(args)
    for part in args.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
