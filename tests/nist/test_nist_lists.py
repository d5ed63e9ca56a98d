"""local/make_nist.py on miniature trees, checked against who really speaks on each side of each file."""

import os
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniature import ALIAS, ON_MICROPHONE, SRE06, SRE10, gender, make_miniature

from corpora.discs import Locations
from corpora.papers import ENTRIES, sre06_lists, sre10_lists
from corpora.tables import rows
from helpers import ROOT, TINY, made_once, read_results, refusal, run
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm

RECIPES = ["sre06", "sre10"]
SWITCHBOARD = {"swb2p1", "swb2p2", "swb2p3", "swbcell1", "swbcell2"}
SRE10_BACKEND = {"sre04", "sre05", "sre06", "swb2p3", "swbcell1", "swbcell2"}
SEGMENT_KEY = "LDC2011S10/keys/sre06_test_seg_key_v11a.txt"
TRIAL_KEY = "LDC2017S06/eval/keys/coreext-coreext.trialkey.csv"
PAIRS = "auxiliary microphones/stereo_pairs.txt"


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return made_once(tmp_path_factory, "nist-tree", make_miniature)


@pytest.fixture(scope="session")
def made(tmp_path_factory, original):
    """Both recipes' lists folders, from the command line."""

    def make(folder):
        for recipe in RECIPES:
            run("local/make_nist.py", "--recipe", recipe, original / "corpora.yaml", folder / recipe)

    return made_once(tmp_path_factory, "nist-lists", make)


@pytest.fixture(scope="session")
def truth(original):
    """The (speaker number, channel) that an utterance's audio was made with."""
    lines = (line.split(maxsplit=3) for line in (original / "truth").read_text().splitlines())
    table = {(str(original / path), int(side)): (int(number), channel) for side, number, channel, path in lines}
    return lambda utterance: table[utterance.audio, utterance.side]


@pytest.fixture
def tree(original, tmp_path):
    """A copy of hard links: change it only with `rewrite`, or by removing files."""
    return shutil.copytree(original, tmp_path / "tree", copy_function=os.link)


def rewrite(path, change):
    text = path.read_text(encoding="latin-1")
    changed = change(text)
    assert changed != text
    path.unlink()
    path.write_bytes(changed.encode("latin-1"))


def prepare(recipe, tree):
    return {"sre06": sre06_lists, "sre10": sre10_lists}[recipe](Locations(tree / "corpora.yaml", ENTRIES))


def error_of(recipe, tree):
    with pytest.raises(SrekitError) as caught:
        prepare(recipe, tree).publish(tree.parent / "lists")
    assert [path.name for path in tree.parent.iterdir()] == ["tree"]
    return str(caught.value)


def trial_rows(path):
    return [line.split() for line in path.read_text().splitlines()]


def corpora_by_role(lists):
    return {role: {each.corpus for each in lists.role(role)} for role in lists.roles}


def test_sre06_gives_each_corpus_its_role_in_the_paper(made):
    lists = read_lists(made / "sre06")
    assert corpora_by_role(lists) == {
        "ubm": SWITCHBOARD | {"fisher", "sre04"},
        "subspace": SWITCHBOARD | {"sre04", "sre05"},
        "backend": SWITCHBOARD | {"sre04", "sre05"},
        "cohort": SWITCHBOARD | {"sre05"},
        "calibration1": {"sre05"},
        "calibration2": {"fisher"},
    }
    shared = {"1conv4w-1conv4w", "8conv4w-1conv4w", "1conv4w-10sec4w", "10sec4w-10sec4w"}
    assert set(lists.conditions) == shared | {"1conv4w-1convmic"}
    assert set(lists.trials_in("calibration1")) == shared


