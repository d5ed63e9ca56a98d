#!/usr/bin/env python3
"""Say which of some enrolled speakers is in each test recording, or that none of them is.

Each line has, parted by tabs: the test, the best speaker, the score, and the decision. That is `accept`, `reject`
(none of them), or `undecided` where there is no likelihood ratio, or it settles nothing; standard error then says why.
Each voice of a test is decided by itself, so several may be accepted; standard error says when each talks.
A file that cannot be used is named there too, and the others go on.
"""

import use_venv

import argparse
import csv
import sys
from pathlib import Path

from options import verifier_parser
from threadpoolctl import threadpool_limits

from speakers import add_speaker_options, read_speakers, side_of
from srekit.data.datadir import Utterance, by_speaker
from srekit.diariser import ONE_VOICE_ASSUMED, describe_turns
from srekit.errors import SeveralVoices, SrekitError, explain, run_main
from srekit.io.containers import AUDIO_SUFFIXES
from srekit.recordings import Audio
from srekit.run.convention import positive
from srekit.verify import ADAPT, Speaker, Verifier


def parse_arguments() -> argparse.Namespace:
    parser = verifier_parser(__doc__)
    add = parser.add_argument
    add("enrolled", type=Path, help="a tree of speaker/file, a manifest or a Kaldi data directory")
    add("tests", type=Path, nargs="+", help="audio files, folders of them, or Kaldi data directories")
    add("--top", type=positive, default=1, metavar="N", help="speakers to show for each test, a line each")
    add("--prior", type=float, default=0.5, metavar="P", help="that a test is of any enrolled speaker (default: 0.5)")
    add_speaker_options(parser)
    return parser.parse_intermixed_args()


def find_tests(args: argparse.Namespace, rate: int) -> dict[str, Audio]:
    tests: dict[str, Audio] = {}
    for path in args.tests:
        if (path / "utt2spk").is_file():
            tests |= {utterance.id: utterance for utterance in read_speakers(path, args, rate)}
        elif path.is_dir():
            files = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in AUDIO_SUFFIXES)
            if not files:
                raise SrekitError(f"{path}: holds no audio; give files with suffixes such as .wav, .flac or .m4a")
            tests |= {str(file): file for file in files}
        else:
            tests[str(path)] = path
    return tests


def enrol_all(verifier: Verifier, utterances: list[Utterance], gender: str | None, trust: bool) -> dict[str, Speaker]:
    """A file that cannot be used is left out, and so is a speaker who has no other."""

    def attempt(files: list[Utterance], alone: bool = False) -> Speaker | None:
        try:
            return verifier.enrol(files, files[0].gender or gender, trust=trust)
        except (SrekitError, OSError) as error:
            if alone or isinstance(error, SeveralVoices):
                print(f"{explain(error)}; left out of the enrolment of {files[0].speaker}", file=sys.stderr)
            elif usable := [file for file in files if attempt([file], alone=True)]:
                return attempt(usable, alone=True)
            return None

    groups = by_speaker(utterances)
    speakers = verifier.scorer.map(attempt, groups.values())
    if not any(speakers):
        raise SrekitError("no speaker could be enrolled; mend the causes above")
    return {name: speaker for name, speaker in zip(groups, speakers, strict=True) if speaker}


def main() -> None:
    args = parse_arguments()
    threadpool_limits(1)  # each file has a thread of its own
    verifier = Verifier(args.model, args.system, args.condition)
    rate = verifier.model.features.sample_rate
    tests = find_tests(args, rate)
    speakers = enrol_all(verifier, read_speakers(args.enrolled, args, rate), args.gender, args.trust_enrolment)
    kind = f"log-likelihood ratios, calibrated on {verifier.calibrated_on}" if verifier.is_calibrated else "raw scores"
    print(f"{verifier.model.name}: {len(speakers):,} speakers, {len(tests):,} tests; {kind}", file=sys.stderr)

    writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    doubts = [doubt for speaker in speakers.values() for doubt in speaker.doubts]
    needs_adapting = bool(doubts)
    if verifier.model.takes_audio and not verifier.tells_voices_apart:
        doubts.append(ONE_VOICE_ASSUMED)
    results = verifier.identify_in_turn(speakers, tests.values(), side_of(args), args.prior)
    for test, result in zip(tests, results, strict=True):
        best = result.top(args.top)
        for name, score in best:
            otherwise = "reject" if score.is_calibrated and not result.doubts else "undecided"
            writer.writerow([test, name, f"{score:.6f}", "accept" if name in result.speakers else otherwise])
            if name in result.speakers and score.turns is not None:
                doubts.append(f"{test}: {name} talks at {describe_turns(score.turns)}")
        if not best:
            writer.writerow([test, "NA", "NA", "undecided"])
        has_ratio = best and best[0][1].is_calibrated  # if not, the doubts name their own files
        doubts += [f"{test}: {doubt}" if has_ratio else doubt for doubt in result.doubts]
        needs_adapting |= bool(best and not has_ratio)
    for line in dict.fromkeys(doubts + [ADAPT] * needs_adapting):
        print(line, file=sys.stderr)


if __name__ == "__main__":
    run_main(main)
