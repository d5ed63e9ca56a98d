"""Settings as users give them, and as a work folder keeps them from run to run."""

import pytest
from in_process import LEAST, attempt_recipe, made, recipe

from helpers import ROOT, overrides, read_results
from srekit.config import FOLLOW_AUDIO, flattened
from srekit.config_files import assignment_layer, file_layer, load_checked_config
from srekit.errors import SrekitError
from srekit.stored import open_work

RATE, BAND_EDGE = "features.mfcc.sample_rate", "features.mfcc.high_hz"


def base(name):
    return ROOT / "egs" / name / "conf/base.yaml"


def load_config(files, assignments=()):
    return load_checked_config([*map(file_layer, files), *map(assignment_layer, assignments)])


@pytest.fixture
def settle(copied):
    """Runs stage 0 on a finished work folder, and returns the settings that it then has."""
    corpus, work = copied

    def settle(*options):
        recipe("sre10", corpus, work, "--stop-stage=0", *options)
        return open_work(work).config

    return settle


def test_a_rerun_without_the_earlier_options_retrains_nothing(copied, least_run):
    _, work = copied
    printed = recipe("sre10", None, work)
    assert set(made(printed)) <= {"lists", "duplicates"}  # which read the lists at their new place
    assert "running wccn-gi, wccn-gd; `--systems all` runs every system" in printed
    assert read_results(work) == read_results(least_run / "work")
    assert (work / "config.yaml").read_text() == (least_run / "work/config.yaml").read_text()
    assert not (work / "outdated").exists()


def test_conf_and_set_change_the_folders_own_settings_until_base_resets_them(settle, tmp_path):
    keys = ["features.mfcc.cepstra", "ubm.components", "extractor.iterations", "jfa.iterations", "run"]
    (tmp_path / "mine.yaml").write_text("ubm: {components: 8}\njfa: {iterations: 1}\nsystems: {mine: {type: gd}}\n")
    settle("--conf", tmp_path / "mine.yaml")
    config = settle("--set=extractor.iterations=2")
    assert [flattened(config.tree)[key] for key in keys] == [4, 8, 2, 1, ["wccn-gi", "wccn-gd"]]
    config = settle("--systems=all")
    assert not config.run and list(config.systems) == [*load_config([base("sre10")]).systems, "mine"]

    config = settle("--conf=base", "--set=seed=3")
    sizes = ["ubm.components", "extractor.dimension", "backend.speaker_rank", "backend.session_rank"]
    sizes += ["extractor.iterations", "extractor.svd_passes"]
    fresh = load_config([base("sre10")], ["seed=3"]).with_values(dict(zip(FOLLOW_AUDIO, [8000, 32], strict=True)))
    assert config.with_values(dict.fromkeys(sizes, "auto")).tree == fresh.tree
    assert flattened(config.tree)["extractor.dimension"] == 5  # a twentieth of the utterances, and at least 5
    assert config.tree["extractor"] == {"dimension": 5, "svd_passes": 3, "iterations": 1}


def test_sizes_left_at_auto_keep_following_and_given_ones_stay(settle):
    def ranks(*assignments):
        backend = settle(*overrides(*assignments)).tree["backend"]
        return backend["speaker_rank"], backend["session_rank"]

    assert ranks() == (3, 3)
    assert ranks("extractor.dimension=10") == (5, 5)
    assert ranks("backend.speaker_rank=5") == (5, 5)
    assert ranks("extractor.dimension=16") == (5, 8)
    assert ranks("backend.speaker_rank=auto") == (8, 8)


def test_none_removes_a_system_and_the_command_can_be_repeated(copied):
    corpus, work = copied
    recipe("sre10", corpus, work, "--stop-stage=1")
    for _ in range(2):
        assert made(recipe("sre10", corpus, work, "--set=systems.wccn-gd=none")) == []
        assert {system for system, _ in read_results(work)} == {"wccn-gi"}
    assert "wccn-gd" not in open_work(work).config.systems
    assert [path.name for path in work.glob("outdated/*/scores/*")] == ["wccn-gd"]