def test_sre10_keeps_fisher_from_the_back_end(made):
    lists = read_lists(made / "sre10")
    everything = SRE10_BACKEND | {"fisher"}
    roles = {"ubm": everything, "subspace": everything, "backend": SRE10_BACKEND, "cohort": SRE10_BACKEND}
    assert corpora_by_role(lists) == roles
    assert set(lists.conditions) == {"int-int", "int-tel", "int-mic", "tel-tel"}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_person_has_one_name_across_the_years_and_the_right_gender(made, truth, recipe):
    lists, corpora = read_lists(made / recipe), defaultdict(set)
    train = lists.parts["train"].values()
    names = {(truth(each)[0], each.speaker) for each in train}
    assert len(names) == len(dict(names)) == len(by_speaker(train))
    for each in train:
        corpora[truth(each)[0]].add(each.corpus)
    assert corpora[1003] == {"sre04", "sre05"}
    assert all(each.gender == gender(truth(each)[0]) for part in lists.parts.values() for each in part.values())


@pytest.mark.parametrize(("recipe", "people"), [("sre06", {*SRE06, ALIAS}), ("sre10", set(SRE10))])
def test_evaluation_speakers_are_named_and_kept_from_training(made, truth, recipe, people):
    parts = read_lists(made / recipe).parts
    assert not people & {truth(each)[0] for each in parts["train"].values()}
    assert all(each.person == f"mixer_{truth(each)[0]}" for part in ("enroll", "test") for each in parts[part].values())
    reasons = {line.split("\t")[2] for line in (made / recipe / "dropped.tsv").read_text().splitlines()}
    assert "speaker of the evaluation" in reasons
    assert ("audio that the evaluation uses again" in reasons) == (recipe == "sre06")


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_label_is_true(made, truth, recipe):
    lists = read_lists(made / recipe)
    train, labels = lists.parts["train"], set()
    for name, path in lists.trial_files.items():
        models, tests = by_speaker(lists.parts["enroll"].values()), lists.parts["test"]
        if name.startswith("calibration1"):
            listed = lists.calibration["calibration1"]
            models, tests = {model: [train[key] for key in keys] for model, keys in listed.items()}, train
        for model, test, label in trial_rows(path):
            assert len(models[model]) == (2 if "8conv4w" in name else 1)
            assert {truth(each)[0] == truth(tests[test])[0] for each in models[model]} == {label == "target"}
            assert (truth(tests[test])[1] == "tel") == name.endswith(("tel", "4w"))
            labels.add((name, label))
    assert len(labels) == 2 * len(lists.trial_files)


def test_trials_keep_nists_order_less_those_that_it_does_not_score(made, original):
    index = trial_rows(original / "LDC2011S10/data/test/trials/1conv4w-10sec4w.ndx")
    expected = [[model.lower(), f"{name}-{side.lower()}"] for model, _, name, side in index][1:]  # the first is bad
    assert [row[:2] for row in trial_rows(made / "sre06/trials/1conv4w-10sec4w")] == expected
    counts = {name: len(trial_rows(made / "sre10/trials" / name)) for name in ("int-int", "int-tel")}
    assert counts == {"int-int": 17, "int-tel": 18}  # 3 × 3 for each gender, and one that is not scored


def test_sre10_speakers_come_from_one_source(made, truth):
    for utterances in by_speaker(read_lists(made / "sre10").parts["train"].values()).values():
        source = "mic" if truth(utterances[0])[0] in ON_MICROPHONE else "tel"
        assert {(each.source, truth(each)[1][:3]) for each in utterances} == {(source, source)}


def test_stereo_pairs_and_excerpts_are_in_no_role(made, truth):
    lists = read_lists(made / "sre06")
    train, in_roles = lists.parts["train"], set().union(*lists.roles.values())
    assert len(lists.stereo) == 66
    for microphone, telephone in lists.stereo.items():
        assert truth(train[telephone]) == (truth(train[microphone])[0], "tel")
        assert Path(train[microphone].audio).stem.startswith(Path(train[telephone].audio).stem)
    assert all(each.source == truth(each)[1] for each in train.values())
    excerpts = {row[1] for row in trial_rows(made / "sre06/calibration1/trials/1conv4w-10sec4w")}
    assert not in_roles & {*excerpts, *lists.stereo, *lists.stereo.values()}


