"""utils/adapt.py, on new speakers of the tiny corpus heard through a microphone."""

import shutil

import numpy as np
import pytest
import soundfile
import soxr
from in_process import attempt_recipe, call
from released_work import released
from tiny_corpus import RATE, Recording, embedding, people, waveform

from helpers import made_once
from srekit.adapt.chains import ChainAdapter
from srekit.adapt.models import adapt_model
from srekit.adapt.trials import Pairs
from srekit.chain import Batch, Chain
from srekit.data.datadir import ADAPTED, Utterance
from srekit.errors import NoRatio, SrekitError
from srekit.maths.metrics import evaluate
from srekit.parts.cohort import Cohort
from srekit.stored import open_model
from srekit.verify import Verifier
from tiny_network import write_network

USERS = people("u", 5)


def sessions(persons, count=3):
    return [Recording(person, f"{person}-{number}", "mic1") for person in persons for number in range(count)]


def write_tree(folder, recordings, layout="{0.person}/{0.session}/{0.name}.wav"):
    for each in recordings:
        (path := folder / layout.format(each)).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, waveform(each), RATE, subtype="PCM_16")
    if "/" in layout:
        persons = sorted({each.person for each in recordings})
        (folder / "spk2gender").write_text("".join(f"{person} {person[0]}\n" for person in persons))
    return folder


def adapt(*arguments):
    printed, error = call("utils/adapt.py", *arguments)
    assert not error, error
    return printed


@pytest.fixture(scope="module")
def adapted(trained, tmp_path_factory):
    """users/, and the model.npz adapted to them, with what adapt.py printed."""

    def make(folder):
        printed = adapt(trained / "model.npz", write_tree(folder / "users", sessions(USERS)), folder / "model.npz")
        (folder / "printed").write_text(printed)

    return made_once(tmp_path_factory, "adapted-fusion", make)


@pytest.fixture
def few_copies(monkeypatch):
    """Only the first kinds of copy are made, which are the quickest."""
    monkeypatch.setattr("srekit.adapt.copies.KINDS", ("as-recorded", "narrow-band"))


@pytest.fixture
def vectors(tmp_path_factory, tmp_path):
    """A raw PLDA model on embeddings, and a function from recordings to utterances for it."""

    def utterances(recordings):
        for each in recordings:
            np.save(path := tmp_path / f"{each.name}.npy", embedding(each))
            labels = {"gender": each.person[0], "session": each.session, "embedded": True}
            yield Utterance(each.name, each.person, each.name, str(path), **labels)

    model = open_model(released(tmp_path_factory, "sre10-embeddings").work, "wccn-gi")
    return model, lambda recordings: list(utterances(recordings))


def test_labels_give_a_new_calibrated_model(trained, adapted):
    printed, old, new = (
        (adapted / "printed").read_text(),
        *(Verifier(each / "model.npz") for each in (trained, adapted)),
    )
    assert "30 target and 180 non-target trials" in printed and "cross-validated by speaker: Cllr 0." in printed
    assert new.calibrated_on == "users (10 speakers)"
    assert new.model.data == f"{old.model.data}, adapted to users (10 speakers)"
    assert all(0 < highest <= np.log(181) for _, highest in new.calibration.bounds.values())
    file = next(adapted.glob("users/*/*/*.wav"))
    with pytest.raises(SrekitError, match="another model"):
        new.score(old.enrol(file), file)


def test_the_users_audio_becomes_the_familiar_kind(vectors, tmp_path):
    model, utterances = vectors
    adapt_model(model, utterances(sessions(USERS, 5)), "users", True).model.save(tmp_path / "new.npz")
    verifier, (one, other) = Verifier(tmp_path / "new.npz"), map(embedding, sessions(["m-other"], 2))
    assert verifier.score(one, other).is_calibrated
    with pytest.raises(NoRatio, match="in its embedding"):
        verifier.score(one, other + 30)


def test_embeddings_of_other_speakers_get_ratios_near_the_best(vectors, tmp_path):
    model, utterances = vectors
    adapt_model(model, utterances(sessions(USERS, 5)), "users", True).model.save(tmp_path / "new.npz")
    others = [embedding(each) for each in sessions([f"m-other{number}" for number in range(40)], 2)]
    llrs, same = Verifier(tmp_path / "new.npz").score_all(others[::2], others[1::2]), np.eye(40, dtype=bool)
    metrics = evaluate(llrs[same], llrs[~same])
    assert metrics["cllr"] < min(metrics["min_cllr"] + 0.15, 0.8)


