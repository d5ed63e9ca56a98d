"""Finished work folders of format version 1, as make_version1.sh packs them, and the same after a rerun."""

import shutil
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from in_process import recipe
from tiny_corpus import make_corpus

from helpers import made_once, overrides, read_columns
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.io.embeddings import Embeddings

ARCHIVES = Path(__file__).parent / "version1"
MADE_WITH = {  # the recipe, and the kind of corpus
    "sre10": ("sre10", "audio"),
    "sre10-embeddings": ("sre10", "embeddings"),
    "sre06": ("sre06", "stereo"),
    "fusion": ("fusion", "audio"),
}


@dataclass(frozen=True)
class Trial:
    enrolment: list[Path]
    test: Path
    gender: str
    score: float


@dataclass(frozen=True)
class TinyRun:
    recipe: str
    work: Path
    corpus: Path

    def run(self, *options):
        """What the recipe printed."""
        return recipe(self.recipe, self.corpus, self.work, *options)

    def copy(self, home):
        """The corpus too, with its dates."""
        work, corpus = (shutil.copytree(each, home / each.name) for each in (self.work, self.corpus))
        return replace(self, work=work, corpus=corpus)

    def scored(self):
        """The system and condition of each score file."""
        return [(path.parent.name, path.name) for path in sorted(self.work.glob("scores/*/[!.]*"))]

    def trials(self, system, condition):
        """The trials of a score file, with the corpus's files for them."""
        lists = read_lists(self.corpus)
        models, tests = by_speaker(lists.parts["enroll"].values()), lists.parts["test"]

        def file(utterance):
            return self.corpus / f"npy/{utterance.id}.npy" if lists.embedded else Path(utterance.audio)

        return [
            Trial(list(map(file, models[model])), file(tests[test]), models[model][0].gender, float(score))
            for model, test, score in read_columns(self.work / "scores" / system / condition)
        ]


def _save_each_vector(corpus):
    (corpus / "npy").mkdir()
    for scp in corpus.glob("*/embeddings.scp"):
        for key, vector in Embeddings({key: f"{corpus}/{place}" for key, place in read_columns(scp)}).items():
            np.save(corpus / f"npy/{key}.npy", vector)


def released(tmp_path_factory, name):
    """Both the work folder and its corpus stand at other paths than it records. Shared: copy it before changing it."""
    recipe_name, kind = MADE_WITH[name]

    def unpack(home):
        with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
            archive.extractall(home, filter="data")
        _save_each_vector(make_corpus(kind, home / kind))

    home = made_once(tmp_path_factory, f"released-{name}", unpack)
    return TinyRun(recipe_name, home / name, home / kind)


def old_options(old):
    """The --set options that run.sh was given."""
    return overrides(*old.work.with_suffix(".settings").read_text(encoding="utf-8").splitlines())


def rerun(tmp_path_factory, name):
    """A copy after a rerun without options. Shared too."""
    old = released(tmp_path_factory, name)

    def make(home):
        old.copy(home).run()

    home = made_once(tmp_path_factory, f"rerun-{name}", make)
    return TinyRun(old.recipe, home / name, home / old.corpus.name)


def state_of(folder):
    """Anything written under the folder changes this."""
    return {path: path.stat().st_ctime_ns for path in [folder, *folder.rglob("*")]}
