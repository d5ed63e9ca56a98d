import runpy
import shutil
import sys

import pytest

from helpers import ROOT


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs a script in this process, and returns what it printed, or else why it refused."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def call(name, *arguments, refused=False):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(ROOT / name), run_name="__main__")
        printed, said = capsys.readouterr()
        assert bool(ending.value.code) == refused, f"{said}{ending.value.code}"
        return f"{said}{ending.value.code}" if refused else printed

    return call


@pytest.fixture
def copy_work(tmp_path):
    """Copies a work folder without its bulky tables, which results do not read."""
    return lambda work, name: shutil.copytree(work, tmp_path / name, ignore=shutil.ignore_patterns("*.ark"))
