"""After any edits, a rerun equals a fresh run, each exported model equals its scores, and no result is lost.

For a longer search, set SREKIT_EDIT_EXAMPLES to the number of sequences to try on each kind of input.
"""

import os
import shutil

import numpy as np
import onnx
import pytest
import soundfile
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st
from in_process import LEAST, call, recipe
from tiny_corpus import make_corpus

from helpers import made_once, overrides, read_columns, read_results
from srekit.io.embeddings import Embeddings
from srekit.verify import Verifier
from tiny_network import write_network

EXAMPLES = int(os.environ.get("SREKIT_EDIT_EXAMPLES", 3))
TRIALS = "1conv4w-1conv4w"
PLDA = {"backend.iterations": [2, 5], "backend.score_norm": ["s", "none"], "systems.wccn-gi.lda_dimension": [4, 0]}
PLDA |= {"systems.mine.wccn_shrinkage": [0.5, 0], "results.metrics": ["[eer]", "[min_cllr]"]}
KINDS = {  # the recipe, the systems to choose from, and the values to choose from
    "audio": (
        "sre10",
        ["wccn-gi", "mine", "wccn-gd"],
        PLDA
        | {"seed": [1, 0], "ubm.components": [2, 4], "extractor.iterations": [1, 2], "features.mfcc.cepstra": [5, 4]},
    ),
    "embeddings": ("sre10", ["wccn-gi", "mine", "wccn-gd", "wccn-gmix"], PLDA),
    "network": (
        "pretrained",
        ["wccn-cosine", "mine", "plain-cosine"],
        {
            "backend.calibration": ["[calibration1]", "[]"],
            "systems.wccn-cosine.wccn_shrinkage": [0.2, 0.5],
            "network.window": ["povey", "hamming"],
            "seed": [1, 0],
        },
    ),
}


