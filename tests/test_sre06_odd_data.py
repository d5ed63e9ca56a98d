"""One sre06 run with many oddities in its lists, and with a system for each setting that the paper's do not use."""

import shutil

import numpy as np
import pytest
from in_process import recipe
from numpy.testing import assert_allclose

from dense_chain import stored
from helpers import TINY, ancestors, logged_commands, made_once, overrides, read_columns, read_results, run, scores_in
from srekit.io.text import write_lines
from srekit.run.output import Output

CORE, MICROPHONE, THRESHOLD = "1conv4w-1conv4w", "1conv4w-1convmic", 1.5
VARIANTS = {
    "t": "score_norm: t",
    "none": "score_norm: none",
    "uncertain": "score_norm: none, uncertainty: true, relative_uncertainty: false, splice: false",
    "z": "score_norm: z",
    "eager": f"score_norm: z, adapt: true, accept_on: adapted, adaptation_threshold: {THRESHOLD}",
}
SYSTEMS = ["crim1", *VARIANTS]
SETTINGS = overrides(
    "microphone.conditions=[male-mic, female-mic]",
    *(f"systems.{name}={{{entry}, calibration: []}}" for name, entry in VARIANTS.items()),
)


def write_rows(path, rows):
    write_lines(path, map(" ".join, rows))


def spoil(lists):
    """Demo ids run synthetic-role-f001-take-channel, and speakers of the two genders alternate."""
    for role in ("ubm", "cohort"):
        (lists / "roles" / role).unlink()
    stereo = [row for row in read_columns(lists / "train/stereo") if "-f" in row[0]]
    write_rows(lists / "train/stereo", stereo[:20])  # two women, and no men

    subspace = [key for (key,) in read_columns(lists / "roles/subspace")]
    given = [key for gender in ("-f", "-m") for key in [each for each in subspace if gender in each][:50]]
    models = {key[:20]: key for key in given if "-00-" in key}
    write_rows(lists / "calibration1/models", models.items())
    pairs = [(model, key) for model in models for key in given if "-00-" not in key and model[16] == key[16]]
    labelled = [(model, key, "target" if key.startswith(model) else "nontarget") for model, key in pairs]
    write_rows(lists / "calibration1/trials" / CORE, labelled)
    write_lines(lists / "roles/calibration2", subspace[-20:])  # too few speakers

    core, microphone = (read_columns(lists / "trials" / name) for name in (CORE, MICROPHONE))
    for part, extra in {"enroll": "mute-model", "test": "mute-test"}.items():
        recording = read_columns(lists / part / "wav.scp")[0][0]
        lines = {"segments": [extra, recording, "0", "0.05"], "utt2spk": [extra, extra], "spk2gender": [extra, "f"]}
        for name, row in lines.items():
            write_rows(lists / part / name, [*read_columns(lists / part / name), row])
        for name in ("spk2utt", "utt2source", "utt2session"):
            (lists / part / name).unlink()
    mute = [[core[0][0], "mute-test", "nontarget"], ["mute-model", core[0][1], "target"]]
    shutil.rmtree(lists / "trials")
    conditions = {
        CORE: mute + core,
        "unlabelled": [row[:2] for row in mute + core],
        "targets": [row for row in core if row[2] == "target"],
        "mute": mute,
        "male-mic": [row for row in microphone if "-eval-m" in row[0]],
        "female-mic": [row for row in microphone if "-f" in row[0]],
    }
    for name, rows in conditions.items():
        write_rows(lists / "trials" / name, rows)


@pytest.fixture(scope="module")
def work(tmp_path_factory, sre06_work):
    def make(folder):
        lists = shutil.copytree(sre06_work / "lists", folder.with_name("lists"))
        spoil(lists)
        shutil.copytree(sre06_work / "features", folder / "features")
        chosen = ["--systems", ",".join([*SYSTEMS, "crim2"])]
        recipe("sre06", lists, folder, *TINY["sre06"], *SETTINGS, *chosen)

    return made_once(tmp_path_factory, "sre06-odd", make)


