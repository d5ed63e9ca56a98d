"""Checkouts and work folders on file systems whose flock is not a local disk's."""

import errno
import fcntl
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT
from srekit.errors import SrekitError
from srekit.run.folders import claimed, lock

LOCAL_FLOCK = fcntl.flock


def nfs4(file, operation):
    if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, "Bad file descriptor")
    LOCAL_FLOCK(file, operation)


def lustre(file, operation):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A function that runs use_venv.py's set-up in a tree of its own, and returns the commands that it would start."""
    (tmp_path / "utils").mkdir()
    (tmp_path / "utils/use_venv.py").write_bytes((ROOT / "utils/use_venv.py").read_bytes())
    (tmp_path / "pyproject.toml").write_text("first")
    monkeypatch.setattr(sys, "argv", ["use_venv.py", "test"])
    monkeypatch.setattr(sys, "path", list(sys.path))

    def set_up():
        commands = []
        monkeypatch.setattr(subprocess, "call", lambda command, **_: commands.append(command[2]))
        runpy.run_path(str(tmp_path / "utils/use_venv.py"), run_name="__main__")
        return commands

    return set_up


@pytest.mark.parametrize("flock", [nfs4, lustre])
def test_a_checkout_builds_its_environment_once(checkout, monkeypatch, flock):
    monkeypatch.setattr(fcntl, "flock", flock)
    assert checkout() == ["venv", "pip", "compileall", "import srekit.kernels"]
    assert checkout() == []


def test_nfs_grants_the_lock_under_which_a_checkout_builds(checkout, tmp_path, monkeypatch):
    def after_another_has_built(file, operation):
        nfs4(file, operation)
        (tmp_path / ".venv/installed[test]").write_text(f"# {tmp_path}\nfirst")

    monkeypatch.setattr(fcntl, "flock", after_another_has_built)
    assert checkout() == []


def test_a_read_only_checkout_needs_no_lock_until_it_is_out_of_date(checkout, tmp_path, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    checkout()
    monkeypatch.setattr(fcntl, "flock", lambda *_: pytest.fail("took a lock"))
    monkeypatch.setattr(Path, "mkdir", read_only)
    assert checkout() == []
    (tmp_path / "pyproject.toml").write_text("second")
    with pytest.raises(SystemExit, match=r"out of date, and cannot be written \(Read-only file system\)"):
        checkout()


def test_nfs_keeps_a_second_run_out(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", nfs4)
    with claimed(tmp_path / "scratch", tmp_path), pytest.raises(SrekitError, match="another run is using"):
        claimed(tmp_path / "scratch", tmp_path)


def test_a_run_without_locks_says_so_for_the_work_folder_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fcntl, "flock", lustre)
    with claimed(tmp_path / "scratch", tmp_path / "output"):
        lock(tmp_path).close()
    assert capsys.readouterr().err == f"  {tmp_path}: its file system has no locks, so start no second run here\n"
