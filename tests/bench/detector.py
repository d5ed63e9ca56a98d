#!/usr/bin/env python3
"""What features.vad.drop_other_sounds drops, what it costs, and what it does to speech.

    tests/bench/detector.py FOLDER... [--rate HZ] [--every N] [--sounds] [--music FILE...] [--model FILE]

The sounds are SIMULATED, from seeds that were kept out of tuning, except for the files of --music.
"""

import use_venv

import argparse
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import sounds

from srekit.errors import NoSpeech
from srekit.frontend.channels import TELEPHONE, simulate
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import Vad
from srekit.io.audio import read_audio
from srekit.io.containers import AUDIO_SUFFIXES
from srekit.verify import Verifier

ON, OFF = FrontEnd(vad=Vad(drop_other_sounds=True)), FrontEnd()
RATE, SHIFT = ON.mfcc.sample_rate, ON.mfcc.shift
SECONDS, DRAWS = 6, 20


def on_speech(paths, rate):
    """Prints what changes, and returns the first utterances."""
    count, first = Counter(), []
    front_ends = [(name, kind.but(mfcc=Mfcc(sample_rate=rate))) for name, kind in [("off", OFF), ("on", ON)]]
    for number, path in enumerate(paths):
        start = time.process_time()
        samples = read_audio(str(path), rate)
        count["reading"] += time.process_time() - start
        speech = {}
        for name, front_end in front_ends[:: 1 if number % 2 else -1]:  # the second finds a warm cache
            start = time.process_time()
            speech[name] = front_end(samples).speech
            count[name] += time.process_time() - start
        changed = int((speech["on"] != speech["off"]).sum())
        count.update(frames=int(speech["off"].sum()), changed=changed, utterances=changed > 0)
        count.update(lost=bool(speech["off"].any() and not speech["on"].any()))
        if changed:
            print(f"{path.name}: keeps {speech['on'].sum()} of {speech['off'].sum()} frames")
        if len(first) < DRAWS:
            first.append(read_audio(str(path), RATE))
    print(f"utterances changed: {count['utterances']} of {len(paths)}; left without speech: {count['lost']}")
    print(f"speech frames changed: {count['changed']} of {count['frames']} ({count['changed'] / count['frames']:.3%})")
    print(f"CPU-seconds: reading {count['reading']:.1f}, front end {count['off']:.1f} off and {count['on']:.1f} on")
    return first


def on_sounds(name, clips, utterances):
    """One row of the table. Each sound is put before, amid and after speech in turn."""
    count = Counter()
    for number, clip in enumerate(clips):
        speech, rng = utterances[number % len(utterances)], np.random.default_rng(number)
        place, start = [(sounds.before, 0), (sounds.between, len(speech) // 2), (sounds.after, len(speech))][number % 3]
        mixed = place(speech, clip)
        count["alone"] += bool(ON(clip).no_speech)
        count["telephone"] += bool(ON(simulate(clip, RATE, TELEPHONE, rng)).no_speech)
        for samples in mixed, simulate(mixed, RATE, TELEPHONE, rng):
            for setting, front_end in ("on", ON), ("off", OFF):
                kept = front_end(samples).speech
                inside = int(kept[start // SHIFT : (start + len(clip)) // SHIFT].sum())
                count.update({f"sound {setting}": inside, f"speech {setting}": int(kept.sum()) - inside})
    sound, speech = (count[f"{part} on"] / max(1, count[f"{part} off"]) for part in ("sound", "speech"))
    print(
        f"| {name} | {count['alone']}/{len(clips)} | {count['telephone']}/{len(clips)} | {sound:.1%} | {speech:.1%} |"
    )


def on_pairs(verifier, seconds):
    """Three draws of each simulated kind meet every other, and themselves."""
    seeds = range(sounds.FIRST_HELD_OUT_SEED, sounds.FIRST_HELD_OUT_SEED + 3)
    clips = [(sounds.make(kind, seed, seconds).astype(np.int16), RATE) for kind in sounds.KINDS for seed in seeds]
    speakers = []
    for clip in clips:
        with suppress(NoSpeech):
            speakers.append(verifier.enrol(clip))
    ratios = np.isfinite(verifier.score_all(speakers, clips)).sum()
    print(f"{seconds} s: {len(speakers)} of {len(clips)} pass; {ratios} of {len(clips) ** 2} pairs get a ratio")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", help="of speech")
    parser.add_argument("--rate", type=int, default=RATE, help="at which the speech is analysed")
    parser.add_argument("--sounds", action="store_true", help="also try the simulated sounds")
    parser.add_argument("--every", type=int, default=1, help="take every Nth file")
    parser.add_argument("--music", type=Path, nargs="+", default=[], help="recordings without speech")
    parser.add_argument("--model", type=Path, help="count the ratios that it gives to pairs of simulated sounds")
    args = parser.parse_args()
    for folder in args.folders:
        print(folder)
        paths = sorted(path for path in folder.rglob("*") if path.suffix in AUDIO_SUFFIXES)
        utterances = on_speech(paths[:: args.every], args.rate)

    print("\n| sound | alone: no speech | by telephone | beside speech: sound kept | speech kept |")
    print("|---|---:|---:|---:|---:|")
    for kind in sounds.KINDS if args.sounds else ():
        clips = [sounds.make(kind, sounds.FIRST_HELD_OUT_SEED + draw, SECONDS) for draw in range(DRAWS)]
        on_sounds(kind + " (held out)" * (kind in sounds.HELD_OUT), clips, utterances)
    for path in args.music:
        samples = read_audio(str(path), RATE)
        starts = np.linspace(0, len(samples) - SECONDS * RATE, DRAWS + 2, dtype=int)[1:-1]
        on_sounds(path.name, [samples[start : start + SECONDS * RATE] for start in starts], utterances)
    for seconds in (1, 2, 3, 4, 6) if args.model else ():
        on_pairs(Verifier(args.model), seconds)


if __name__ == "__main__":
    main()
