#!/usr/bin/env python3
"""Map microphone features to the telephone domain (Kenny, §2).

For each gender and microphone, the stereo pairs train a GMM that identifies the microphone, and a SPLICE map. Each
microphone recording is then identified and mapped; utt2microphone keeps the choices. Without microphone trials or
stereo pairs, the step does nothing.
"""

import use_venv

from srekit.pipeline.splice import map_microphones
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "features", "splice")
    map_microphones(stage)


if __name__ == "__main__":
    run_step(main)
