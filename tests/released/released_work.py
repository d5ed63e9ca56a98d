"""Finished work folders of format version 1, as make_version1.sh packs them."""

import tarfile
from dataclasses import dataclass
from pathlib import Path

from tiny_corpus import make_corpus

from helpers import overrides, read_columns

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
class Released:
    recipe: str
    work: Path
    corpus: Path
    options: list[str]  # the --set options that run.sh was given

    def trials(self, system, condition):
        """The trials of a score file of the work folder, with their audio in the corpus."""
        enrolled = dict(read_columns(self.corpus / "enroll/wav.scp"))
        tested = dict(read_columns(self.corpus / "test/wav.scp"))
        genders = dict(read_columns(self.corpus / "enroll/spk2gender"))
        models = {}
        for utterance, model in read_columns(self.corpus / "enroll/utt2spk"):
            models.setdefault(model, []).append(self.corpus / enrolled[utterance])
        return [
            Trial(models[model], self.corpus / tested[test], genders[model], float(score))
            for model, test, score in read_columns(self.work / "scores" / system / condition)
        ]


def unpack(name, home):
    """Both the work folder and its corpus then stand at other paths than those that the work folder records."""
    recipe, kind = MADE_WITH[name]
    with tarfile.open(ARCHIVES / f"{name}.tar.xz") as archive:
        archive.extractall(home, filter="data")
    corpus = home / kind
    if not corpus.exists():
        make_corpus(kind, corpus)
    settings = (home / f"{name}.settings").read_text(encoding="utf-8").splitlines()
    return Released(recipe, home / name, corpus, overrides(*settings))
