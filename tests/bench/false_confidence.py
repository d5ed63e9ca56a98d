#!/usr/bin/env python3
"""Measure how often a calibrated model gives a ratio that it should not, and refuses one that it should give.

All sounds and degradations are SIMULATED, with seeds that nothing was tuned on. A star marks the kinds that nothing
was tuned on either. A pair is accepted if it gets a ratio, and that reaches 2.29.
"""

import use_venv

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from functools import cache, partial
from pathlib import Path

import numpy as np
import sounds
from scipy.signal import butter, sosfilt

from srekit.data.datadir import by_speaker, write_datadir
from srekit.data.folder import read_lists
from srekit.errors import NoRatio, NoSpeech
from srekit.io.audio import cut_span, read_audio
from srekit.io.trials import TARGET, read_trials
from srekit.maths.metrics import SRE06
from srekit.verify import Verifier

SEED = sounds.FIRST_HELD_OUT_SEED
SOUNDS_OF_A_KIND, SOUND_SECONDS = 3, 20
ALLOWANCE = 1 / 50


@cache
def samples_of(utterance):
    return cut_span(read_audio(utterance.audio, sounds.RATE, utterance.side), sounds.RATE, utterance.span)


def as_audio(samples):
    return np.rint(samples).clip(-32768, 32767).astype(np.int16), sounds.RATE


def starred(kind):
    return kind + "*" * (kind in sounds.HELD_OUT)


def degradations():
    """By name. Both sides of a pair share the very same sound, which is the worst case."""
    found = {}
    for kind in ("ringback", "modulated_ringback", "chords", "bells", "ensemble"):
        found[f"{starred(kind)} before"] = partial(sounds.before, sound=sounds.make(kind, SEED))
    for kind, db in (("band", -10), ("bells", -10), ("ensemble", -10), ("vibrato", -20), ("ensemble", -20)):
        found[f"{starred(kind)} {-db} dB under"] = partial(sounds.under, sound=sounds.make(kind, SEED), db=db)
    for colour, slope, db in (("white", 0, 10), ("white", 0, 20), ("pink", 1, 15), ("brown*", 2, 10)):
        found[f"{colour} noise {db} dB under"] = partial(sounds.noisy, snr_db=db, seed=SEED, slope=slope)
    for share in (0.01, 0.1):
        found[f"{share:.0%} clipped"] = partial(sounds.clipped, share=share)
    found["ensemble* 30 dB under"] = partial(sounds.under, sound=sounds.make("ensemble", SEED), db=-30)
    found["white noise 30 dB under"] = partial(sounds.noisy, snr_db=30, seed=SEED)
    found["brown* noise 20 dB under"] = partial(sounds.noisy, snr_db=20, seed=SEED, slope=2)
    found["telephone band"] = partial(sosfilt, butter(4, (300, 3400), "bandpass", fs=sounds.RATE, output="sos"))
    return found


def non_speech(verifier):
    """A pair gets a ratio only if one sound passes as an enrolment and the other as a test."""
    audio = [
        as_audio(sounds.make(kind, SEED + number, SOUND_SECONDS))
        for kind in sounds.KINDS
        for number in range(SOUNDS_OF_A_KIND)
    ]
    speakers = []
    for each in audio:
        try:
            speakers.append(verifier.enrol(each))
        except (NoRatio, NoSpeech):
            continue
    given = np.isfinite(verifier.score_all(speakers, audio)).sum() if speakers else 0
    print(f"non-speech: {given} of {len(audio) ** 2:,} pairs get a ratio; {len(speakers)} sounds pass the detector")


def choose_people(lists, count):
    """For each gender, so many models of different people, each with a test of their own."""
    trials = read_trials(next(iter(lists.conditions.values())))
    models, people = by_speaker(lists.parts["enroll"].values()), {}
    targets = [
        (trials.models[m], trials.tests[t])
        for m, t in np.c_[trials.model_index, trials.test_index][trials.labels == TARGET]
    ]
    random.Random(SEED).shuffle(targets)
    owners = {}
    for model, test in targets:
        owners.setdefault(test, set()).add(model)
    taken = set()
    for model, test in targets:
        chosen = people.setdefault(models[model][0].gender, [])
        if len(chosen) < count and not owners[test] & taken:
            chosen.append((models[model], lists.parts["test"][test]))
            taken.update(*(owners[other] for name, other in targets if name in owners[test]))
    return people


