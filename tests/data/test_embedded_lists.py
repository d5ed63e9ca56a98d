"""Lists that give embeddings in place of audio."""

import gzip
import shutil
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_lists import FILES, append, problems_of, run_tool, write

from helpers import refusal
from srekit.data.datadir import read_datadir
from srekit.data.editing import combine, read_directory
from srekit.data.folder import PARTS, read_lists, write_lists
from srekit.data.validate import read_valid_lists
from srekit.errors import Problems, SrekitError
from srekit.io import embeddings
from srekit.io.ark import TableWriter
from srekit.io.embeddings import Embeddings, join_embedding, split_embedding


def vectors_of(part):
    keys = [line.split()[0] for line in FILES[f"{part}/utt2spk"].splitlines()]
    return {key: np.random.default_rng(zlib.crc32(key.encode())).normal(size=20).astype("f4") for key in keys}


def scp(folder, locations):
    write(folder, {"embeddings.scp": "".join(f"{key} {location}\n" for key, location in locations.items())})


def ark(folder, vectors):
    with TableWriter(folder, "embeddings") as writer:
        writer.write_all(vectors.items())


def whole_ark(folder, vectors):
    ark(folder, dict(reversed(vectors.items())))
    scp(folder, dict.fromkeys(vectors, f"{folder.name}/embeddings.ark"))


def lone_vectors(folder, vectors):
    write(folder, {f"{key}.ark": f" [ {' '.join(map(repr, each.tolist()))} ]\n" for key, each in vectors.items()})
    scp(folder, {key: f"{folder.name}/{key}.ark" for key in vectors})


def npz_by_id(folder, vectors):
    np.savez(folder / "embeddings.npz", **{key: vector[None] for key, vector in vectors.items()})


def npz_matrix(folder, vectors):
    arrays = {"ids": list(vectors), "speakers": ["x"] * len(vectors), "x": list(vectors.values())}
    np.savez_compressed(folder / "embeddings.npz", **arrays)


def npy_matrix(folder, vectors):
    np.save(folder / "embeddings.npy", np.asfortranarray(list(vectors.values()), ">f8"))
    write(folder, {"embeddings.ids": "\n".join(vectors)})


def npy_each(folder, vectors):
    for key, vector in vectors.items():
        np.save(folder / f"{key}.npy", vector)
    scp(folder, {key: f"{folder.name}/{key}.npy" for key in vectors})


def csv(folder, vectors):
    rows = [",".join([key, *map(repr, vector.tolist())]) for key, vector in vectors.items()]
    write(folder, {"embeddings.csv": "\n".join(rows)})


FORMATS = [csv, ark, whole_ark, lone_vectors, npz_by_id, npz_matrix, npy_matrix, npy_each]


def embed(lists, save=ark, **changed):
    for part in PARTS:
        save(lists / part, {key: changed.get(key, vector) for key, vector in vectors_of(part).items()})
    return lists


def read_back(data):
    vectors = Embeddings({key: each.audio for key, each in data.items()})
    return {key: vector.astype("f4").tolist() for key, vector in vectors.items()}


def expected(part):
    return {key: vector.tolist() for key, vector in vectors_of(part).items()}


@pytest.mark.parametrize("save", FORMATS)
def test_every_format_gives_the_same_vectors_and_so_do_copies(lists, tmp_path, save):
    append(lists, {"trials/all": "e1 t1 target\n"})
    read, _ = read_valid_lists(embed(lists, save))
    write_lists(tmp_path / "copy", read)
    shutil.copytree(lists / "trials", tmp_path / "copy/trials")
    assert read_lists(tmp_path / "copy").parts == read.parts
    assert read_back(read.parts["train"]) == expected("train")
    assert read_back(read.parts["enroll"]) == expected("enroll") | {"e1@alone": expected("enroll")["e1"]}
    assert (lists / "test").samefile(read.parts["test"]["t2"].origin.rpartition("/")[0])
    read_directory(lists / "train", Problems()).subset({"1_3"}).write(tmp_path / "one")
    assert read_back(read_directory(tmp_path / "one", Problems()).data) == {"1_3": expected("train")["1_3"]}


@given(st.sampled_from(["/a b/x.npz", "/#/x.csv.gz", "/x.ark"]), st.text("a0:#|./", min_size=1))
def test_any_id_can_stand_in_a_location(file, key):
    assert split_embedding(join_embedding(file, None, key)) == (file, key)