@pytest.mark.parametrize(
    ("system", "condition", "note"),
    [
        ("crim1", CORE, "ok"),
        ("crim1", "unlabelled", "no metrics: the list has no labels"),
        ("crim1", "targets", "no metrics: the list has no non-target trials"),
        ("crim1", "mute", "not run: no trial has speech on both sides"),
        ("crim1", "male-mic", "not run: needs microphone recordings of each gender"),
        (
            "crim1",
            "female-mic",
            "not run: the znorm.mic cohort (f-mic) has 20 utterances of 2 speakers, too few to trust",
        ),
        ("eager", "female-mic", "not run: the znorm.mic cohort (f-mic) has 20 utterances of 2 speakers"),
        ("t", "female-mic", "not calibrated: the system names no calibration set"),
        ("uncertain", "female-mic", "not calibrated"),
        ("crim2", CORE, "not run: train/ cannot spare 5 female speakers"),
    ],
)
def test_the_table_says_what_is_missing(work, system, condition, note):
    assert read_results(work)[system, condition]["note"].startswith(note)
    assert (work / "scores" / system / condition).exists() != note.startswith("not run")


def test_trials_without_speech_are_counted_and_score_zero(work):
    assert read_results(work)["crim1", CORE]["no_speech"] == "2"
    assert np.flatnonzero(scores_in(work / "scores/crim1" / CORE) == 0).tolist() == [0, 1]


def test_each_setting_gives_other_scores(work):
    assert len({(work / "scores" / system / CORE).read_text() for system in SYSTEMS}) == len(SYSTEMS)


def test_without_z_norm_the_uncertainty_term_is_off_and_the_table_warns_whoever_forces_it(work):
    assert (scores_in(work / "scores/uncertain/targets") < scores_in(work / "scores/none/targets")).all()
    warned = [any("spoils" in note for note in Output.find(work / "scores" / name).notes) for name in SYSTEMS]
    assert warned == [name == "uncertain" for name in SYSTEMS]


def test_adaptation_reads_no_label(work):
    assert (work / "scores/eager" / CORE).read_text() == (work / "scores/eager/unlabelled").read_text()


def test_a_model_changes_only_after_the_first_test_that_it_accepts(work):
    adapted, static = (scores_in(work / "scores" / system / CORE)[2:] for system in ("eager", "z"))
    seen, after = set(), []
    for (model, *_), score in zip(read_columns(work / "scores/z" / CORE)[2:], static, strict=True):
        after.append(model in seen)
        seen |= {model} if score >= THRESHOLD else set()
    after = np.array(after)
    assert after.sum() > 20
    assert_allclose(adapted[~after], static[~after], atol=1e-3)
    assert np.mean(np.abs(adapted - static)[after] > 1e-3) > 0.9


def test_given_calibration_trials_are_used_as_they_stand_and_their_speakers_held_out(work):
    given = read_columns(work / "lists/calibration1/trials" / CORE)
    used = [row for gender in "fm" for row in read_columns(work / "protocol/calibration1" / gender / "trials" / CORE)]
    assert used == given
    assert "backend/crim1/f-without-calibration1" in ancestors(work, "raw/crim1/calibration1/f")
    cohort = stored(work / "enrolment/crim1/cohort/f-without-calibration1/tnorm.npz").speakers
    assert len(cohort) == 30
    assert not set(cohort) & {model for model, *_ in given}


def test_real_jobs_give_the_same_scores(work, tmp_path):
    """The command is lifted out of the log, and given another output folder."""
    script, *words = logged_commands(work)["raw/t/evaluation/m"]
    words[words.index(str(work / "raw/t/evaluation/m"))] = tmp_path / "out"
    run(script, *words, "--cmd", "run_local.py --max-jobs-run 2", "--nj", 2)
    assert (tmp_path / "log/out.score.2.log").exists()
    split, whole = (scores_in(home / "scores" / CORE) for home in (tmp_path / "out", work / "raw/t/evaluation/m"))
    assert_allclose(split, whole, atol=1e-4)


def test_a_gender_with_models_but_no_trials_need_not_be_trainable(sre06_work, tmp_path):
    lists, work = shutil.copytree(sre06_work / "lists", tmp_path / "lists"), tmp_path / "work"
    subspace = [key for (key,) in read_columns(lists / "roles/subspace")]
    write_lines(lists / "roles/subspace", [key for key in subspace if "-m" in key or key == subspace[0]])
    men = [row for row in read_columns(lists / "trials" / CORE) if "-eval-m" in row[0]]
    shutil.rmtree(lists / "trials")
    write_rows(lists / "trials" / CORE, men)
    shutil.copytree(sre06_work / "features", work / "features")
    recipe("sre06", lists, work, *TINY["sre06"], *SETTINGS, "--systems", "none")
    assert Output.find(work / "backend/crim1/f").not_run
    assert len(scores_in(work / "scores/none" / CORE)) == len(men)