def pairs(verifier, people, spoil):
    """The ratios of the pairs of different people of one gender, and of the pairs of one person. NaN is a refusal."""
    different, same = [], []
    for chosen in people:
        enrolments = [[as_audio(spoil(samples_of(each))) for each in enrolment] for enrolment, _ in chosen]
        tests, grid = [as_audio(spoil(samples_of(test))) for _, test in chosen], np.full((len(chosen),) * 2, np.nan)
        speakers = {}
        for row, enrolment in enumerate(enrolments):
            try:
                speakers[row] = verifier.enrol(enrolment)
            except (NoRatio, NoSpeech):
                continue
        if speakers := {row: each for row, each in speakers.items() if not each.doubts}:
            grid[list(speakers)] = verifier.score_all(list(speakers.values()), tests)
        different.append(grid[~np.eye(len(grid), dtype=bool)])
        same.append(grid.diagonal())
    return np.concatenate(different), np.concatenate(same)


def shared_sounds(verifier, people):
    print(f"\n{'different people who share':32} refused  accepted")
    limit = None
    for name, spoil in {"nothing": np.asarray, **degradations()}.items():
        different, _ = pairs(verifier, people.values(), spoil)
        accepted = np.mean(different >= SRE06.threshold)
        limit = accepted + ALLOWANCE if limit is None else limit
        verdict = f"of {len(different)} pairs" if name == "nothing" else "" if accepted <= limit else "TOO MANY"
        print(f"{name:32} {np.isnan(different).mean():7.1%} {accepted:9.1%}  {verdict}", flush=True)


def clean_tests(verifier, lists, count):
    """As the tests of a speaker of any gender, since `Verifier` does not ask for a test's."""
    tests = list(lists.parts["test"].values())
    tests = random.Random(SEED).sample(tests, min(count or len(tests), len(tests)))
    speaker = verifier.enrol([as_audio(samples_of(each)) for each in tests[:1]])
    (doubts,) = verifier.scorer.score([speaker], tests).warnings.values()
    reasons = Counter(line.split(": ")[1].removesuffix(" the calibration audio") for each in doubts for line in each)
    print(f"\nclean tests refused: {sum(map(bool, doubts))} of {len(tests)} ({np.mean(list(map(bool, doubts))):.1%})")
    print("".join(f"  {number:4} {reason}\n" for reason, number in reasons.most_common()), end="")


def train_on_men(lists, work):
    """The fusion recipe's JFA, at the demo's sizes."""
    models = {name for name, gender in lists.model_genders().items() if gender == "m"}
    with tempfile.TemporaryDirectory() as scratch:
        for part, utterances in lists.parts.items():
            write_datadir(Path(scratch, part), {key: each for key, each in utterances.items() if each.gender == "m"})
        men = {key for key, each in lists.parts["test"].items() if each.gender == "m"}
        rows = map(str.split, next(iter(lists.conditions.values())).read_text().splitlines())
        Path(scratch, "trials").mkdir()
        Path(scratch, "trials/men").write_text(
            "".join(" ".join(r) + "\n" for r in rows if r[0] in models and r[1] in men)
        )
        options = ["--corpus", scratch, "--work", work, "--conf", "demo", "--systems", "jfa"]
        subprocess.run([use_venv.ROOT / "egs/fusion/run.sh", *options], check=True, capture_output=True)


def women_and_men(verifier, people):
    print("\nunder a system trained on men:")
    for gender, name in (("f", "women"), ("m", "men")):
        different, same = pairs(verifier, [people[gender]], np.asarray)
        refused, accepted = np.isnan(np.append(different, same)).mean(), np.mean(different >= SRE06.threshold)
        print(f"  {len(same)} {name}: {refused:.1%} of pairs refused; {accepted:.1%} of different people accepted")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a work folder or an exported file, such as fusion's on libri8k")
    parser.add_argument("lists", type=Path, help="whose enroll/ and test/ give the speech")
    parser.add_argument("--people", type=int, default=12, help="of each gender (default: %(default)s)")
    parser.add_argument("--tests", type=int, help="clean tests to try (default: all)")
    parser.add_argument("--men", type=Path, help="a model trained on men; if there is none, a small one is made there")
    args = parser.parse_args()
    verifier, lists = Verifier(args.model), read_lists(args.lists)
    people = choose_people(lists, args.people)
    non_speech(verifier)
    shared_sounds(verifier, people)
    clean_tests(verifier, lists, args.tests)
    if args.men:
        if not args.men.exists():
            train_on_men(lists, args.men)
        women_and_men(Verifier(args.men), choose_people(lists, 1000))


if __name__ == "__main__":
    main()
