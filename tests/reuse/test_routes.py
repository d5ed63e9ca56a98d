"""The stages, `run.sh --model` and `Verifier` give the same scores, with each recipe's shipped settings."""

import shutil

import pytest
from in_process import attempt_recipe, call, recipe
from tiny_corpus import CONDITIONS, make_corpus

from helpers import made_once, outcome, read_results, run, scores_by_trial
from srekit.data.datadir import by_speaker
from srekit.io.text import read_pairs, write_lines, write_pairs
from srekit.verify import Verifier, read_utterances
from tiny_network import write_network

TELEPHONE, SHORT, MICROPHONE = CONDITIONS
FIRST_SYSTEMS = {"sre06": "crim1", "sre10": "wccn-gi", "fusion": "fusion", "pretrained": "fusion"}
NO_REPORT = "--stop-stage=10"


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """`shipped(recipe)` holds corpus/ and work/. Shared: only read it.

    The corpus has ten training speakers of each gender, since each of two calibration sets needs five.
    """

    def finished(name):
        def make(home):
            corpus = make_corpus("stereo" if name == "sre06" else "audio", home / "corpus")
            network = ["--network", write_network(home / "tiny.onnx")] if name == "pretrained" else []
            run(f"egs/{name}/run.sh", "--corpus", corpus, "--work", home / "work", *network, NO_REPORT)

        return made_once(tmp_path_factory, f"shipped-{name}", make)

    return finished


def export(work, file, *options):
    _, error = call("utils/export_model.py", work, file, *options)
    assert not error, error
    return file


def evaluation_lists(work, folder, *left_out):
    """A copy of a run's lists without train/, which names its audio by absolute paths."""
    return shutil.copytree(work / "lists", folder, ignore=shutil.ignore_patterns("train", "roles", ".*", *left_out))


def scores_of(work, system):
    """{(condition, model, test): score}"""
    files = [work / "scores" / system / condition for condition in CONDITIONS]
    return {(file.name, *trial): score for file in files for trial, score in scores_by_trial(file).items()}


def uncalibrated(work, system):
    """Why a condition's scores are raw, for each whose are."""
    return outcome(work / "scores" / system)["uncalibrated"]


def verified(model, lists, trials):
    """What `Verifier` gives for those trials. A condition with several pairs of sources has a calibration for each."""
    models = by_speaker(read_utterances(lists / "enroll").values())
    tests = read_utterances(lists / "test")
    scores = {}
    for name, own in Verifier(model).model.conditions.items():
        verifier = Verifier(model, condition=name)
        speakers = [verifier.enrol(group, group[0].gender) for group in models.values()]
        tested = {key: test for key, test in tests.items() if ("tel", test.source) in own.sources}
        for speaker, row in zip(models, verifier.score_all(speakers, tested.values(), raw=True), strict=True):
            scores |= {(name.split(":")[0], speaker, test): score for test, score in zip(tested, row, strict=True)}
    return {trial: scores[trial] for trial in trials}


def write_time_stamps(corpus):
    """They leave out the first and last syllables, which the detector would keep. Microphones get none."""
    for part in ("enroll", "test"):
        calls = [key for key, source in read_pairs(corpus / part / "utt2source").items() if source == "tel"]
        write_lines(corpus / part / "ctm", (f"{key} A 0.45 {0.4 if 'short' in key else 1} babble" for key in calls))


@pytest.mark.parametrize("has_ctm", [False, True], ids=["detector", "ctm"])
@pytest.mark.parametrize(("name", "system"), FIRST_SYSTEMS.items())
def test_every_route_gives_the_same_scores(shipped, name, system, has_ctm, tmp_path):
    script, corpus, work = f"egs/{name}/run.sh", shipped(name) / "corpus", shipped(name) / "work"
    if has_ctm:
        without = scores_of(work, system)
        write_time_stamps(corpus := shutil.copytree(corpus, tmp_path / "corpus"))
        work = shutil.copytree(work, tmp_path / "work")
        run(script, "--corpus", corpus, "--work", work, "--systems", system, NO_REPORT)
        assert (scores_of(work, system) == without) == (name == "sre10")  # which ignores time stamps, as McLaren did
    stages = scores_of(work, system)
    assert (TELEPHONE in uncalibrated(work, system)) == (name == "sre10")

    model = export(work, tmp_path / "model.npz")
    run(script, "--model", model, "--corpus", corpus, "--work", tmp_path / "evaluated", NO_REPORT)
    assert scores_of(tmp_path / "evaluated", system) == pytest.approx(stages, abs=1e-3)
    assert uncalibrated(tmp_path / "evaluated", system) == uncalibrated(work, system)
    assert verified(model, corpus, stages) == pytest.approx(stages, abs=1e-3)


def test_a_list_gets_no_ratios_for_its_name_alone(shipped, tmp_path):
    """The model is calibrated on telephones, for a list that is called `all`. So is the list of microphones."""
    lists = shutil.copytree(shipped("fusion") / "corpus", tmp_path / "lists")
    (lists / "trials").rename(tmp_path / "trials")
    (lists / "trials").mkdir()
    shutil.copy(tmp_path / "trials" / TELEPHONE, lists / "trials/all")
    recipe("fusion", lists, tmp_path / "work", "--systems", "jfa", "--share", shipped("fusion") / "work")
    assert read_results(tmp_path / "work")["jfa", "all"]["note"] == "ok"

    shutil.copy(tmp_path / "trials" / MICROPHONE, lists / "trials/all")
    shutil.copy(tmp_path / "trials" / TELEPHONE, lists / "trials/calls")
    recipe("fusion", lists, tmp_path / "evaluated", "--model", tmp_path / "work")
    results = read_results(tmp_path / "evaluated")
    assert results["jfa", "calls"]["note"] == "ok"
    assert results["jfa", "all"]["note"].startswith("not calibrated: its trials are tel-mic")
    assert results["jfa", "all"]["cllr"] == "NA"
    assert [path.name for path in tmp_path.glob("evaluated/decisions/jfa/[!.]*")] == ["calls"]


