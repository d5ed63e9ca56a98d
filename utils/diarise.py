#!/usr/bin/env python3
"""Say who spoke when, in OUT/rttm. OUT is also a Kaldi data directory, with a segment for each turn.

What is not speech is left out. Voices are named RECORDING-1, RECORDING-2, ..., and not matched across recordings. An
utterance of a data directory keeps its speaker if it has one voice.
"""

import use_venv

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from options import model_parser
from threadpoolctl import threadpool_limits

from own_corpus import as_id
from speakers import side_of
from srekit.arrays import Floats
from srekit.data.datadir import DataDir, Utterance, by_speaker, write_datadir
from srekit.diariser import ONE_VOICE_ASSUMED
from srekit.errors import SrekitError, run_main
from srekit.io.rttm import write_turns
from srekit.io.text import check_new, new_folder
from srekit.recordings import read_utterances
from srekit.run.convention import positive, say
from srekit.scorer import Scorer
from srekit.stored import open_model


def segments_of(utterance: Utterance, voices: list[Floats], is_labelled: bool) -> Iterator[Utterance]:
    for number, turns in enumerate(voices, 1):
        owner = replace(utterance, speakers=None)
        if len(voices) > 1 or not is_labelled:
            owner = replace(owner, speaker=f"{utterance.id}-{number}", gender=None, person=None)
        for start, end in turns.round(2).tolist():
            yield replace(owner, id=f"{owner.speaker}-{utterance.recording}-{round(100 * start):07}", span=(start, end))


def main() -> None:
    parser = model_parser(__doc__)
    add = parser.add_argument
    add("audio", type=Path, nargs="+", help="audio files, or one Kaldi data directory")
    add("out", type=Path, help="a new folder")
    add("--speakers", type=positive, metavar="N", help="in each recording (default: reco2num_spk, or else found)")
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

    segments: DataDir = {}
    for utterance, voices in zip(utterances, scorer.map_recordings(scorer.diariser, utterances), strict=True):
        if isinstance(voices, SrekitError):
            say(f"{voices}; left out")
        else:
            segments |= {segment.id: segment for segment in segments_of(utterance, voices, is_labelled)}
    if not segments:
        raise SrekitError("no recording has speech that could be read, so nothing was written")
    with new_folder(args.out) as folder:
        write_datadir(folder, segments)
        write_turns(folder / "rttm", ((turn.recording, turn.span, turn.speaker) for turn in segments.values()))
    print(f"{args.out}: {len(segments):,} turns of {len(by_speaker(segments.values())):,} voices")


if __name__ == "__main__":
    run_main(main)
