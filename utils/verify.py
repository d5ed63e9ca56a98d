#!/usr/bin/env python3
"""Print a trained system's score that the same person speaks in the enrolment and in the test.

If the system is calibrated, that is the natural log of a likelihood ratio. Standard error says whether it is,
and on what it rests. Where no ratio can be trusted, the reasons are given in its place, with exit status 3.
"""

import use_venv

import sys
from collections.abc import Iterator
from pathlib import Path

from options import verifier_parser
from threadpoolctl import threadpool_limits

from srekit.data.splits import GENDER_NAMES
from srekit.diariser import ONE_VOICE_ASSUMED, describe_turns
from srekit.errors import run_main
from srekit.parts.calibration import Score
from srekit.run.convention import positive
from srekit.verify import Excerpt, Verifier


def describe(verifier: Verifier, score: Score) -> Iterator[str]:
    if not score.is_calibrated:
        yield f"{verifier.model.name}: a raw score, not calibrated: {verifier.calibration.reason or 'as --raw asks'}"
    else:
        yield f"{verifier.model.name}: a log-likelihood ratio of {score:.2f}, or {score.log10:.2f} in log10"
        yield f"calibrated on {score.calibrated_on}"
        if score.at_bound:
            yield "at the bound: the calibration trials can support no stronger ratio"
        if not verifier.calibration.bounds:
            yield "not bounded, and the audio not checked: the work folder is from before srekit did either"
    yield f"both speakers are taken to be {GENDER_NAMES[score.gender]}" if score.gender else "no gender is assumed"
    if score.seconds:
        yield "{:.1f} s of speech in the enrolment, and {:.1f} s in the test".format(*score.seconds)
    if score.turns is not None:
        yield f"the test has {score.voices} voices, and the most alike talks at {describe_turns(score.turns)}"
    elif score.seconds and not verifier.tells_voices_apart:
        yield ONE_VOICE_ASSUMED


def main() -> None:
    parser = verifier_parser(__doc__)
    add = parser.add_argument
    add("enrolment", type=Path, nargs="+", help="audio of the known speaker")
    add("test", type=Path, help="audio to test")
    add("--side", choices=["A", "B"], help="of two-channel audio")
    add("--raw", action="store_true", help="give a raw score, even for audio that allows no ratio")
    add("--test-span", metavar="SPAN", help="use only this part: 12.5-40, or RTTM_FILE:SPEAKER")
    add("--enrol-span", metavar="SPAN", action="append", help="the same, once for each enrolment file")
    add("--speakers", type=positive, metavar="N", help="in the test (default: judged from the audio)")
    args = parser.parse_args()
    if len(spans := args.enrol_span or [None] * len(args.enrolment)) != len(args.enrolment):
        parser.error(f"give --enrol-span once for each of the {len(args.enrolment)} enrolment files, in their order")
    threadpool_limits(1)  # one pair gains nothing from BLAS threads, which spin while they wait for each other
    verifier = Verifier(args.model, args.system, args.condition)
    side = args.side and "AB".index(args.side)
    speaker = verifier.enrol(list(map(Excerpt, args.enrolment, spans)), args.gender, side, args.trust_enrolment)
    if speaker.copies:
        print(f"note: {speaker.copies} enrolment file(s) repeat another, and are left out", file=sys.stderr)
    score = verifier.score(speaker, Excerpt(args.test, args.test_span, args.speakers), side=side, raw=args.raw)
    print(*describe(verifier, score), sep="\n  ", file=sys.stderr)
    print(f"{score:.6f}")


if __name__ == "__main__":
    run_main(main)
