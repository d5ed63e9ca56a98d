#!/usr/bin/env python3
"""Say who spoke when, in OUT/rttm. OUT is also a Kaldi data directory, with a segment for each turn.

What is not speech is left out. Voices are named RECORDING-1, RECORDING-2, ..., and not matched across recordings. An
utterance of a data directory keeps its speaker if it has one voice.
"""

import use_venv

import argparse
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

from threadpoolctl import threadpool_limits

from own_corpus import as_id
from speakers import side_of
from srekit.data.datadir import Utterance, by_speaker, write_datadir
from srekit.diariser import ONE_VOICE_ASSUMED
from srekit.errors import SrekitError, explain, run_main
from srekit.io.rttm import write_turns
from srekit.io.text import check_new, new_folder
from srekit.recordings import as_recordings, by_source, read_utterances
from srekit.run.convention import positive
from srekit.scorer import Scorer
from srekit.stored import open_model


def segments_of(scorer: Scorer, utterances: list[Utterance], is_labelled: bool) -> list[Utterance]:
    """The utterances are of one file. One that cannot be used is named, and the others go on."""
    segments = []
    for utterance, recording in zip(utterances, as_recordings(utterances), strict=True):
        try:
            voices = scorer.diariser(recording)
        except (SrekitError, OSError) as error:
            print(f"{explain(error)}; left out", file=sys.stderr)
            continue
        for number, turns in enumerate(voices, 1):
            owner = replace(utterance, speakers=None)
            if len(voices) > 1 or not is_labelled:
                owner = replace(owner, speaker=f"{utterance.id}-{number}", gender=None, person=None)
            for start, end in (recording.start + turns).round(2).tolist():
                key = f"{owner.speaker}-{utterance.recording}-{round(100 * start):07}"
                segments.append(replace(owner, id=key, span=(start, end)))
    return segments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("model", type=Path, help="a work folder, or a file from export_model.py")
    add("audio", type=Path, nargs="+", help="audio files, or one Kaldi data directory")
    add("out", type=Path, help="a new folder")
    add("--speakers", type=positive, metavar="N", help="in each recording (default: reco2num_spk, or else found)")
    add("--system", help="default: the first in the table")
    add("--side", type=str.upper, choices=["A", "B"], help="of two-channel files; A is left")
    args = parser.parse_intermixed_args()
    threadpool_limits(1)  # each file has a thread of its own
    check_new(args.out)
    scorer = Scorer(open_model(args.model, args.system))
    if is_labelled := len(args.audio) == 1 and args.audio[0].is_dir():
        data = read_utterances(args.audio[0])
    else:
        files = {as_id(path.stem): str(path.absolute()) for path in args.audio}
        if len(files) < len(args.audio):
            raise SrekitError("two of the files have one name; rename one, or give a data directory")
        data = {key: Utterance(key, key, key, file, side=side_of(args)) for key, file in files.items()}
    utterances = [replace(utterance, speakers=args.speakers or utterance.speakers) for utterance in data.values()]
    if not (scorer.diariser.can_count or all(utterance.speakers for utterance in utterances)):
        raise SrekitError(f"{ONE_VOICE_ASSUMED}; give --speakers N, or a system on i-vectors or a network")

    found = scorer.map(
        lambda places: segments_of(scorer, [utterances[place] for place in places], is_labelled), by_source(utterances)
    )
    if not (segments := {segment.id: segment for segment in chain(*found)}):
        raise SrekitError("no recording has speech that could be read, so nothing was written")
    with new_folder(args.out) as folder:
        write_datadir(folder, segments)
        write_turns(folder / "rttm", ((turn.recording, turn.span, turn.speaker) for turn in segments.values()))
    print(f"{args.out}: {len(segments):,} turns of {len(by_speaker(segments.values())):,} voices")


if __name__ == "__main__":
    run_main(main)
