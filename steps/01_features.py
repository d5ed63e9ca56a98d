#!/usr/bin/env python3
"""Compute features and speech activity for train/, enroll/ and test/.

Each part gets feats.scp (speech frames only), vad.scp (all frames), utt2num_frames, and no_speech with reasons.
With features.keep_cepstra, cepstra.scp has the speech frames before normalisation.
"""

import use_venv

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import DataDir, Utterance
from srekit.data.validate import SEGMENT_OVERSHOOT
from srekit.errors import Problems, SrekitError, explain, some
from srekit.frontend.pipeline import FrontEnd
from srekit.io.ark import TableWriter
from srekit.io.audio import cut_span, read_audio
from srekit.io.audio_source import audio_file, parse_sph2pipe, version
from srekit.io.ctm import Ctm, read_ctm
from srekit.io.read_ahead import read_ahead
from srekit.io.text import write_pairs
from srekit.runner.build import Build, gather_pairs, say
from srekit.runner.needs import check_features
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job

MAX_FAILURES = 20  # a job reports this many unreadable recordings before it gives up


def cut(samples: Floats, rate: int, key: str, span: tuple[float, float] | None) -> Floats:
    if span and max(span) > len(samples) / rate + SEGMENT_OVERSHOOT:
        raise SrekitError(f"segment {key} passes its end at {len(samples) / rate:.2f} s; correct the segments file")
    return cut_span(samples, rate, span)


def table_stems(front_end: FrontEnd) -> list[str]:
    return ["feats", "vad", "cepstra"] if front_end.keep_cepstra else ["feats", "vad"]


def extract(job: Job, settings: dict[str, Any]) -> None:
    front_end, problems, failures = FrontEnd.from_settings(settings), Problems(), 0
    rate, frames, no_speech = front_end.mfcc.sample_rate, {}, {}
    with ExitStack() as stack:
        tables = {stem: stack.enter_context(TableWriter(job.folder, stem)) for stem in table_stems(front_end)}
        for recording in read_ahead(job, [each["audio"] for each in job.items]):
            try:
                samples = read_audio(recording["audio"], rate, recording["side"])
                pieces = {key: cut(samples, rate, key, span) for key, span in recording["segments"].items()}
            except (SrekitError, OSError) as error:
                problems.add("", f"recording {recording['id']}: {explain(error)}")
                if (failures := failures + 1) == MAX_FAILURES:
                    break
                continue
            words = np.array(recording["words"])
            for key, piece in pieces.items():
                start = (recording["segments"][key] or [0])[0]
                analysis = front_end(piece, words - start if len(words) else None)
                tables["vad"].write(key, analysis.speech.astype(np.float32))
                if analysis.no_speech:
                    no_speech[key] = analysis.no_speech
                else:
                    tables["feats"].write(key, analysis.features)
                    if front_end.keep_cepstra:
                        tables["cepstra"].write(key, analysis.cepstra)
                    frames[key] = len(analysis.features)
        problems.check()
    write_pairs(job.folder / "frames", frames.items())
    write_pairs(job.folder / "no_speech", no_speech.items())


def spoken_spans(ctm: Ctm, utterance: Utterance) -> list[list[float]]:
    """The time stamps of a recording, with touching words joined. One that names no side is side A."""
    call = parse_sph2pipe(utterance.audio)
    side = utterance.side if utterance.side is not None else call and call.side
    names = [utterance.file, utterance.recording, (audio_file(utterance.audio) or Path()).stem]
    words = next((ctm[name, side or 0] for name in names if name and (name, side or 0) in ctm), np.zeros((0, 2)))
    spans: list[list[float]] = []
    for start, end in sorted(words.round(3).tolist()):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(end, spans[-1][1])
        else:
            spans.append([start, end])
    return spans


def list_recordings(data: DataDir, ctm: Ctm) -> list[dict[str, Any]]:
    """A recording is decoded once for all its segments."""
    recordings: dict[str, dict[str, Any]] = {}
    for each in data.values():
        if each.recording not in recordings:
            source = {"audio": each.audio, "side": each.side, "version": version(each.audio)}
            words = spoken_spans(ctm, each) if ctm else []
            recordings[each.recording] = {"id": each.recording, **source, "words": words, "segments": {}}
        recordings[each.recording]["segments"][each.id] = each.span
    return list(recordings.values())


def make_features(part: str, recordings: list[dict[str, Any]], settings: dict[str, Any], build: Build) -> None:
    front_end = FrontEnd.from_settings(settings)
    check_features(build, extract, recordings, settings, front_end.dimension)
    outputs = build.run("extract", extract, recordings, settings=settings)
    frames = {key: int(count) for key, count in gather_pairs(outputs, "frames").items()}
    no_speech = gather_pairs(outputs, "no_speech")
    build.gather_tables(outputs, *table_stems(front_end))
    build.facts["dimension"] = front_end.dimension
    build.write_frame_counts([*frames, *no_speech], frames)
    write_pairs(build.folder / "no_speech", no_speech.items())
    if no_speech:
        examples = some([f"{key} ({reason})" for key, reason in sorted(no_speech.items())])
        if not frames:
            raise SrekitError(f"no utterance of {part}/ has speech: {examples}; check the audio")
        build.note(f"{len(no_speech)} utterance(s) of {part}/ have no speech and are left out: {examples}")


def main() -> None:
    step = Step("features", step_parser(__doc__, features="the output folder"))
    if step.lists.embedded:
        return
    for part, data in step.lists.parts.items():
        stamped = step.config["features.use_ctm"] and part in step.lists.ctms
        recordings = list_recordings(data, read_ctm(step.lists.ctms[part], Problems()) if stamped else {})
        if stamped:
            timed = sum(bool(recording["words"]) for recording in recordings)
            say(f"  {part}/ctm times {timed} of {len(recordings)} recordings; the detector takes the rest")
        build = partial(make_features, part, recordings, step.config["features"])
        step.make(part, build, settings=["features"], data=recordings)


if __name__ == "__main__":
    run_step(main)