def test_time_stamps_reach_their_sides(made):
    lists = read_lists(made / "sre06")
    for part, data in lists.parts.items():
        stamped = [each for each in data.values() if part != "train" or each.corpus == "sre05"]
        words = read_ctm(lists.ctms[part], Problems())
        assert set(words) == {(each.file, each.side) for each in stamped}
        own = (Path(stamped[0].audio).parent.parent / "asr_tran" / Path(stamped[0].audio).name).with_suffix(".ctm")
        assert list(words[stamped[0].file, stamped[0].side][:, 0]) == [float(row[2]) for row in trial_rows(own)]


TABLES = {
    "LDC98S75/DISC1/doc/callinfo.tbl": "sre06",
    "LDC99S79/DISC1/doc/spkrinfo.tbl": "sre06",
    "LDC2004S07/docs/swb_callstats.tbl": "sre06",
    "LDC2004T19/fe_03_p1_tran/doc/fe_03_p1_calldata.tbl": "sre10",
    "speaker_list": "sre10",
    "sre05-key-v7b.txt": "sre10",
    "LDC2011S01/data/male/8conv4w.trn": "sre06",
    "LDC2011S04/data/trials/1conv4w-1conv4w-v2.ndx": "sre06",
    "LDC2011S10/keys/sre06_model_key_v9.txt": "sre06",
    SEGMENT_KEY: "sre06",
    PAIRS: "sre06",
    "LDC2017S06/eval/train/coreext.trn": "sre10",
    "LDC2017S06/eval/trials/coreext-coreext.ndx": "sre10",
    "LDC2017S06/eval/keys/coreext.modelkey.csv": "sre10",
    TRIAL_KEY: "sre10",
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_with_another_layout_fails_with_file_and_line(tree, table):
    gap = "," if table.endswith(("tbl", "csv")) else " "
    rewrite(tree / table, lambda text: re.sub(rf"(?m)^(?=.*\d)(.*?){gap}", rf"\1{gap}new{gap}", text))
    assert re.match(rf"{re.escape(str(tree / table))}:[12]: .*; expected `", error_of(TABLES[table], tree))


def swap_conditions_3_and_4(text):
    return re.sub(r"(?m)^((?:\w+,){7})(\w),(\w)", r"\1\3,\2", text)


@pytest.mark.parametrize(
    ("recipe", "file", "change", "message"),
    [
        ("sre10", TRIAL_KEY, swap_conditions_3_and_4, r"csv:2: the flags make this trial int-mic, but .* int-tel"),
        ("sre10", TRIAL_KEY, lambda text: "7" + text[text.index("\n") + 1 :], r"csv:1: model 710000 is not in"),
        ("sre06", SEGMENT_KEY, lambda text: text.replace(" - 1", " - 91"), r"txt:1: .* speaker is not the model's"),
        ("sre06", "LDC2011S09/data/train/male/1conv4w.trn", lambda text: "M9" + text[1:], r"ndx:\d+: model m6003"),
        ("sre06", PAIRS, lambda text: text + text, r"pairs.txt:67: is not a new pair"),
        ("sre06", PAIRS, lambda text: "\n", r"pairs.txt: has no entries"),
        ("sre06", "corpora.yaml", lambda text: text.replace("swb2p1", "swb1"), r"yaml:8: unknown entry `swb1`"),
        ("sre06", "corpora.yaml", lambda text: text + "sre04: x\n", r"yaml:14: `sre04` also stands on line 3"),
        ("sre06", "corpora.yaml", lambda text: text + "skip: [\n", r"yaml:15: not valid YAML"),
        ("sre06", "corpora.yaml", lambda text: text.replace("S04,", "S4,"), r"yaml:4: .*LDC2011S4 does not exist"),
        ("sre06", "corpora.yaml", lambda text: text.replace(", LDC2004T19", ""), r"no file named fe_03_p1_calldata"),
        ("sre06", "corpora.yaml", lambda text: text.replace("LDC2004S13, ", ""), r"no side is usable \(audio not"),
        ("sre10", "corpora.yaml", lambda text: text.replace("LDC2017S06", ""), r"`sre10` is needed"),
        ("sre10", "corpora.yaml", lambda text: re.sub(r"(?m)^(sre0|swb).*", "", text), r"left to fill roles/backend"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(tree, recipe, file, change, message):
    rewrite(tree / file, change)
    assert re.search(message, error_of(recipe, tree))


def test_a_pair_of_unequal_length_is_refused(tree):
    excerpt = min(tree.glob("LDC2011S09/**/*.sph"), key=lambda path: path.stat().st_size)
    shutil.copy(excerpt, tree / "auxiliary microphones/short.sph")
    rewrite(tree / PAIRS, lambda text: text.replace("x1301_0_mic2", "short"))
    assert "stereo_pairs.txt:2: short.sph lasts 2.0 s and tel/x1301_0.sph 3.0 s" in error_of("sre06", tree)


def test_a_bad_ctm_line_is_named(tree):
    ctm = min(tree.glob("LDC2011S10/**/*.ctm"))
    rewrite(ctm, lambda text: text.replace(" ", " 0.5 ", 1))
    assert error_of("sre06", tree).startswith(f"{ctm}:1: cannot read")


def test_tables_as_windows_saves_them_give_the_same_lists(tree):
    before = prepare("sre06", tree), prepare("sre10", tree)
    for table in [*TABLES, "corpora.yaml"]:
        rewrite(tree / table, lambda text: "\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n"))
    for recipe, clean in zip(RECIPES, before, strict=True):
        again = prepare(recipe, tree)
        assert (again.lists, again.trials) == (clean.lists, clean.trials)


@given(st.lists(st.tuples(st.integers(1, 99999), st.sampled_from("MFmf"), st.text("ab ,.", max_size=6)), min_size=1))
def test_rows_reads_back_what_was_written(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "rows.tbl"
    path.write_text("PIN,SEX\n" + "".join(f"{pin}, {sex},{rest}\n" for pin, sex, rest in table))
    expected = [(number, str(pin), sex.lower()) for number, (pin, sex, _) in enumerate(table, 2)]
    assert list(rows(path, "speaker,gender?,...")) == expected


def test_missing_training_corpora_are_reported_and_left_out(tree):
    shutil.rmtree(tree / "LDC99S79")
    rewrite(tree / "corpora.yaml", lambda text: re.sub(r"(?m)^(sre05|auxmic|fisher).*", "", text))
    prepared = prepare("sre06", tree)
    prepared.publish(tree / "lists")
    lists = read_lists(tree / "lists")
    assert lists.description.endswith("; trained without sre05, auxmic, swb2p2, fisher")
    assert f"swb2p2: LEFT OUT, as {tree / 'LDC99S79'} does not exist" in prepared.report()
    assert corpora_by_role(lists)["cohort"] == SWITCHBOARD - {"swb2p2"}
    assert not (lists.calibration or lists.stereo or "calibration2" in lists.roles)


def test_unusable_training_sides_are_dropped_and_accounted_for(tree):
    (tree / "LDC2004S07/data/sw_50000.sph").rename(tree / "LDC2004S07/data/sw_59999.sph")
    rewrite(tree / "LDC2004S07/docs/swb_callstats.tbl", lambda text: text.replace("50002,50003,M", "50002,50003,U"))
    rewrite(tree / "speaker_list", lambda text: text.replace("1000 m", "1000 f", 1) + "1003 f sre2004 taae A\n")
    corpora = prepare("sre10", tree).corpora
    assert corpora["swbcell2"].dropped == {
        "audio not found": ["sw_50000-a", "sw_50000-b"],
        "speaker or gender unknown": ["sw_50001-a"],
        "file that the lists in use do not name": ["sw_59999"],
    }
    assert corpora["sre04"].dropped["speaker listed with both genders"] == ["taaa-a", "taab-a"]
    assert corpora["sre04"].dropped["listed under two speakers"] == ["taae-a"]


def test_missing_evaluation_audio_is_an_error_until_it_is_skipped(tree):
    lost = max(tree.glob("LDC2017S06/eval/data/phonecall/mic/*.sph"))
    lost.unlink()
    assert f"int-mic needs 1 file(s) not found: phonecall/mic/{lost.name}" in error_of("sre10", tree)
    rewrite(tree / "corpora.yaml", lambda text: text + f"skip: [{lost.stem}]\n")
    prepared = prepare("sre10", tree)
    assert len(prepared.trials["trials/int-mic"]) == 15
    assert prepared.lists.description.endswith("some trials skipped")
    shutil.rmtree(lost.parent)
    assert "  dropped 1, condition with no trials or no test audio: int-mic" in prepare("sre10", tree).report()


def test_damaged_audio_fails_validation_until_it_is_skipped(tree):
    rewrite(damaged := tree / "LDC2004S07/data/sw_50001.sph", lambda audio: audio[:5000])
    assert re.search(rf"(?s){re.escape(str(damaged))}: holds fewer samples.*`skip`", error_of("sre10", tree))
    rewrite(tree / "corpora.yaml", lambda text: text + "skip: SW_50001.sph\n")
    prepare("sre10", tree).publish(tree / "lists")
    assert "sw_50001" not in (tree / "lists/train/wav.scp").read_text()


def test_of_two_versions_of_a_table_the_user_must_choose(tree):
    (tree / "LDC2011S10/loop").symlink_to(tree / "LDC2011S10")
    older = shutil.copy(tree / SEGMENT_KEY, tree / "LDC2011S09/sre06_test_seg_key_v9.txt")
    assert len(prepare("sre06", tree).trials["trials/1conv4w-10sec4w"]) == 17  # equal copies are one
    rewrite(older, lambda text: text.replace("bad", "target"))
    assert "differ, and either could be sre06_test_seg_key*.txt" in error_of("sre06", tree)
    rewrite(tree / "corpora.yaml", lambda text: text.replace("S10]", f"S10, LDC2011S09/{older.name}]"))
    assert len(prepare("sre06", tree).trials["trials/1conv4w-10sec4w"]) == 18


def test_an_existing_folder_is_left_alone(tree):
    before = sorted(tree.iterdir())
    assert "never overwritten" in refusal("local/make_nist.py", "--recipe", "sre10", tree / "corpora.yaml", tree)
    assert sorted(tree.iterdir()) == before


def test_the_example_file_has_every_entry():
    locations = Locations(ROOT / "local/corpora.yaml", ENTRIES)
    assert {name for name, paths in locations.paths.items() if paths} == set(ENTRIES)


def check_table(recipe, system, lists, work):
    run(f"egs/{recipe}/run.sh", "--corpus", lists, "--work", work, "--systems", system, "--nj", 1, *TINY[recipe])
    results = read_results(work)
    for condition, path in read_lists(lists).conditions.items():
        row = results[system, condition]
        assert int(row["targets"]) + int(row["nontargets"]) == len(trial_rows(path))
        assert 0 <= float(row["eer"]) <= 100  # so few trials say nothing of accuracy
        assert "SYNTHETIC" in row["data"]


def test_sre10_runs_through_to_its_table(made, tmp_path):
    check_table("sre10", "gsn-wccn-gi", made / "sre10", tmp_path)


def test_sre06_runs_through_to_its_table(tree, tmp_path):
    for index in tree.glob("LDC2011S10/**/*.ndx"):  # men only, which halves the run
        rewrite(index, lambda text: re.sub(r"(?m)^F.*", "", text))
    prepare("sre06", tree).publish(tmp_path / "lists")
    check_table("sre06", "crim1", tmp_path / "lists", tmp_path / "work")
    used, given = tmp_path / "work/protocol/calibration1/m/trials", tmp_path / "lists/calibration1/trials"
    for path in given.iterdir():
        assert trial_rows(used / path.name) == [row for row in trial_rows(path) if row[0].startswith("m")]
