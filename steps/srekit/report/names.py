"""The names in a comparison: of its runs, and of the systems that the user chooses and renames."""

from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from srekit.errors import SrekitError
from srekit.report.runs import Run, open_run, read_sweep

Named = tuple[str, Path]  # the name is empty if none was given
Runs = Mapping[str, Sequence[Run]]  # by name


def name_runs(folders: Sequence[Named]) -> Runs:
    """Work folders with one name are runs of the same systems. A sweep has a name for each value that it tried.

    Folders without a name go by their recipes, their own names, both, or their paths: what first tells them apart.
    """
    opened = [
        [(variant, open_run(work)) for variant, works in (read_sweep(path) or {"": [path]}).items() for work in works]
        for _, path in folders
    ]
    for pattern in ("{0}", "{1}", "{0}-{1}", "{2}"):
        names = [
            name or pattern.format(runs[0][1].recipe, path.resolve().name, path)
            for (name, path), runs in zip(folders, opened, strict=True)
        ]
        if all(given or names.count(name) == 1 for name, (given, _) in zip(names, folders, strict=True)):
            break
    named: dict[str, list[Run]] = {}
    for name, runs in zip(names, opened, strict=True):
        for variant, run in runs:
            is_needed = len(folders) > 1 or folders[0][0] or not variant
            others = named.setdefault(f"{name} {variant}".strip() if is_needed else variant, [])
            if any(run.root.samefile(other.root) for other in others):
                raise SrekitError(f"{run.root}: is given twice; give each work folder once")
            others.append(run)
    return named


def run_systems(runs: Runs) -> dict[str, tuple[Sequence[Run], str]]:
    """Give each system its runs and its name there. Where the runs have several names, it is called run/system."""
    return {
        f"{name}/{system}" if len(runs) > 1 else system: (own, system)
        for name, own in runs.items()
        for run in own
        for system in run.systems
    }


def _parts(name: str) -> set[str]:
    return {name, *name.rpartition("/")[::2]} - {""}


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """Find a whole name, or else the system or the run of `run/system`, or else any of these with wildcards."""
    exact = [pattern] if pattern in names else [name for name in names if pattern in _parts(name)]
    return exact or [name for name in names if any(fnmatchcase(part, pattern) for part in _parts(name))]


def choose_systems(known: Sequence[str], patterns: Sequence[str], renamings: Mapping[str, str]) -> dict[str, str]:
    """Return the systems to show, in their order, each with the name to show."""
    chosen = [] if patterns else list(known)
    for text in patterns:
        for pattern in [text] if matching(text, known) else map(str.strip, text.split(",")):
            if not (found := matching(pattern, known)):
                raise SrekitError(f"--systems {pattern}: no such system; choose from {', '.join(known)}")
            chosen += found
    for old, new in renamings.items():
        if not new.strip():
            raise SrekitError(f"--rename {old}: the new name is empty; give one")
        if not any(old in _parts(name) for name in chosen):
            raise SrekitError(f"--rename {old}: no such system or run is shown; choose from {', '.join(chosen)}")
    shown: dict[str, str] = {}
    for name in dict.fromkeys(chosen):
        new = renamings.get(name) or "".join(renamings.get(part, part) for part in name.rpartition("/"))
        if new in shown.values():
            raise SrekitError(f"--rename: two systems would be called {new}; give each its own name")
        shown[name] = new
    return shown
