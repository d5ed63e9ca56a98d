"""Augmented training audio."""

import random
from dataclasses import replace

import numpy as np

from helpers import run
from srekit.config import Config
from srekit.data.splits import Splits, Subset, TrialSet
from srekit.data.validate import read_valid_lists
from srekit.io.audio import read_audio, write_audio
from srekit.io.text import write_lines, write_pairs
from srekit.parts.cohort import draw_cohort
from srekit.plan.systems import Plan


def test_copies_train_the_models_but_never_reach_cohorts_or_their_own_calibration(tmp_path, rng):
    shapes = {
        "train": [(f"s{n}", take) for n in range(10) for take in range(2)],
        "enroll": [("e", 0)],
        "test": [("t", 0)],
    }
    for part, takes in shapes.items():
        for speaker, take in takes:
            write_audio(tmp_path / f"in/{speaker}-{take}.wav", rng.normal(0, 1000, 9900), 16000)
        write_pairs(tmp_path / "in" / part / "wav.scp", ((f"{s}-{take}", f"{s}-{take}.wav") for s, take in takes))
        write_pairs(tmp_path / "in" / part / "utt2spk", ((f"{s}-{take}", s) for s, take in takes))
        write_pairs(tmp_path / "in" / part / "spk2gender", {speaker: "f" for speaker, _ in takes}.items())
    write_lines(tmp_path / "in/trials", ["e t-0 nontarget"])
    run("local/augment.py", "--speed", "--channel", tmp_path / "in", tmp_path / "out")

    lists, _ = read_valid_lists(tmp_path / "out")
    train, originals = lists.parts["train"], {f"{speaker}-{take}" for speaker, take in shapes["train"]}
    assert len(lists.role("subspace")) == 4 * len(originals)
    lengths = [len(read_audio(train[f"{kind}-s0-0"].audio, 16000)) for kind in ("speed0.9", "speed1.1", "channel")]
    assert np.allclose(lengths, [11000, 9000, 9900], atol=1)
    assert {each.id for each in draw_cohort(lists.role("cohort"), 100, "", 0, random.Random(0))} == originals
    subset = Subset("f", without="calibration1")
    held_out = Splits(lists).held_out(subset)
    assert len(held_out) == 10
    assert {each.id for each in held_out} <= originals
    with_ubm_role = replace(lists, roles={"ubm": sorted(train)})
    config = Config(backend={"type": "gd", "scoring": "jfa"})
    plan = Plan(tmp_path, tmp_path / "out", config, Splits(with_ubm_role))
    (chain,) = plan.chains({"jfa": config.system()}, [TrialSet("f", "calibration1")])
    assert chain.ubm() == tmp_path / "ubm/f-without-calibration1"
    remaining = Splits(lists).training("subspace", subset)
    assert len(remaining) == 40
    assert not any(each.id.endswith(one.id) for each in remaining for one in held_out)
