#!/usr/bin/env python3
"""Fit a trained system to your own audio, and write it to a new file.

Centring, cohorts and PLDA adapt without labels, and the new model then gives raw scores. Where DATA names its
speakers, the model is calibrated on them too, and its Cllr is reported, cross-validated by speaker.
"""

import use_venv

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from speakers import add_speaker_options, read_speakers, side_of
from srekit.adapt.models import CONDITION, Adapted, adapt_model, has_labels
from srekit.errors import SrekitError, run_main
from srekit.stored import open_model


def describe(adapted: Adapted) -> Iterator[str]:
    calibration, validation = adapted.model.conditions[CONDITION].calibration, adapted.validation
    if not validation:
        yield f"raw scores, not calibrated: {calibration.reason}"
        return
    metrics, (lowest, highest) = validation.metrics, next(iter(calibration.bounds.values()))
    in_log10 = f"{lowest / math.log(10):.2f} to {highest / math.log(10):.2f} in log10"
    yield f"log-likelihood ratios from {lowest:.2f} to {highest:.2f}, or {in_log10}"
    yield f"calibrated on {validation.targets:,} target and {validation.nontargets:,} non-target trials"
    figures = f"Cllr {metrics['cllr']:.3f}, minCllr {metrics['min_cllr']:.3f}, EER {metrics['eer']:.1f}%"
    yield f"cross-validated by speaker: {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("model", type=Path, help="a work folder, or a file from export_model.py or adapt.py")
    add("data", type=Path, help="a tree of speaker/session/file, a manifest, a Kaldi data directory or a flat folder")
    add("file", type=Path, help="a new file, such as adapted.npz")
    add("--system", help="default: the first in the table")
    add("--no-labels", action="store_true", help="do not calibrate, even if DATA names speakers")
    add_speaker_options(parser)
    args = parser.parse_args()
    if args.file.exists():
        raise SrekitError(f"{args.file}: exists, and is never overwritten; name a new file")
    threadpool_limits(1)  # each speaker has a thread of its own
    model = open_model(args.model, args.system)
    utterances = read_speakers(args.data, args, model.features.sample_rate)
    labelled = has_labels(utterances) and not args.no_labels
    adapted = adapt_model(model, utterances, args.data.resolve().name, labelled, side_of(args))
    adapted.model.save(args.file)
    for note in adapted.notes:
        print(f"note: {note}", file=sys.stderr)
    print(f"{args.file}: {model.name}, from {adapted.model.data}", *describe(adapted), sep="\n  ")


if __name__ == "__main__":
    run_main(main)
