"""The checks of memory and disk: never above what a stage really takes, and near enough to be of use."""

import shutil
import tracemalloc
from importlib import import_module
from types import SimpleNamespace

import pytest
from in_process import call, call_main, logged_command, recipe
from processes import bare_build

from helpers import overrides
from srekit.errors import SrekitError
from srekit.parts.training import require_room_for_em, subspace_bytes
from srekit.run import build as building
from srekit.run.build import Build
from srekit.run.jobs import DEFAULT_CMD
from srekit.run.machine import cores, memory_bytes

GB = 10**9
WIDE_FEATURES = ["features.mfcc.cepstra=20", "features.mfcc.filters=32", "features.delta_order=2"]
WIDE_FEATURES += ["features.mfcc.window_ms=25", "features.mfcc.shift_ms=10"]
PAPER = (2048, 60, 400)  # Gaussians, features, and the rank


def fake_root(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_the_tightest_control_group_sets_the_limits(tmp_path):
    version2 = {"a/memory.max": 3000, "a/b/memory.max": "max", "a/cpu.max": "max 100", "a/b/cpu.max": "50 100"}
    version1 = {"memory/a/b/memory.limit_in_bytes": 3000, "memory/memory.limit_in_bytes": 2**63}
    version1 |= {"cpu,cpuacct/cpu.cfs_quota_us": 100, "cpu,cpuacct/cpu.cfs_period_us": 100}
    for name, groups, files in (("2", "0::/a/b", version2), ("1", "4:memory:/a/b\n1:cpu,cpuacct:/box", version1)):
        fake_root(tmp_path / name / "sys/fs/cgroup", files)
        root = fake_root(tmp_path / name, {"proc/self/cgroup": groups, "proc/meminfo": "SwapTotal:  2 kB"})
        assert (cores(root), memory_bytes(root)) == (1, 3000 + 2048)
    assert memory_bytes(tmp_path) > GB


def machine(monkeypatch, memory=100 * GB, disk=100 * GB):
    monkeypatch.setattr(building, "cores", lambda: 8)
    monkeypatch.setattr(building, "memory_bytes", lambda: memory)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk))


def require_room_to_train(folder, nj, cmd=DEFAULT_CMD):
    loadings, packed = subspace_bytes(*PAPER)
    sums = loadings + packed
    require_room_for_em(bare_build(folder, nj, cmd), "ubm.components", nj, loadings, sums, 2 * sums)


def test_a_refusal_says_what_to_lower_and_following_it_works(tmp_path, monkeypatch):
    machine(monkeypatch, memory=8 * GB)
    with pytest.raises(SrekitError, match=r"its 8 jobs need at least 1.7 GB .* allows 8.0 GB; lower --nj to 4 or less"):
        require_room_to_train(tmp_path, 12)
    require_room_to_train(tmp_path, 4)
    machine(monkeypatch, memory=GB)
    with pytest.raises(SrekitError, match=r"lower ubm\.components with --set"):
        require_room_to_train(tmp_path, 1)
    machine(monkeypatch, disk=4 * GB)
    with pytest.raises(SrekitError, match=r"at least 7.2 GB of disk.*--nj"):
        require_room_to_train(tmp_path, 8)


def test_on_a_cluster_only_the_step_must_fit_here(tmp_path, monkeypatch):
    machine(monkeypatch, memory=2 * GB)
    require_room_to_train(tmp_path, 12, "run_slurm.py")
    machine(monkeypatch, memory=GB)
    with pytest.raises(SrekitError, match=r"needs at least 1\.2 GB of memory"):
        require_room_to_train(tmp_path, 12, "run_slurm.py")


def test_what_a_killed_run_wrote_is_not_asked_for_again(tmp_path, monkeypatch):
    machine(monkeypatch, disk=600)
    with pytest.raises(SrekitError):
        (build := bare_build(tmp_path, 1)).require_disk("", 1000)
    (build.scratch / "half").write_bytes(bytes(500))
    build.require_disk("", 1000)


@pytest.fixture
def measured(monkeypatch):
    """Runs a step, and returns its largest estimate of memory over the peak that Python's allocator saw."""

    def measure(script, *arguments):
        asked = []
        with monkeypatch.context() as patch:
            patch.setattr(Build, "require_memory", lambda _, sizes, own, jobs, per_job: asked.extend([own, per_job]))
            patch.setattr("srekit.run.worker.LARGE_BLOCK", 0)  # which is never touched, and so takes no memory
            tracemalloc.start()
            try:
                assert not call(script, *arguments, "--nj=1", "--force")[1]
                return max(asked) / tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    return measure


def test_memory_estimates_for_ivectors_are_lower_bounds(copied, measured):
    corpus, work = copied
    sizes = ["ubm.components=256", "ubm.init_iterations=1", "extractor.dimension=45", "extractor.iterations=1"]
    recipe("sre10", corpus, work, *overrides(*sizes, *WIDE_FEATURES), "--systems=wccn-gi", "--stop-stage=7")
    assert 0.4 < measured(*logged_command(work, "extractor/pooled")) < 1
    assert 0.2 < measured(*logged_command(work, "ivectors/pooled/train")) < 1


def test_memory_estimates_for_jfa_are_lower_bounds(copied, measured):
    """With loadings that are large enough to be most of what a step holds."""
    corpus, work = copied
    jfa = ["systems.jfa={type: gi, scoring: jfa, speaker_factors: 14, channel_factors: 30}", "statistics.order=2"]
    schedule = "jfa={iterations: 1, diagonal_iterations: 1, final_iterations: 1}"
    settings = overrides(*jfa, schedule, "ubm.components=128", "ubm.init_iterations=1", *WIDE_FEATURES)
    recipe("sre10", corpus, work, *settings, "--systems=jfa", "--stop-stage=7")
    assert 0.3 < measured(*logged_command(work, "backend/jfa/pooled")) < 1
    assert 0.2 < measured(*logged_command(work, "enrolment/jfa/evaluation/pooled")) < 1


@pytest.mark.parametrize(
    ("name", "inputs", "settings", "refused_share"),
    [
        ("01_features", ["lists/train"], WIDE_FEATURES, 0.3),
        ("04_statistics", ["features/train", "ubm/pooled"], [], 0.5),
    ],
)
def test_a_stage_runs_on_a_disk_that_it_just_fits_and_not_on_less(
    least_run, tmp_path, monkeypatch, name, inputs, settings, refused_share
):
    monkeypatch.setattr(import_module("01_features"), "MANY_RECORDINGS", 80)
    monkeypatch.setattr(import_module("01_features"), "SAMPLED_RECORDINGS", 3)  # about the same share as of 500
    arguments = ["--nj=1", *overrides(*settings), *(least_run / "work" / path for path in inputs), tmp_path / "out"]

    def error():
        return call_main(import_module(name).STEP.main, f"steps/{name}.py", *arguments)[1]

    assert not error()
    taken = sum(path.stat().st_size for path in (tmp_path / "out").rglob("*.ark"))
    shutil.rmtree(tmp_path / "out")
    machine(monkeypatch, disk=refused_share * taken)
    assert "out: needs at least" in error()
    assert not (tmp_path / "out").exists()
    machine(monkeypatch, disk=taken)
    assert not error()
