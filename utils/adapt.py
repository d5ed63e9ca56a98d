#!/usr/bin/env python3
"""Fit a trained system or a pretrained network to your own audio, and write it to a new file.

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
from srekit.adapt.models import CONDITION, Adapted, adapt_model, has_labels, network_model
from srekit.config_files import assignment_layer, load_config
from srekit.data.band import NARROW_RATE
from srekit.errors import SrekitError, run_main, some
from srekit.stored import open_model


def describe(adapted: Adapted) -> Iterator[str]:
    calibration = adapted.model.conditions[CONDITION].calibration
    if not adapted.scored:
        yield f"raw scores, not calibrated: {calibration.reason}"
        return
    lowest, highest = next(iter(calibration.bounds.values()))
    in_log10 = f"{lowest / math.log(10):.2f} to {highest / math.log(10):.2f} in log10"
    yield f"log-likelihood ratios from {lowest:.2f} to {highest:.2f}, or {in_log10}"
    metrics = adapted.scored.figures()
    yield "calibrated on {targets:,} target and {nontargets:,} non-target trials".format_map(metrics)
    yield "cross-validated by speaker: Cllr {cllr:.3f}, minCllr {min_cllr:.3f}, EER {eer:.1f}%".format_map(metrics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add(
        "model", help="a work folder, a file from export_model.py or adapt.py, an .onnx file, or a name on Hugging Face"
    )
    add("data", type=Path, help="a tree of speaker/session/file, a manifest, a Kaldi data directory or a flat folder")
    add("file", type=Path, help="a new file, such as adapted.npz")
    add("--system", help="default: the first in the table")
    add("--no-labels", action="store_true", help="do not calibrate, even if DATA names speakers")
    add("--file-is-session", action="store_true", help="vouch that no two files without a session were made together")
    add("--report", type=Path, metavar="DIR", help="write the validation to this new folder: scores, plots and a page")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for a network, such as network.family=wespeaker",
    )
    add_speaker_options(parser)
    args = parser.parse_args()
    for path in filter(None, [args.file, args.report]):
        if path.exists():
            raise SrekitError(f"{path}: exists, and is never overwritten; name a new one")
    threadpool_limits(1)  # each speaker has a thread of its own
    source = Path(args.model)
    is_network = source.suffix == ".onnx" or not (source.exists() or source.suffix == ".npz")
    if args.set and not is_network:
        parser.error("--set is for a network; a trained model keeps its settings")
    model = None if is_network else open_model(source, args.system)
    utterances = read_speakers(args.data, args, model.features.sample_rate if model else NARROW_RATE)
    labelled = has_labels(utterances) and not args.no_labels
    if args.report and not labelled:
        raise SrekitError("--report needs speaker labels; give a tree of speaker/session/file, without --no-labels")
    unknown = [entry.id for entry in utterances if not entry.session]
    if labelled and unknown and not args.file_is_session:
        raise SrekitError(
            f"{args.data}: names no session for {some(unknown)}, and files that were made together would give wrong "
            "ratios; give speaker/session/file, or --file-is-session if each file is from an occasion of its own"
        )
    network = load_config(list(map(assignment_layer, ["network.precision=auto", *args.set]))).network
    model = model or network_model(network.but(name=args.model), utterances, side_of(args))
    adapted = adapt_model(model, utterances, args.data.resolve().name, labelled, side_of(args))
    adapted.model.save(args.file)
    for note in adapted.notes:
        print(f"note: {note}", file=sys.stderr)
    lines = [f"{args.file}: {model.name}, from {adapted.model.data}", *describe(adapted)]
    print(*lines, sep="\n  ")
    if args.report and adapted.scored:
        from srekit.report.validation import write_validation  # matplotlib is slow to import

        write_validation(args.report, adapted.scored, adapted.model.data, "; ".join([*lines, *adapted.notes]) + ".")


if __name__ == "__main__":
    run_main(main)