class User:
    """Edits a corpus and a work folder's options, and keeps its own account of the settings that should hold."""

    def __init__(self, home, kind):
        self.home = home
        self.kind = kind
        self.recipe, systems, _ = KINDS[kind]
        self.corpus = home / "corpus"
        self.network = home / "network.onnx"
        self.systems = systems[:2]
        self.assigned = {}  # by --set
        self.lines = {}  # of the --conf file
        self.later = {}  # by --set, since that file was last named
        self.options = []  # for the next rerun

    def set(self, key, value):
        self.assigned[key] = self.later[key] = value
        self.options.append(f"--set={key}={value}")

    def choose_systems(self, systems):
        self.systems = systems
        self.options.append(f"--systems={','.join(systems)}")

    def add_line(self, key, value):
        self.lines[key] = value
        self.name_conf()

    def delete_line(self):
        self.lines = dict(list(self.lines.items())[1:])
        self.name_conf()

    def name_conf(self):
        """A run's own --set options come after its files."""
        (self.home / "mine.yaml").write_text("".join(f"{key}: {value}\n" for key, value in self.lines.items()))
        self.later = {key: value for key, value in self.later.items() if f"--set={key}={value}" in self.options}
        self.options = list(dict.fromkeys([f"--conf={self.home}/mine.yaml", *self.options[::-1]]))[::-1]

    def change_row(self, name, number, change):
        rows = read_columns(self.corpus / name)
        rows[number] = change(*rows[number])
        (self.corpus / name).write_text("".join(" ".join(row) + "\n" for row in rows if row))

    def relabel_speaker(self, number):
        self.change_row(
            "train/utt2spk", number, lambda key, speaker: (key, speaker[:2] + str((int(speaker[2]) + 1) % 10))
        )

    def relabel_gender(self, number):
        self.change_row("train/spk2gender", number, lambda speaker, gender: (speaker, "fm"[gender == "f"]))

    def relabel_source(self, number):
        self.change_row("train/utt2source", number, lambda key, source: (key, "mic1" if source == "tel" else "tel"))

    def delete_trial(self, number):
        self.change_row(f"trials/{TRIALS}", number, lambda *_: ())

    def relabel_trial(self, number):
        other = {"target": "nontarget", "nontarget": "target"}
        self.change_row(f"trials/{TRIALS}", number, lambda model, test, label: (model, test, other[label]))

    def replace_recording(self, part):
        """Its size and date stay the same."""
        (_, entry), *_ = read_columns(
            self.corpus / part / ("embeddings.scp" if self.kind == "embeddings" else "wav.scp")
        )
        name, _, offset = entry.partition(":")
        path = self.corpus / name
        status = path.stat()
        if offset:
            vector = np.memmap(path, "<f4", "r+", int(offset) + 10, 6)
            vector[:] = np.roll(vector, 1)
            vector.flush()
        else:
            samples, rate = soundfile.read(path, dtype="int16")
            soundfile.write(path, samples // 2 + np.roll(samples, 1) // 2, rate)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def replace_network(self):
        model = onnx.load(self.network)
        weights = model.graph.initializer[0]
        weights.raw_data = weights.raw_data[400:] + weights.raw_data[:400]
        onnx.save(model, self.network)

    def move_network(self):
        self.network = self.network.rename(self.network.with_stem(f"{self.network.stem}-moved"))
        self.options.append(f"--network={self.network}")

    def run_fresh(self, work):
        values = self.assigned | self.lines | self.later
        options = overrides("systems.mine={}", *(f"{key}={value}" for key, value in values.items()))
        if self.kind == "network":
            options[:0] = [f"--network={self.network}", *overrides("systems.fusion=none", "backend.calibration=[]")]
        recipe(self.recipe, self.corpus, work, *LEAST[self.recipe], *options, f"--systems={','.join(self.systems)}")

    def input_of(self, part, key):
        if self.kind != "embeddings":
            return self.corpus / dict(read_columns(self.corpus / part / "wav.scp"))[key]
        place = dict(read_columns(self.corpus / part / "embeddings.scp"))[key]
        np.save(path := self.home / f"{key}.npy", Embeddings({key: f"{self.corpus}/{place}"})[key])
        return path


def edits(kind):
    _, systems, values = KINDS[kind]
    setting = st.sampled_from([(key, value) for key in values for value in values[key]])
    row = st.tuples(st.integers(0, 19))
    arguments = {
        User.add_line: setting,
        User.delete_line: st.tuples(),
        User.set: setting,
        User.choose_systems: st.tuples(st.lists(st.sampled_from(systems), min_size=1, max_size=2, unique=True)),
        User.replace_recording: st.tuples(st.sampled_from(["train", "enroll", "test"])),
        **dict.fromkeys([User.relabel_speaker, User.relabel_gender, User.relabel_source], row),
        **dict.fromkeys([User.delete_trial, User.relabel_trial], row),
    }
    if kind == "network":
        arguments = dict.fromkeys([User.replace_network, User.move_network], st.tuples()) | arguments
    return st.one_of(st.tuples(st.just(edit), own) for edit, own in arguments.items())


def reruns(kind):
    """Some edits and then a rerun, which may stop early, and so on."""
    rerun = st.tuples(st.lists(edits(kind), min_size=1, max_size=3), st.sampled_from([11, 11, 7, 0]))
    return st.lists(rerun, min_size=2, max_size=4)


def results_in(folder):
    """The name and content of each score file, table and trained model."""
    patterns = ["scores/*/[!.]*", "decisions/*/[!.]*", "results.tsv", "RESULTS.md", "config.yaml"]
    patterns += [f"{kind}/**/[!.]*.npz" for kind in ("network", "ubm", "extractor", "backend")]
    return {(str(path.relative_to(folder)), path.read_bytes()) for pattern in patterns for path in folder.glob(pattern)}


def assert_exports_equal_scores(user, work):
    """The first trial has both the recordings that are replaced."""
    for scores in work.glob(f"scores/*/{TRIALS}"):
        file = user.home / "exported.npz"
        file.unlink(missing_ok=True)
        assert not call("utils/export_model.py", work, file, "--system", scores.parent.name)[1]
        verifier = Verifier(file)
        for model, test, score in (read_columns(scores)[place] for place in (0, -1)):
            enrolment = [user.input_of("enroll", f"{model[:3]}-0-tel-1conv4w")]
            found = verifier.score(enrolment, user.input_of("test", test), model[0], raw=True)
            assert found == pytest.approx(float(score), rel=1e-3, abs=2e-3), scores


@pytest.fixture
def first_run(tmp_path_factory, kind):
    def make(home):
        user = User(home, kind)
        make_corpus("embeddings" if kind == "embeddings" else "audio", user.corpus)
        for path in user.corpus.glob("trials/*"):
            if path.name != TRIALS:
                path.unlink()
        write_network(user.network)
        user.run_fresh(home / "work")

    return made_once(tmp_path_factory, f"edited-{kind}", make)


@pytest.mark.parametrize("kind", KINDS)
def test_a_rerun_after_any_edits(first_run, kind, tmp_path):
    home = first_run  # each sequence starts from a copy at the same path, which the work folder records
    start = shutil.copytree(home, tmp_path / "start")

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(reruns(kind))
    def check(sequence):
        shutil.rmtree(home)
        user, work = User(shutil.copytree(start, home), kind), home / "work"
        earlier = results_in(work)
        for changes, last_stage in [*sequence[:-1], (sequence[-1][0], 11)]:
            for edit, arguments in changes:
                edit(user, *arguments)
            note(f"{[(edit.__name__, *arguments) for edit, arguments in changes]}, to stage {last_stage}")
            recipe(user.recipe, None, work, *user.options, f"--stop-stage={last_stage}")
            user.options = []
            assert_exports_equal_scores(user, work)
            found = results_in(work).union(*map(results_in, work.glob("outdated/*")))
            assert not {name for name, _ in earlier - found}
            earlier = found

        chosen, user.systems = user.systems, [path.name for path in work.glob("scores/*")]
        assert set(chosen) <= set(user.systems)
        user.run_fresh(fresh := home / "fresh")
        for path in fresh.glob("scores/*/[!.]*"):
            assert (work / path.relative_to(fresh)).read_text() == path.read_text()
        assert read_results(work) == read_results(fresh)

    check()