@pytest.mark.parametrize(
    ("work", "system"),
    [
        ("sre10", "wccn-gd"),
        ("sre10", "wccn-gmix"),
        ("sre10", "wccn-gmix-oracle"),
        ("sre06", "crim1"),
        ("sre06", "crim3"),
    ],
)
@pytest.mark.usefixtures("few_copies")
def test_each_kind_of_system_becomes_calibrated(adapted, tmp_path_factory, tmp_path, work, system):
    adapt(released(tmp_path_factory, work).work, adapted / "users", tmp_path / "new.npz", "--system", system)
    verifier, files = Verifier(tmp_path / "new.npz"), sorted(adapted.glob("users/m*/*/*.wav"))
    scores = verifier.score_all([verifier.enrol(each, "m") for each in files[::3]], files[1::3], raw=True)
    assert verifier.is_calibrated and scores.diagonal().mean() > 0 > scores.mean()


def test_no_labels_give_raw_scores_and_leave_no_trace_in_a_later_adaptation(trained, adapted, tmp_path):
    flat = write_tree(tmp_path / "flat", sessions(USERS), "{0.name}.wav")
    assert "raw scores, not calibrated: it was adapted without" in adapt(trained / "model.npz", flat, tmp_path / "raw")
    files = sorted(flat.iterdir())[:4]
    assert not Verifier(tmp_path / "raw").score(*files[:2]).is_calibrated
    adapt(tmp_path / "raw", adapted / "users", tmp_path / "again")
    once, again = Verifier(adapted / "model.npz"), Verifier(tmp_path / "again")
    assert again.calibrated_on == once.calibrated_on
    np.testing.assert_allclose(*(each.score_all(files, files, raw=True) for each in (once, again)), atol=1e-2)


def test_only_the_likeliest_of_the_users_speakers_leaves_the_cohort():
    speakers = ["trained", f"{ADAPTED}anna", f"{ADAPTED}bob", f"{ADAPTED}anna"]
    cohort = Cohort.of([Utterance(str(row), name, "", "") for row, name in enumerate(speakers)], np.zeros((4, 1)))
    scores = np.array([[9.0, 5, 3, 2], [9, 5, 3, 0]])
    assert cohort.strangers(scores).tolist() == [[True, False, True, False], [True, True, False, True]]


@pytest.mark.parametrize("member", ["jfa", "ivector"])
def test_the_users_own_speakers_are_not_their_own_impostors(adapted, member):
    model = open_model(adapted / "model.npz")
    chain = Chain(model.members[member], model.parameters[member, "pooled", "tel"])
    recordings, speakers = chain.cohorts["znorm"], chain.cohorts["tnorm"]
    users = speakers.take(speakers.is_adapted)
    models, tests = (Batch.of(cohort.arrays, cohort.genders.tolist()) for cohort in (users, recordings))
    matrix = chain.score_matrix(chain.prepare_models(models), chain.prepare_tests(tests))
    count = chain.system.closest if chain.system.score_norm == "as" else len(tests)
    expected = [
        np.sort(row[recordings.speakers != name])[-count:].mean()
        for row, name in zip(matrix, users.speakers, strict=True)
    ]
    # The tiny system takes a few recordings for another of the ten.
    assert np.isclose(chain.z_norm(models).means, expected, atol=1e-4).mean() > 0.6


def test_a_trial_is_scored_by_a_chain_that_saw_neither_speaker(trained, rng):
    model = open_model(trained / "model.npz")
    system, parameters = model.members["ivector"], model.parameters["ivector", "pooled", "tel"]
    known = str(parameters["znorm"]()["speakers"][0])
    utterances = [Utterance(f"{name}{take}", name, f"{name}{take}", "") for name in [known, *USERS] for take in "ab"]
    arrays, pairs = rng.normal(size=(len(utterances), 6)), Pairs(utterances)
    adapter = ChainAdapter(system, parameters, dict(zip(utterances, arrays, strict=True)), False)
    speakers = adapter(utterances)["znorm"]()["speakers"]
    assert ADAPTED + known in speakers and known not in speakers
    before = adapter.held_out_scores(pairs)
    arrays[0] += 5  # the other recording of this speaker must not notice
    after = adapter.held_out_scores(pairs)
    sibling = ((pairs.enrolled == 1) | (pairs.tested == 1)) & (pairs.enrolled != 0) & (pairs.tested != 0)
    assert (before[sibling] == after[sibling]).all() and (before != after).mean() > 0.3


def test_trials_cross_sessions_and_never_genders():
    labels = [("a", "1", "f"), ("a", "1", "f"), ("a", "2", "f"), ("b", "1", "f"), ("c", "1", "m")]
    pairs = Pairs(
        [Utterance(str(row), who, str(row), "", session=at, gender=sex) for row, (who, at, sex) in enumerate(labels)]
    )
    assert set(map("{}{}".format, *np.sort([pairs.enrolled, pairs.tested], axis=0))) == {"02", "12", "03", "13", "23"}


