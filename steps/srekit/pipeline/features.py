"""Stage 1: features and speech activity."""

from contextlib import ExitStack
from functools import partial
from statistics import median_low

import numpy as np
from pydantic import Field

from srekit.arrays import Floats
from srekit.data.duplicates import check_duplicates
from srekit.data.validate import SEGMENT_OVERSHOOT
from srekit.errors import Problems, SrekitError, explain, some
from srekit.frontend.features import FrontEnd
from srekit.frontend.fingerprint import fingerprint
from srekit.io.ark import TableWriter
from srekit.io.audio import cut_span, read_audio
from srekit.io.text import write_pairs
from srekit.io.trials import read_trials
from srekit.io.versions import InputVersions
from srekit.pipeline.layout import CHECKSUMS, TRAITS_TABLE, write_frame_counts
from srekit.pipeline.recordings import Listed, audio_key, list_recordings
from srekit.pipeline.stage import Stage
from srekit.runner.build import Build, gather_pairs, say
from srekit.runner.folders import discard
from srekit.runner.worker import Job
from srekit.settings import Settings
from srekit.training import FLOAT_BYTES

MAX_FAILURES = 20  # a job reports this many unreadable recordings before it gives up
MANY_RECORDINGS = 500  # the features of fewer are made in too short a time to be worth sampling
SAMPLED_RECORDINGS = 15


class FeatureSettings(Settings):
    features: FrontEnd = Field(default_factory=FrontEnd)


def _cut(samples: Floats, rate: int, key: str, span: tuple[float, float] | None) -> Floats:
    if span and max(span) > len(samples) / rate + SEGMENT_OVERSHOOT:
        raise SrekitError(f"segment {key} passes its end at {len(samples) / rate:.2f} s; correct the segments file")
    return cut_span(samples, rate, span)


def _table_names(front_end: FrontEnd) -> list[str]:
    return ["feats", "vad", "fingerprints", TRAITS_TABLE] + (["cepstra"] if front_end.keep_cepstra else [])


def extract(job: Job, front_end: FrontEnd) -> None:
    rate, frames, no_speech, problems = front_end.mfcc.sample_rate, {}, {}, Problems()
    with ExitStack() as stack:
        tables = {name: stack.enter_context(TableWriter(job.folder, name)) for name in _table_names(front_end)}
        for recording in job:
            try:
                samples = read_audio(recording["audio"], rate, recording["side"])
                pieces = {key: _cut(samples, rate, key, span) for key, span in recording["segments"].items()}
            except (SrekitError, OSError) as error:
                problems.add("", f"recording {recording['id']}: {explain(error)}")
                if len(problems) == MAX_FAILURES:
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
                    tables["feats"].write(key, analysis.normalised)
                    tables["fingerprints"].write(key, fingerprint(piece, rate))
                    tables[TRAITS_TABLE].write(key, analysis.traits)
                    if front_end.keep_cepstra:
                        tables["cepstra"].write(key, analysis.cepstra)
                    frames[key] = len(analysis.normalised)
        problems.check()
    write_pairs(job.folder / "frames", frames.items())
    write_pairs(job.folder / "no_speech", no_speech.items())


def _require_room(recordings: list[Listed], front_end: FrontEnd, build: Build) -> None:
    """How much of the audio is speech can only be measured, so a few recordings are."""
    sample = recordings[:: len(recordings) // SAMPLED_RECORDINGS][:SAMPLED_RECORDINGS]
    outputs = build.run("sample", extract, sample, single_job=True, flops=0, front_end=front_end)
    frames, frame_bytes = gather_pairs(outputs, "frames"), FLOAT_BYTES * front_end.mfcc.cepstra
    discard(outputs[0])
    totals = [frame_bytes * sum(int(frames.get(key, 0)) for key in each["segments"]) for each in sample]
    least, likely = median_low(totals) / 2, sum(totals) / len(totals)  # half the recordings reach the median
    build.require_disk("features.mfcc.cepstra", len(recordings) * least, len(recordings) * likely)


def _make(part: str, recordings: list[Listed], front_end: FrontEnd, build: Build) -> None:
    if len(recordings) >= MANY_RECORDINGS:
        _require_room(recordings, front_end, build)
    outputs = build.run("extract", extract, recordings, front_end=front_end)
    frames = {key: int(count) for key, count in gather_pairs(outputs, "frames").items()}
    no_speech = gather_pairs(outputs, "no_speech")
    build.gather_tables(outputs, *_table_names(front_end))
    write_frame_counts(build.folder, [*frames, *no_speech], frames)
    write_pairs(build.folder / "no_speech", no_speech.items())
    if no_speech:
        examples = some([f"{key} ({reason})" for key, reason in sorted(no_speech.items())])
        if not frames:
            raise SrekitError(f"no utterance of {part}/ has speech: {examples}; check the audio")
        build.note(f"{len(no_speech)} utterance(s) of {part}/ have no speech and are left out: {examples}")


def compute_features(stage: Stage) -> None:
    work, inputs = stage.work, InputVersions(stage.work.root / CHECKSUMS)
    if work.lists.embedded:
        return
    for part, data in work.lists.parts.items():
        recordings = list_recordings(work, part, inputs.of(each.audio for each in data.values()))
        if work.config.features.use_ctm and part in work.lists.ctms:
            timed = sum(bool(recording["words"]) for recording in recordings)
            say(f"  {part}/ctm times {timed} of {len(recordings)} recordings; the detector takes the rest")
        build = partial(_make, part, recordings, work.config.features)
        stage.make(f"features/{part}", build, [], work.config.record(FeatureSettings), audio_key(recordings))
    outputs = {part: work.open(f"features/{part}") for part in work.lists.parts}
    tables = {part: output.table("fingerprints") for part, output in outputs.items() if "fingerprints" in output.tables}
    trials = {name: read_trials(path) for name, path in work.lists.trial_files().items()}
    check_duplicates(work.root / "lists", work.lists, trials, tables, problems := Problems())
    problems.check()