@pytest.mark.parametrize("save", [csv, npz_by_id, npz_matrix, npy_matrix])
def test_ids_stay_strings(tmp_path, save):
    save(write(tmp_path, {"utt2spk": "007 a\n7 a\n"}), {"7": np.array([1.0, 2]), "007": np.array([3.0, 4])})
    assert read_back(read_directory(tmp_path, Problems()).data) == {"007": [3, 4], "7": [1, 2]}


TABLES = {
    "pandas, ids as the index": ",0,1,2\n007,0.5,-1,2e-3\n7,1.5,0,3\n",
    "pandas, with row numbers": ",utt,0,1,2\n0,007,0.5,-1,2e-3\n1,7,1.5,0,3\n",
    "numbered from 1": "id,1,2,3\n007,0.5,-1,2e-3\n7,1.5,0,3\n",
    "sorted as text": "id,x1,x10,x2\n007,0.5,2e-3,-1\n7,1.5,3,0\n",
    "ids last": "0,1,2,clip\n0.5,-1,2e-3,007\n1.5,0,3,7\n",
    "labels that are numbers": "speaker,id,e1,e2,e3,seconds\n1,007,0.5,-1,2e-3,4.5\n1,7,1.5,0,3,2.5\n",
    "unknown headings": "clip\tdim_0\tdim_1\tdim_2\n007\t0.5\t-1\t2e-3\n7\t1.5\t0\t3\n",
    "labels that are words": "007,0.5,-1,2e-3,a\n7,1.5,0,3,a\n",
    "decimal commas": "007;0,5;-1;0,002\r\n7;1,5;0;3\r\n",
    "lists in cells": 'id,embedding\n007,"[0.5, -1, 2e-3]"\n7,"[1.5 0.\n 3.]"\n',
}


@pytest.mark.parametrize("layout", TABLES)
def test_tables_of_any_layout(tmp_path, layout):
    write(tmp_path, {"utt2spk": "007 a\n7 a\n", "embeddings.csv.gz": gzip.compress(TABLES[layout].encode())})
    read = read_back(read_datadir(tmp_path, tmp_path))
    assert read == {"007": [0.5, -1, np.float32(0.002)], "7": [1.5, 0, 3]}


def test_a_column_that_may_hold_speakers_numbers_is_no_dimension(tmp_path):
    write(tmp_path, {"utt2spk": "a 1\nb 2\n", "embeddings.csv": "a,1,0.5,1.5\nb,2,2.5,3.5\n"})
    with pytest.raises(SrekitError, match="column 2 could be a label or a dimension"):
        read_datadir(tmp_path, tmp_path)


def test_a_file_is_loaded_once(lists, monkeypatch):
    data, loaded, load = read_lists(embed(lists, npz_by_id)).parts["train"], [], embeddings.read_vectors
    monkeypatch.setattr(embeddings, "read_vectors", lambda path: loaded.append(path) or load(path))
    assert len(read_back(data)) == 4
    assert len(loaded) == 1


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def replace_in(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-2])


FAULTS = [  # a format, what spoils test/, and the message
    (ark, lambda test: (test / "embeddings.ark").unlink(), "embeddings.scp:1: test/embeddings.ark: no such file"),
    (ark, lambda test: cut_short(test / "embeddings.ark"), "embeddings.scp:2: t2: test/embeddings.ark:96: cannot"),
    (ark, lambda test: replace_in(test / "embeddings.scp", b":96", b":93"), "embeddings.scp:2: t2: "),
    (ark, lambda test: replace_in(test / "embeddings.scp", b":96", b":999"), "the file is truncated"),
    (ark, lambda test: npz_by_id(test, vectors_of("test")), "embeddings.npz: stands beside embeddings.scp"),
    (csv, lambda test: append(test, {"embeddings.csv": "x"}), "test/embeddings.csv:2: t2: a value is"),
    (csv, lambda test: append(test, {"embeddings.csv": "\nt1" + ",0.5" * 20}), "csv:3: the id t1 also stands at 1"),
    (whole_ark, lambda test: replace_in(test / "embeddings.ark", b"t2 ", b"t3 "), "has no vector with the id t2"),
    (
        npy_each,
        lambda test: np.save(test / "t2.npy", np.full(20, np.nan)),
        "embeddings.scp:2: t2: test/t2.npy: holds NaN",
    ),
    (npy_each, lambda test: np.save(test / "t1.npy", [1, 2]), "scp:1: t1 has 2 dimensions, and most have 20"),
    (npy_each, lambda test: np.save(test / "t1.npy", np.eye(3)), "with shape (3, 3); give one vector"),
    (npy_each, lambda test: np.save(test / "t1.npy", {"t1": Tripwire()}), "test/t1.npy: holds pickled"),
    (npy_matrix, lambda test: (test / "embeddings.ids").unlink(), "embeddings.ids: is missing"),
    (npy_matrix, lambda test: write(test, {"embeddings.ids": "id\nt1\nt2\n"}), "has 3 ids, and embeddings.npy has"),
    (npy_matrix, lambda test: write(test, {"embeddings.ids": "t1\nt1\n"}), "ids:2: the id t1 also stands at 1"),
    (npy_matrix, lambda test: cut_short(test / "embeddings.npy"), "embeddings.npy: cannot be read"),
    (npz_by_id, lambda test: cut_short(test / "embeddings.npz"), "embeddings.npz: cannot be read"),
    (npz_by_id, lambda test: np.savez(test / "embeddings.npz", ids=[Tripwire()]), "np.array(ids, dtype=str)"),
    (npz_by_id, lambda test: np.savez(test / "embeddings.npz", ["t1", "t2"], np.eye(3)), "arr_1 (3, 3); save one"),
    (npz_by_id, lambda test: np.savez(test / "embeddings.npz", t1=np.ones(20)), "embeddings.npz: no line for t2"),
]