@pytest.mark.usefixtures("few_copies")
def test_a_gender_that_the_data_lacks_gets_no_ratio(trained, tmp_path):
    men = write_tree(tmp_path / "men", sessions([*people("u", 10)[9:]]), "{0.person}/{0.name}.wav")
    shutil.copy(first := next(men.glob("m*/*.wav")), first.with_name("copy.wav"))
    assert "--file-is-session" in call("utils/adapt.py", trained / "model.npz", men, tmp_path / "new.npz")[1]
    printed = adapt(trained / "model.npz", men, tmp_path / "new.npz", "--file-is-session")
    assert "no ratios for female" in printed and "left out 1 as copies" in printed
    assert Verifier(tmp_path / "new.npz").calibrated_on.endswith("(10 speakers, each file taken for a session)")
    assert "taken to be male" in call("utils/verify.py", tmp_path / "new.npz", first, first)[0]
    with pytest.raises(NoRatio, match="female"):
        Verifier(tmp_path / "new.npz").score(first, first, "f")


@pytest.mark.parametrize(
    ("recordings", "labelled", "message"),
    [
        (sessions(USERS[:7], 5), True, "only 7 speaker"),
        (sessions(USERS, 2), True, "only 10 same-speaker pairs"),
        (sessions(USERS[:3]), False, "has 9 recording"),
    ],
)
def test_too_little_is_refused(vectors, recordings, labelled, message):
    model, utterances = vectors
    with pytest.raises(SrekitError, match=message):
        adapt_model(model, utterances(recordings), "users", labelled)


def test_a_network_is_adapted_and_validated_in_one_command(adapted, tmp_path):
    model, report = tmp_path / "new.npz", tmp_path / "report"
    printed = adapt(write_network(tmp_path / "net.onnx"), adapted / "users", model, "--report", report)
    rows = [line.split() for line in (report / "recordings.scores").read_text().splitlines()]
    targets, nontargets = (
        np.array([float(row[2]) for row in rows if row[3] == label]) for label in ("target", "nontarget")
    )
    cllr = (np.log2(1 + np.exp(-targets)).mean() + np.log2(1 + np.exp(nontargets)).mean()) / 2
    assert (len(targets), len(nontargets)) == (30, 180) and f"Cllr {cllr:.3f}" in printed
    page = (report / "report.html").read_text(encoding="utf-8")
    assert f"{cllr:.3f}<small> [" in page and "both GSM" in page and "shorter side from" in page
    assert (report / "recordings-tippett.pdf").is_file() and (report / "simulated-copies-calibration.png").is_file()
    verifier, files = Verifier(model), sorted(adapted.glob("users/*/*/*.wav"))
    ratios = verifier.score_all(files[::3], files[1::3])
    assert verifier.model.data == "the network net.onnx, adapted to users (10 speakers)"
    assert ratios.diagonal().mean() > 0 > ratios.mean()
    assert (
        "never overwritten" in call("utils/adapt.py", model, adapted / "users", tmp_path / "a", "--report", report)[1]
    )


@pytest.mark.usefixtures("few_copies")
def test_a_model_for_a_wide_band_scores_a_narrow_one(adapted, tmp_path):
    narrow = sorted(adapted.glob("users/*/*/*.wav"))
    wide = shutil.copytree(adapted / "users", tmp_path / "users")
    for file in wide.glob("*/*/*.wav"):
        soundfile.write(file, soxr.resample(soundfile.read(file)[0], RATE, 2 * RATE), 2 * RATE)
    adapt(write_network(tmp_path / "net.onnx"), wide, tmp_path / "new.npz")
    verifier, files = Verifier(tmp_path / "new.npz"), sorted(wide.glob("*/*/*.wav"))
    assert verifier.model.features.sample_rate == 2 * RATE
    assert verifier.score(narrow[0], soundfile.read(narrow[1])).is_calibrated
    scores = [verifier.score_all(own[::3], own[1::3], raw=True).ravel() for own in (narrow, files)]
    assert np.corrcoef(scores)[0, 1] > 0.9
    with pytest.raises(SrekitError, match="4000 Hz"):
        verifier.score(narrow[0], (np.zeros(4000), 4000))


def test_an_adapted_model_is_not_evaluated_on_its_speakers_audio(adapted, tmp_path):
    assert not call("local/make_lists.py", "--eval-only", adapted / "users", tmp_path / "lists")[1]
    error = attempt_recipe("fusion", tmp_path / "lists", tmp_path / "work", "--model", adapted / "model.npz")[1]
    assert f"shares audio with {ADAPTED}" in error and "--report" in error and "train/" not in error


def test_no_file_is_written_over(trained, adapted):
    assert (
        "never overwritten" in call("utils/adapt.py", trained / "model.npz", adapted / "users", adapted / "printed")[1]
    )
