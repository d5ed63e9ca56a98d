"""The names in a comparison: of its runs and score files, and of the systems that the user chooses and renames."""

from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from srekit.errors import SrekitError
from srekit.report.gather import Runs
from srekit.sweep import read_sweep

Named = tuple[str, Path]  # the name is empty if none was given


def with_names(sources: Sequence[Named], *defaults: Callable[[Path], str]) -> list[Named]:
    """Those without a name go by the first of the `defaults` that tells them apart, or else by their paths."""
    for default in *defaults, str:
        names = [name or default(path) for name, path in sources]
        if all(name or names.count(default(path)) == 1 for name, path in sources):
            break
    return [(name or default(path), path) for name, path in sources]


def name_runs(folders: Sequence[Named]) -> Runs:
    """Work folders with one name are runs of the same systems. A sweep has a name for each value that it tried."""
    from srekit.report.runs import Run

    opened = {path: [(variant, Run(work)) for variant, work in read_sweep(path) or [("", path)]] for _, path in folders}
    named: dict[str, list[Run]] = {}
    for name, path in with_names(
        folders, lambda path: opened[path][0][1].config.recipe, lambda path: path.resolve().name
    ):
        for variant, run in opened[path]:
            is_needed = len(folders) > 1 or folders[0][0] or not variant
            others = named.setdefault(f"{name} {variant}".strip() if is_needed else variant, [])
            if run.root in (other.root for other in others):
                raise SrekitError(f"{run.root}: is given twice; give each work folder once")
            others.append(run)
    return named


def _parts(name: str) -> set[str]:
    return {name, *name.rpartition("/")[::2]} - {""}


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """Find a whole name, or else the system or the run of `run/system`, or else any of these with wildcards."""
    exact = [pattern] if pattern in names else [name for name in names if pattern in _parts(name)]
    return exact or [name for name in names if any(fnmatchcase(part, pattern) for part in _parts(name))]


def choose_systems(known: Collection[str], patterns: Sequence[str], renamings: Mapping[str, str]) -> dict[str, str]:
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
