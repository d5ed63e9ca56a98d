"""The sample rate and the band follow the audio."""

import shutil

import pytest
import soundfile
import soxr
from in_process import LEAST, attempt_recipe, call, made, recipe

from helpers import ROOT, outcome, read_results
from srekit.config_files import assignment_layer, file_layer, load_config
from srekit.errors import SrekitError
from srekit.stored import open_work
from srekit.verify import Verifier

OPTIONS = [*LEAST["sre10"], "--set=features.mfcc.filters=auto", "--systems=wccn-gi"]


def band_of(work):
    mfcc = open_work(work).config.features.mfcc
    return mfcc.sample_rate, mfcc.filters, mfcc.high_hz


def test_a_recipe_hears_voices_above_4_khz_until_one_recording_is_narrow(treble_corpus, least_corpus, tmp_path):
    corpus, work = shutil.copytree(treble_corpus, tmp_path / "corpus"), tmp_path / "work"
    options = [*OPTIONS, "--set=features.mfcc.cepstra=12"]
    printed = recipe("sre10", corpus, work, *options)
    assert "features at 16000 Hz, with 40 filters from 20 to 7800 Hz, since the audio is wide-band" in printed
    assert band_of(work) == (16000, 40, 7800)
    wide = float(read_results(work)["wccn-gi", "1conv4w-1conv4w"]["eer"])
    assert made(recipe("sre10", corpus, work, "--stop-stage=3")) == []

    name = (corpus / "test/wav.scp").read_text().split()[1]
    with pytest.raises(SrekitError, match=r"below the recipe's 16000 Hz.*sample_rate=8000"):
        Verifier(work).score(corpus / name, least_corpus / name)
    shutil.copy(least_corpus / name, corpus / name)
    assert "with 32 filters from 20 to 3900 Hz, since" in recipe("sre10", corpus, work)
    assert float(read_results(work)["wccn-gi", "1conv4w-1conv4w"]["eer"]) > wide + 15


def test_a_folder_with_a_rate_of_its_own_keeps_it(treble_corpus, tmp_path):
    recipe("sre10", treble_corpus, tmp_path, "--conf=small", "--stop-stage=0")
    recipe("sre10", treble_corpus, tmp_path, "--stop-stage=0")
    assert band_of(tmp_path) == (8000, 32, 3900)


def test_a_band_that_the_audio_lacks_is_refused_with_the_reason(least_corpus, tmp_path):
    printed, error = attempt_recipe("sre10", least_corpus, tmp_path, "--set=features.mfcc.high_hz=7600")
    assert "is sampled at 8000 Hz" in printed
    assert "high_hz <= sample_rate / 2" in error


@pytest.mark.parametrize("name", list(LEAST))
@pytest.mark.parametrize(
    ("conf", "assignments", "band"),
    [
        ("base", [], (16000, 40)),
        ("paper", [], (8000, 32)),
        ("small", [], (8000, 32)),
        ("base", ["features.mfcc.high_hz=3400"], (8000, 32)),
        ("base", ["features.mfcc.sample_rate=22050"], (22050, 40)),
        ("base", ["features.mfcc.filters=24"], (16000, 24)),
    ],
)
def test_what_is_given_stays_on_wide_audio(name, conf, assignments, band):
    files = [file_layer(ROOT / f"egs/{name}/conf/{file}.yaml") for file in ("base", conf)]
    config = load_config([*files, *map(assignment_layer, assignments)])
    mfcc = config.with_values(config.automatic_band(wide_audio=True)).features.mfcc
    assert (mfcc.sample_rate, mfcc.filters) == band


@pytest.mark.parametrize(
    ("first_rate", "rate", "entry", "reason"),
    [
        (48000, 48000, "{}", None),
        (44100, 44100, "cat {} |", None),
        (11025, 11025, "{}", "test0 is sampled at 11025 Hz"),
        (8000, 8000, "cat {} |", "test0 is sampled at 8000 Hz"),
        (8000, 48000, "{}", "1 of 3 sampled recordings hold nothing above 4.5 kHz, such as test0"),
    ],
)
def test_the_narrowest_part_decides(tmp_path, rng, first_rate, rate, entry, reason):
    for part, rates in {"train": (16000, 16000), "enroll": (16000, 16000), "test": (first_rate, rate)}.items():
        (tmp_path / part).mkdir()
        soundfile.write(path := tmp_path / f"{part}.wav", soxr.resample(rng.normal(0, 0.1, 9000), *rates), rates[1])
        (tmp_path / part / "wav.scp").write_text(f"{part}0 {entry.format(path)}\n")
        (tmp_path / part / "utt2spk").write_text(f"{part}0 {part}\n")
    (tmp_path / "trials").write_text("enroll test0 nontarget\n")
    assert not call("steps/00_lists.py", "--find-band", tmp_path, tmp_path / "out")[1]
    assert outcome(tmp_path / "out")["narrow_band"] == reason
