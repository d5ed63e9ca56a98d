"""A lists folder of a few short files of noise, for tests to spoil."""

import runpy
import sys
import zlib
from types import ModuleType

import numpy as np
import pytest
import soundfile

from helpers import ROOT
from srekit.data.duplicates import read_fingerprints
from srekit.data.folder import read_lists
from srekit.data.validate import check_duplicates, validate
from srekit.errors import Problems

FILES = {
    "train/wav.scp": "1_2 audio/1_2.wav\n1_3 audio/1_3.wav\n13_1 audio/13_1.wav\nzoë-1 audio/my files/z.wav\n",
    "train/utt2spk": "1_2 1\n1_3 1\n13_1 13\nzoë-1 zoë\n",
    "train/spk2gender": "1 m\n13 m\nzoë f\n",
    "enroll/wav.scp": "e1 audio/e1.wav\ne2 audio/e2.wav\n",
    "enroll/utt2spk": "e1 007\ne2 7\n",
    "enroll/spk2gender": "007 m\n7 f\n",
    "test/wav.scp": "t1 audio/t1.wav\nt2 audio/t2.wav\n",
    "test/utt2spk": "t1 t1\nt2 t2\n",
    "trials/all": "007 t1 target\n007 t2 nontarget\n7 t1 nontarget\n7 t2 target\n",
}


def noise(path, seconds=1, rate=8000, channels=1):
    """Every path gets other samples."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode(errors="surrogateescape")))
    with path.open("wb") as file:
        samples = rng.normal(0, 0.1, (round(seconds * rate), channels))
        soundfile.write(file, samples, rate, format={".sph": "NIST", ".flac": "FLAC"}.get(path.suffix, "WAV"))
    return path


def write(folder, files, mode="w"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open(f"{mode}b") as file:
            file.write(text if isinstance(text, bytes) else text.encode())
    return folder


def append(folder, files):
    write(folder, files, "a")


def small_lists(folder):
    for part in ("train", "enroll", "test"):
        for line in FILES[f"{part}/wav.scp"].splitlines():
            noise(folder / line.split(maxsplit=1)[1])
    return write(folder, FILES)


def problems_of(folder):
    """What stage 0 would say, with paths shown from the lists folder."""
    problems = Problems()
    validate(folder, read_lists(folder, problems), 8000, problems)
    return [line.replace(f"{folder}/", "") for line in problems.lines()]


def duplicates_of(folder):
    """What stage 1 would say of lists that pass stage 0."""
    problems = Problems()
    trials = validate(folder, lists := read_lists(folder, problems), 8000, problems)
    problems.check()
    fingerprints = {part: read_fingerprints(data, 8000)[0] for part, data in lists.parts.items()}
    check_duplicates(folder, lists, trials, fingerprints, problems)
    return [line.replace(f"{folder}/", "") for line in problems.lines()]


def run_tool(name, *arguments):
    """Run a script of utils/ in this process."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setitem(sys.modules, "use_venv", ModuleType("use_venv"))
        runpy.run_path(f"{ROOT}/utils/{name}.py")["main"]()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
