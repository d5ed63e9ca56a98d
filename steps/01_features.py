#!/usr/bin/env python3
"""Compute features and speech activity for train/, enroll/ and test/.

Each part gets feats.scp (speech frames only, without deltas), vad.scp (all frames), utt2num_frames, and no_speech
with reasons.
With features.keep_cepstra, cepstra.scp has the speech frames before normalisation.
"""

import use_venv

from srekit.pipeline.features import compute_features
from srekit.pipeline.hearing import compute_own_features
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "features")
    compute_features(stage)
    compute_own_features(stage)


if __name__ == "__main__":
    run_step(main)