@pytest.mark.parametrize(("save", "spoil", "said"), FAULTS)
def test_one_fault_gives_one_message(lists, save, spoil, said):
    spoil(embed(lists, save) / "test")
    (message,) = problems_of(lists)
    assert said in message


def test_a_copied_vector_is_a_leak(lists):
    (message,) = problems_of(embed(lists, t2=vectors_of("train")["1_3"].astype("f8")))
    assert message.startswith("test/utt2spk:2: t2 shares audio with 1_3 of train/")
    (message,) = problems_of(embed(lists, t2=vectors_of("enroll")["e2"]))
    assert message.startswith("trials/all:4: 1 trial(s) test a model on its own enrolment audio: t2 shares")


@pytest.mark.parametrize(("key", "line"), [("t2", 4), ("t1", 3)], ids=["target", "nontarget"])
def test_a_model_is_not_tested_on_its_own_embedding(lists, key, line):
    embed(lists)
    enrolled, tested = (
        dict(map(str.split, (lists / part / "embeddings.scp").read_text().splitlines())) for part in ("enroll", "test")
    )
    scp(lists / "test", tested | {key: enrolled["e2"]})
    (message,) = problems_of(lists)
    assert message.startswith(f"trials/all:{line}: 1 trial(s) test a model on its own enrolment audio: {key} shares")


@pytest.mark.parametrize("vector", [np.zeros(20), np.arange(20) % 3 / 10])
def test_vectors_of_few_values_may_be_equal_by_chance(lists, vector):
    assert problems_of(embed(lists, **dict.fromkeys(["1_2", "e1", "t1"], vector))) == []


def test_no_command_is_run(lists):
    scp(embed(lists) / "test", {key: f"touch {lists}/{key} |" for key in ("t1", "t2")})
    assert problems_of(lists) == []
    assert not (lists / "t1").exists()


def test_fixing_drops_faulty_vectors(lists, tmp_path):
    embed(lists, npz_by_id, **{"1_2": np.ones(2), "13_1": np.full(20, np.inf)})
    run_tool("fix_data_dir", lists / "train", tmp_path / "fixed")
    assert list(read_back(read_directory(tmp_path / "fixed", Problems()).data)) == ["1_3", "zoë-1"]


def test_named_sides_do_not_make_a_vector_a_file(lists):
    write(embed(lists), {"test/reco2file_and_channel": "t1 call A\nt2 call B\n"})
    assert problems_of(lists) == []


def test_the_tools_name_the_audio_that_they_leave_behind(lists, capsys):
    read_directory(embed(lists) / "train", Problems())
    assert "wav.scp" in capsys.readouterr().out


def test_audio_and_embeddings_are_not_combined(lists):
    ark(lists / "test", vectors_of("test"))
    with pytest.raises(SrekitError, match=r"train: has no embeddings\.scp"):
        combine({lists / part: read_directory(lists / part, Problems()) for part in ("train", "test")})


def test_embeddings_cannot_be_augmented(lists, tmp_path):
    assert "embeddings in place of audio" in refusal("local/augment.py", "--speed", embed(lists), tmp_path / "more")
