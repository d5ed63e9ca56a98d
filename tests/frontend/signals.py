"""Test signals, and the recipe's own front end."""

import numpy as np
import yaml

from helpers import ROOT
from srekit.frontend.features import FrontEnd
from voices import Voice, speak

FRONT_END = FrontEnd.model_validate(yaml.safe_load((ROOT / "egs/sre10/conf/base.yaml").read_text())["features"])


def babble(seconds, seed=0):
    """Synthetic speech at 8 kHz, and the start and end of each word."""
    rng = np.random.default_rng(seed)
    return speak(Voice.draw("mf"[seed % 2], rng), seconds, rng)


def tone(hertz, samples, rate=8000):
    """Of unit power."""
    return np.sqrt(2) * np.sin(2 * np.pi * hertz * np.arange(samples) / rate)