@pytest.mark.parametrize(
    ("runs", "band_edge"),
    [
        ([[f"{RATE}=16000"]], 7800),
        ([[], [f"{RATE}=16000"], []], 7800),
        ([[f"{RATE}=16000"], [f"{RATE}=8000"]], 3900),
        ([[f"{RATE}=16000", f"{BAND_EDGE}=3900"], []], 3900),
        ([[f"{BAND_EDGE}=3400", f"{RATE}=16000"]], 3400),
        ([[f"{BAND_EDGE}=3400"], [f"{RATE}=16000"]], 3400),
        ([[f"{BAND_EDGE}=3900"], [], [f"{RATE}=16000"]], 3900),
    ],
)
def test_the_band_follows_the_sample_rate_unless_it_was_given(treble_corpus, tmp_path, runs, band_edge):
    for assignments in runs:
        recipe("sre10", treble_corpus, tmp_path, "--stop-stage=0", *overrides(*assignments))
    assert open_work(tmp_path).config.features.mfcc.high_hz == band_edge
    assert f"high_hz: {band_edge}" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("ubm.components", "0100", 100),
        ("ubm.components", "08", 8),
        ("backend.plda_shrinkage", "1e-3", 0.001),
        ("backend.lead_corpus", "05", "05"),
        ("results.conditions", "[no, 1:30, 010]", ["no", "1:30", "010"]),
    ],
)
def test_a_value_means_what_its_setting_says_and_is_saved_so(least_corpus, tmp_path, key, text, value):
    (tmp_path / "mine.yaml").write_text(f"{key}: {text}\n")
    config = load_config([base("sre10")], [f"{key}={text}"])
    recipe("sre10", least_corpus, tmp_path / "work", "--stop-stage=0", f"--set={key}={text}")
    for loaded in (config, open_work(tmp_path / "work").config, load_config([base("sre10"), tmp_path / "mine.yaml"])):
        assert flattened(loaded.tree)[key] == value


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("ubm.components=0", "ubm.components is '0'; it must be greater than or equal to 1, or 'auto'"),
        ("ubm.iterations=2.5", "it must be a valid integer"),
        ("ubm.iterations=99999999999999999999", "it must be less than or equal to 1000000000"),
        ("backend.plda_shrinkage=nan", "it must be a finite number"),
        ("backend.splice=maybe", "it must be a valid boolean"),
        ("backend.scoring=", "backend.scoring is empty; it must be one of plda, "),
        ("features.delta_frames=many", "it must be one of 3, 5, 7, 9"),
        ("backend.calibration=calibration1", "it must be a list, such as [a, b]"),
        ("components=4", "did you mean ubm.components?"),
        ("systems.jfa.seed=2", "all systems share seed"),
        ("systems.jfa=off", "systems.jfa=none to remove the system"),
        ("systems.jfav=none", "there is no system 'jfav' to remove; choose from fusion, jfa, jfa-linear"),
        ("systems.fusion.members=[jfa, jfav, ivector]", "its member 'jfav' is not a system"),
        ("systems.a/b.type=gi", "cannot name a system"),
        ("features.mfcc.high_hz=9000", "set low_hz < high_hz <= sample_rate / 2"),
    ],
)
def test_a_bad_setting_is_named_with_its_cure(tmp_path, assignment, message):
    assert message in attempt_recipe("fusion", "demo", tmp_path, f"--set={assignment}")[1]


def test_a_removed_system_leaves_the_fusion():
    config = load_config([base("pretrained")], ["systems.plda=none"])
    assert set(config.system("fusion").members) == config.systems.keys() - {"fusion"} != set()
    assert "plda" not in config.systems


def test_a_file_has_all_its_faults_named_by_line(tmp_path):
    (mine := tmp_path / "mine.yaml").write_text("seed: 1\nubm:\n  components: many\n  iteration: 2\nseed: 2\n")
    with pytest.raises(SrekitError) as refusal:
        load_config([base("sre10"), mine])
    assert sorted(str(refusal.value).replace(str(mine), "").splitlines()[1:]) == [
        "  :3: ubm.components is 'many'; it must be a valid integer, or 'auto'",
        "  :4: ubm.iteration is not a setting; did you mean ubm.iterations?",
        "  :5: seed is set twice; keep one",
    ]


@pytest.mark.parametrize("systems", ["fusion", "all"])
@pytest.mark.parametrize("genders", [True, False], ids=["by gender", "pooled"])
def test_fusion_on_six_training_speakers_fails_or_scores_something(copied, tmp_path, systems, genders):
    corpus, work = copied[0], tmp_path / "fusion"
    for path in corpus.glob("train/*"):
        path.write_text("".join(line for line in path.read_text().splitlines(keepends=True) if line[2] in "012"))
    for path in [] if genders else corpus.glob("*/spk2gender"):
        path.unlink()
    printed, error = attempt_recipe("fusion", corpus, work, *LEAST["fusion"], f"--systems={systems}")
    assert "train/ cannot spare 5" in f"{printed}{error}"
    if systems == "fusion":
        assert "no chosen system can run" in error
        assert made(printed) == ["lists"]
    else:
        assert not error
        assert all(0 <= float(row["eer"]) < 100 for key, row in read_results(work).items() if key[0] == "ivector")
        assert (work / "scores/ivector/1conv4w-1conv4w").exists()