@pytest.mark.parametrize(("name", "part", "is_file"), [("fusion", "test", True), ("sre06", "enroll", False)])
def test_a_model_refuses_its_own_training_audio(shipped, name, part, is_file, tmp_path):
    work = shipped(name) / "work"
    lists = evaluation_lists(work, tmp_path / "lists")
    files = read_pairs(lists / part / "wav.scp")
    key = next(iter(files))
    files[key] = shutil.copy(shipped(name) / "corpus/audio/ft3-1-tel.wav", tmp_path / "renamed.wav")
    write_pairs(lists / part / "wav.scp", files.items())
    model = export(work, tmp_path / "model.npz") if is_file else work
    _, error = attempt_recipe(name, lists, tmp_path / "evaluated", "--model", model)
    assert key in error and "ft3-1-tel" in error
    assert not (tmp_path / "evaluated/scores").exists()


@pytest.mark.parametrize(("name", "system"), [("sre06", "crim1"), ("sre10", "wccn-gd")])
def test_a_model_by_gender_judges_the_genders_that_the_lists_lack(shipped, name, system, tmp_path):
    work = shipped(name) / "work"
    lists = evaluation_lists(work, tmp_path / "lists", "spk2gender")
    model = export(work, tmp_path / "model.npz", "--system", system)
    recipe(name, lists, tmp_path / "evaluated", "--model", model, NO_REPORT)
    found, labelled = scores_of(tmp_path / "evaluated", system), scores_of(work, system)
    assert found == pytest.approx(verified(model, lists, labelled), abs=1e-3)
    judged = read_pairs(tmp_path / "evaluated/genders/spk2gender")
    right = [trial for trial in labelled if judged[trial[1]] == trial[1][0]]  # a name begins with its gender
    assert len(right) > len(labelled) / 2
    assert [found[trial] for trial in right] == pytest.approx([labelled[trial] for trial in right], abs=1e-3)


@pytest.mark.parametrize(("name", "system"), [("sre10", "wccn-gmix-oracle"), ("sre06", "crim3")])
def test_other_kinds_of_model_give_their_recipes_scores(shipped, name, system, tmp_path):
    """The oracle reads the tests' genders, and crim3 has its own cohort on the microphone condition."""
    work = shipped(name) / "work"
    model = export(work, tmp_path / "model.npz", "--system", system)
    recipe(name, evaluation_lists(work, tmp_path / "lists"), tmp_path / "evaluated", "--model", model, NO_REPORT)
    assert scores_of(tmp_path / "evaluated", system) == pytest.approx(scores_of(work, system), abs=1e-3)


def test_an_oracle_asks_for_the_genders_that_the_lists_lack(shipped, tmp_path):
    work = shipped("sre10") / "work"
    model = export(work, tmp_path / "model.npz", "--system", "wccn-gmix-oracle")
    lists = evaluation_lists(work, tmp_path / "lists", "spk2gender")
    assert "spk2gender" in attempt_recipe("sre10", lists, tmp_path / "evaluated", "--model", model)[1]


def test_a_model_on_embeddings_scores_embeddings_and_refuses_audio(shipped, tmp_path):
    corpus, work = make_corpus("embeddings", tmp_path / "corpus"), tmp_path / "work"
    recipe("fusion", corpus, work, NO_REPORT)
    model, expected = export(work, tmp_path / "model.npz"), scores_of(work, "fusion")
    recipe("fusion", corpus, tmp_path / "evaluated", "--model", model, NO_REPORT)
    assert scores_of(tmp_path / "evaluated", "fusion") == pytest.approx(expected, abs=1e-3)
    assert verified(model, corpus, expected) == pytest.approx(expected, abs=1e-3)
    assert "embeddings" in attempt_recipe("fusion", shipped("fusion") / "corpus", tmp_path / "a", "--model", model)[1]
    assert "audio" in attempt_recipe("fusion", corpus, tmp_path / "b", "--model", shipped("fusion") / "work")[1]


def test_an_evaluation_goes_on_after_its_model_has_moved(shipped, tmp_path):
    work, evaluated = shipped("sre10") / "work", tmp_path / "evaluated"
    lists, model = evaluation_lists(work, tmp_path / "lists"), export(work, tmp_path / "model.npz")
    recipe("sre10", lists, evaluated, "--model", model, NO_REPORT)
    moved = model.rename(tmp_path / "moved.npz")
    shutil.copy(lists / "trials" / TELEPHONE, lists / "trials/added")
    for options in ([], ["--stage", 0], ["--model", moved]):
        recipe("sre10", None, evaluated, *options, NO_REPORT)
        expected = scores_by_trial(work / "scores/wccn-gi" / TELEPHONE)
        assert scores_by_trial(evaluated / "scores/wccn-gi/added") == pytest.approx(expected, abs=1e-3)
    assert str(model) in attempt_recipe("sre10", lists, tmp_path / "other", "--model", model)[1]
