"""A trained system gives the recipe's score for a pair of recordings, from its work folder or from one file."""

import json
import pickle
import shutil

import numpy as np
import pytest
import soundfile
from in_process import LEAST, call
from released_work import TinyRun, rerun
from tiny_corpus import make_corpus

from helpers import ANY_SOURCE, made_once, overrides, read_columns, read_results, run
from srekit.data.datadir import by_speaker
from srekit.errors import SrekitError
from srekit.io.models import FORMAT_VERSION
from srekit.verify import Verifier, read_utterances

TELEPHONE, SHORT, MICROPHONE = "1conv4w-1conv4w", "2conv4w-10sec4w", "1conv4w-1convmic"
OTHER_CHAINS = {  # that no recipe has
    "lda-cosine": "{type: gi, scoring: cosine, lda_dimension: 4, score_norm: s}",
    "gd-zt": "{type: gd, score_norm: zt}",
    "gmix-t": "{type: gmix, score_norm: t}",
    "pooled-jfa": "{type: gi, scoring: jfa, score_norm: as, uncertainty: false}",
    "calibrated": "{type: gi, calibration: [calibration1]}",
}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny(name)` is a finished run: of a name in released_work.MADE_WITH, or of the "other" chains."""

    def run_others(home):
        chains = [f"systems.{name}={settings}" for name, settings in OTHER_CHAINS.items()]
        sizes = ["statistics.order=2", "backend.cohort_size=12", "backend.closest=8", "backend.channel_factors=2"]
        sizes += [ANY_SOURCE, "familiarity.check=false"]
        options = [*LEAST["sre10"], *overrides(*chains, *sizes), "--systems", ",".join(OTHER_CHAINS)]
        TinyRun("sre10", home / "work", make_corpus("audio", home / "audio")).run(*options)

    def finished(name):
        if name != "other":
            return rerun(tmp_path_factory, name)
        home = made_once(tmp_path_factory, "other-chains", run_others)
        return TinyRun("sre10", home / "work", home / "audio")

    return finished


@pytest.fixture
def trial(tiny):
    return tiny("sre10").trials("wccn-gi", TELEPHONE)[0]


@pytest.fixture
def file(tiny, tmp_path):
    """Of wccn-gi."""
    return export(tiny("sre10").work, tmp_path / "model.npz")


def export(work, file, *options):
    _, error = call("utils/export_model.py", work, file, *options)
    assert not error, error
    return file


def refusal(script, *arguments):
    printed, error = call(f"utils/{script}", *arguments)
    assert error, printed
    return error


def close_to(score):
    return pytest.approx(score, abs=2e-3)


@pytest.mark.parametrize("name", ["sre10", "sre10-embeddings", "sre06", "fusion", "other"])
def test_an_exported_file_gives_the_recipes_scores_without_its_work_folder(tiny, name, tmp_path):
    finished = tiny(name)
    scored = [(system, condition) for system, condition in finished.scored() if system != "crim3-adapt"]
    assert {system for system, _ in finished.scored()} == {system for system, _ in read_results(finished.work)}
    work = shutil.copytree(finished.work, tmp_path / "work", ignore=shutil.ignore_patterns("*.ark", "outdated"))
    for system in dict(scored):
        export(work, tmp_path / f"{system}.npz", "--system", system)
    shutil.rmtree(work)

    results = read_results(finished.work)
    for system, condition in scored:
        verifier = Verifier(tmp_path / f"{system}.npz", condition=condition)
        female, *_, male = finished.trials(system, condition)
        for each in (female, male):
            score = verifier.score(each.enrolment, each.test, each.gender, raw=True)
            assert score == close_to(each.score), (system, condition)
            assert verifier.is_calibrated == (results[system, condition]["cllr"] != "NA")


@pytest.mark.parametrize("system", ["wccn-gi", "sn-wccn-gmix", "wccn-gmix-oracle", "sn-wccn-gd"])
def test_i_vector_systems_need_no_gender_unless_they_read_labels(sre10_work, system):
    verifier = Verifier(sre10_work, system)
    first, *_, last = TinyRun("sre10", sre10_work, sre10_work / "lists").trials(system, "int-tel")
    for each in (first, last):
        score = verifier.score(each.enrolment, each.test, each.gender if "oracle" in system else None)
        assert score == pytest.approx(each.score, abs=5e-3)


@pytest.mark.parametrize(
    ("system", "condition"), [("crim1", "8conv4w-1conv4w"), ("crim3", "8conv4w-1conv4w"), ("crim1", MICROPHONE)]
)
def test_factor_analysis_systems_judge_the_gender(sre06_work, system, condition):
    verifier = Verifier(sre06_work, system, condition)
    models = by_speaker(read_utterances(sre06_work / "lists/enroll").values())
    tests = read_utterances(sre06_work / "lists/test")
    first, *_, last = read_columns(sre06_work / "scores" / system / condition)
    for model, test, score in (first, last):
        assert verifier.score(models[model], tests[test], raw=True) == pytest.approx(float(score), abs=5e-3)


def test_the_command_after_the_work_folder_has_moved_and_lost_its_large_tables(tiny, trial, tmp_path):
    large = shutil.ignore_patterns("features", "statistics")
    moved = shutil.copytree(tiny("sre10").work, tmp_path / "moved here", ignore=large)
    assert float(run("utils/verify.py", moved, *trial.enrolment, trial.test).stdout) == close_to(trial.score)
    assert Verifier(export(moved, tmp_path / "model.npz")).score(trial.enrolment, trial.test) == close_to(trial.score)


@pytest.mark.parametrize(("name", "system", "condition"), [("sre06", "crim2", MICROPHONE), ("fusion", "fusion", SHORT)])
def test_a_verifier_reads_nothing_after_it_is_made(tiny, name, system, condition, tmp_path):
    work = shutil.copytree(tiny(name).work, tmp_path / "models/work", ignore=shutil.ignore_patterns("*.ark"))
    file = export(work, tmp_path / "models/model.npz", "--system", system)
    verifiers = [Verifier(model, system, condition) for model in (work, file)]
    shutil.rmtree(tmp_path / "models")
    female, *_, male = tiny(name).trials(system, condition)
    for verifier in verifiers:
        for each in (female, male):
            assert verifier.score(each.enrolment, each.test, each.gender, raw=True) == close_to(each.score)


def test_an_exported_file_is_plain_arrays(tiny, tmp_path):
    with np.load(export(tiny("fusion").work, tmp_path / "model"), allow_pickle=False) as stored:
        assert {stored[name].dtype.kind for name in stored} == {"b", "f", "U"}
        assert json.loads(str(stored["header"]))["name"] == "fusion"


def test_an_export_is_never_written_over_anything(tiny, file, tmp_path):
    work, content = tiny("sre10").work, file.read_bytes()
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to("absent")
    for name in (file.name, "folder", "link"):
        assert "never overwritten" in refusal("export_model.py", work, tmp_path / name, "--system", "wccn-gd")
    assert "choose from wccn-gi" in refusal("export_model.py", work, tmp_path / "new", "--system", "crim1")
    assert file.read_bytes() == content
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "link", file.name]


def test_a_foreign_file_gets_a_clear_error(tiny, trial, tmp_path):
    np.save(tmp_path / "array.npy", np.zeros(3))
    np.savez(tmp_path / "arrays.npz", np.zeros(3))
    (tmp_path / "pickled").write_bytes(pickle.dumps({"weights": [1]}))
    (tmp_path / "empty").touch()
    for path in [*tmp_path.iterdir(), trial.test, tiny("sre10").work / "ubm/pooled/ubm.npz"]:
        error = refusal("verify.py", path, trial.test, trial.test)
        assert str(path) in error and "utils/export_model.py" in error
    assert "absent.npz" in refusal("verify.py", tmp_path / "absent.npz", trial.test, trial.test)


def test_a_damaged_file_gets_a_clear_error_and_never_another_score(file, trial, rng):
    content = file.read_bytes()
    for length in (10, len(content) // 2, len(content) - 1):
        file.write_bytes(content[:length])
        with pytest.raises(SrekitError, match="not a whole srekit model"):
            Verifier(file)
    for place in [*rng.integers(len(content), size=40), *range(len(content) - 120, len(content))]:
        file.write_bytes(content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :])
        try:
            assert Verifier(file).score(trial.enrolment, trial.test) == close_to(trial.score)  # some bytes are unused
        except SrekitError as error:
            assert str(file) in str(error)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f'"format_version": {FORMAT_VERSION}', f'"format_version": {FORMAT_VERSION + 1}'),
        ('"input": "ivectors"', '"input": "neural"'),
    ],
)
def test_a_file_from_a_later_version_says_so(file, before, after):
    with np.load(file) as stored:
        np.savez(
            later := file.with_name("later.npz"), **{**stored, "header": str(stored["header"]).replace(before, after)}
        )
    with pytest.raises(SrekitError, match=r"later\.npz.*needs a newer srekit"):
        Verifier(later)


def test_what_cannot_be_scored_is_refused(tiny, file, trial, tmp_path):
    work = tiny("sre10").work
    assert "not a whole work folder" in refusal("verify.py", tmp_path, "a.wav", "b.wav")
    with pytest.raises(SrekitError, match="choose from wccn-gi"):
        Verifier(work, "crim1")
    with pytest.raises(SrekitError, match="holds wccn-gi, not wccn-gd"):
        Verifier(file, "wccn-gd")
    with pytest.raises(SrekitError, match="adapts"):
        Verifier(tiny("sre06").work, "crim3-adapt")
    with pytest.raises(SrekitError, match="no such file"):
        Verifier(work).score("echo a |", "b.wav")
    with pytest.raises(SrekitError, match="gender"):
        Verifier(work, "wccn-gmix-oracle").score(trial.enrolment, trial.test)


@pytest.mark.parametrize("name", ["sre10", "sre06"])
def test_an_unknown_condition_is_an_error(tiny, name, trial, tmp_path):
    for model in (tiny(name).work, export(tiny(name).work, tmp_path / "model.npz")):
        error = refusal("verify.py", model, trial.test, trial.test, "--condition", "studio")
        assert "no condition 'studio'" in error and TELEPHONE in error


@pytest.mark.parametrize(
    ("name", "system", "condition", "calibrated"),
    [
        ("sre10", "wccn-gi", TELEPHONE, False),
        ("other", "lda-cosine", TELEPHONE, False),
        ("other", "calibrated", TELEPHONE, True),
        ("fusion", "fusion", SHORT, True),
        ("fusion", "fusion", MICROPHONE, False),  # its calibration trials have no microphones
    ],
)
def test_only_calibrated_scores_are_called_ratios(tiny, name, system, condition, calibrated):
    work, trial = tiny(name).work, tiny(name).trials(system, condition)[0]
    options = ["--system", system, "--condition", condition, "--gender", trial.gender]
    printed, _ = call("utils/verify.py", work, *trial.enrolment, trial.test, *options)
    message, number = printed.rstrip().rsplit("\n", 1)
    assert ("likelihood ratio" in message, "not calibrated" in message) == (calibrated, not calibrated)
    score = Verifier(work, system, condition).score(trial.enrolment, trial.test, trial.gender)
    assert float(number) == close_to(score)
    assert score.is_calibrated == calibrated
    data = f"speakers held out of train/, for the condition {condition} of a tiny SYNTHETIC corpus (audio)"
    assert score.calibrated_on == (data if calibrated else None)


def test_a_system_trained_on_embeddings_takes_only_npy_files_of_its_dimension(tiny, trial, tmp_path):
    verifier, own = Verifier(tiny("sre10-embeddings").work), tiny("sre10-embeddings").trials("wccn-gi", SHORT)[0]
    assert verifier.score(own.enrolment, own.test) == close_to(own.score)
    with pytest.raises(SrekitError, match=r"trained on embeddings; give one, as a \.npy"):
        verifier.score(own.enrolment, trial.test)
    for dimension in (1, 7):
        np.save(other := tmp_path / "other.npy", np.ones(dimension))
        for sides in ((own.enrolment, other), ([*own.enrolment, other], own.test)):
            with pytest.raises(SrekitError, match=rf"other\.npy: has {dimension} numbers.* 6"):
                verifier.score(*sides)


def test_two_channel_audio_needs_its_side(file, trial, tiny, tmp_path):
    other = tiny("sre10").trials("wccn-gi", TELEPHONE)[-1].test
    sides = [soundfile.read(each, dtype="int16")[0] for each in (other, trial.test)]
    soundfile.write(tmp_path / "call.wav", np.column_stack(sides), 8000)
    arguments = [file, *trial.enrolment, tmp_path / "call.wav"]
    error = refusal("verify.py", *arguments)
    assert "call.wav" in error and "--side" in error and "reco2file" not in error
    printed, error = call("utils/verify.py", *arguments, "--side", "B")
    assert not error and float(printed.split()[-1]) == close_to(trial.score)
