"""No tool writes over its input or over what it did not make, and what a rerun replaces is kept if it is of worth."""

import shutil
from pathlib import Path

import pytest
from in_process import attempt_recipe, call, contents, made, recipe

from helpers import overrides

TABLE = "results.tsv"


def refused(folder, script, *arguments):
    """The message of a command that must fail, and leave the folder as it was."""
    before = contents(folder)
    error = call(script, "--nj=1", *arguments)[1]
    assert isinstance(error, str)
    assert contents(folder) == before
    return error


def kept(work, name):
    """The content of each file of that name that was set aside."""
    return [path.read_bytes() for path in sorted(work.glob(f"outdated/*/{name}"))]


def rerun(corpus, work, *options):
    return recipe("sre10", corpus, work, "--systems=wccn-gi", *options)


@pytest.mark.parametrize("output", ["lists", "lists/../lists", "link", ".", "lists/audio", "lists/train"])
def test_augmenting_never_replaces_its_input(least_corpus, tmp_path, output):
    (tmp_path / "link").symlink_to(shutil.copytree(least_corpus, tmp_path / "lists"))
    error = refused(tmp_path, "local/augment.py", "--speed", "--force", tmp_path / "lists", tmp_path / output)
    assert "would be replaced" in error


def test_an_output_that_holds_the_inputs_audio_is_refused(copied, tmp_path):
    """The lists stand elsewhere, and the output is one that augment.py made itself."""
    corpus, _ = copied
    (corpus / "roles").mkdir()
    (corpus / "roles/subspace").write_text("".join(f"ft{n}-{take}-tel\n" for n in range(2) for take in range(2)))
    first = tmp_path / "first"
    assert not call("local/augment.py", "--nj=1", "--speed", corpus, first)[1]
    assert "would be replaced, and the input" in refused(first, "local/augment.py", "--speed", first, first)

    lists = shutil.copytree(first, tmp_path / "lists", ignore=shutil.ignore_patterns("audio", ".*"))
    (lists / "train/wav.scp").write_text((first / "train/wav.scp").read_text().replace(" audio/", f" {first}/audio/"))
    assert f"and the input {first}/audio/" in refused(first, "local/augment.py", "--channel", lists, first)
    demo = ["local/make_demo.py", "--recipe=sre10", "--force", first]
    assert "holds the output of augment.py, which would be lost" in refused(first, *demo)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("ubm/pooled", "holds the output of 03_ubm.py, which would be lost"),
        ("lists", "holds the output of 00_lists.py"),
        ("ubm", "was not made by srekit"),
        (".", "would be replaced"),
    ],
)
def test_a_corpus_is_not_written_over_part_of_a_work_folder(copied, output, message):
    _, work = copied
    assert message in refused(work, "local/augment.py", "--speed", "--force", work / "lists", work / output)


@pytest.mark.parametrize("output", ["ubm", "ubm/pooled", "lists", "features/train"])
def test_a_step_is_not_written_over_the_output_of_another(copied, output):
    _, work = copied
    statistics = work / "statistics/pooled/train"
    assert "choose another output" in refused(work, "steps/05_extractor.py", "--force", statistics, work / output)


def test_a_work_folder_is_not_started_in_the_output_of_a_step(copied):
    corpus, work = copied
    before = contents(work)
    assert "the output of one step" in attempt_recipe("sre10", corpus, work / "ubm/pooled")[1]
    assert contents(work) == before


def test_stage_11_moves_aside_the_files_of_others_and_leaves_the_rest(least_run, tmp_path):
    for name in (TABLE, "notes"):
        (tmp_path / name).write_text("theirs")
    assert not call("steps/11_results.py", least_run / "work", tmp_path)[1]
    assert kept(tmp_path, TABLE) == [b"theirs"]
    assert (tmp_path / "notes").read_text() == "theirs"


def test_stage_11_keeps_an_edited_table_in_another_folder(copied, tmp_path):
    (_, work), out = copied, tmp_path / "out"
    command = "steps/11_results.py", work, out
    assert not call(*command)[1]
    (out / TABLE).write_text("mine")
    assert not call(*command)[1]
    assert (out / TABLE).read_bytes() == (work / TABLE).read_bytes()
    assert kept(out, TABLE) == [b"mine"]


def test_trained_models_that_are_replaced_are_moved_aside(copied):
    corpus, work = copied
    folders = ["ubm/pooled", "extractor/pooled", "backend/wccn-gi/pooled"]
    models = {name: text for name, text in contents(work).items() if name.startswith(tuple(folders)) and ".npz" in name}
    printed = rerun(corpus, work, "--set=ubm.iterations=2")
    (outdated,) = work.glob("outdated/*")
    assert set(folders) <= set(made(printed))
    assert len(models) == 4 and models.items() <= contents(outdated).items()
    assert f"ubm/pooled: the earlier one is kept in {outdated}" in printed
    assert not [*outdated.glob("features"), *outdated.glob("statistics"), *outdated.glob("ivectors")]


def test_a_forced_stage_loses_no_model(copied):
    corpus, work = copied
    models = {path.read_bytes() for kind in ("ubm", "extractor", "backend") for path in work.glob(f"{kind}/**/*.npz")}
    assert "ubm/pooled" in made(rerun(corpus, work, "--stage=1"))
    assert models <= set(contents(work).values())


def test_notes_in_any_folder_survive_a_run_that_redoes_everything(copied):
    corpus, work = copied
    folders = [work, *(path for path in work.rglob("*") if path.is_dir())]
    notes = [folder / name for folder in folders for name in ("notes.txt", ".hidden")]
    notes += [work / "outdated" / name for name in (TABLE, "config.yaml", "scores/wccn-gi/mine", "ubm/pooled/ubm.npz")]
    for path in notes:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"note in {path}")
    recipe("sre10", corpus, work, "--stage=0", *overrides("features.mfcc.cepstra=5"))
    assert {f"note in {path}".encode() for path in notes} <= set(contents(work).values())
    assert all(path.read_text() == f"note in {path}" for path in notes[-4:])


def test_edits_to_the_outputs_of_steps_survive(copied):
    corpus, work = copied
    names = ["lists/description", "features/test/utt2num_frames", "scores/wccn-gi/1conv4w-1conv4w"]
    edited = {name: (work / name).read_bytes().swapcase() for name in names}  # of the same size
    for name, text in edited.items():
        (work / name).write_bytes(text)
    assert "lists: redoing: description is missing or was changed" in rerun(corpus, work)
    assert {name: kept(work, name) for name in names} == {name: [text] for name, text in edited.items()}


def test_edits_to_the_tables_and_the_settings_survive_and_redo_no_scores(copied):
    corpus, work = copied
    edited = {name: (work / name).read_bytes() + b"# mine\n" for name in ("RESULTS.md", "config.yaml")}
    for name, text in edited.items():
        (work / name).write_bytes(text)
    for _ in range(2):
        assert made(recipe("sre10", corpus, work)) == []
        (outdated,) = work.glob("outdated/*")
        assert edited.items() <= contents(outdated).items()
        assert not any(map(Path.is_dir, outdated.iterdir()))
