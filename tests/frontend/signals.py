"""Test signals, and the recipe's own front end."""

import numpy as np

from helpers import ROOT
from srekit.config_files import file_layer, load_config
from voices import Voice, speak

FRONT_END = load_config([file_layer(ROOT / "egs/sre10/conf/base.yaml")]).features


def babble(seconds, seed=0):
    """Synthetic speech at 8 kHz, and the start and end of each word."""
    rng = np.random.default_rng(seed)
    return speak(Voice.draw("mf"[seed % 2], rng), seconds, rng)


def tone(hertz, samples, rate=8000):
    """Of unit power."""
    return np.sqrt(2) * np.sin(2 * np.pi * hertz * np.arange(samples) / rate)
