"""The names in a comparison: of its runs, and of the systems that the user chooses and renames."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from srekit.errors import SrekitError
from srekit.report.runs import Run, open_run, read_sweep

Named = tuple[str, Path]  # the name is empty if none was given


def _name_folders(folders: Sequence[Named], recipes: Sequence[str]) -> list[str]:
    """Those without a name go by their recipes, their own names, both, or their paths: what first tells them apart."""
    given = {name for name, _ in folders if name}
    for pattern in ("{recipe}", "{folder}", "{recipe}-{folder}", "{path}"):
        names = [
            name or pattern.format(recipe=recipe, folder=path.resolve().name, path=path)
            for (name, path), recipe in zip(folders, recipes, strict=True)
        ]
        if len(set(names)) == len(given) + sum(not name for name, _ in folders):
            return names
    raise SrekitError("a work folder, or its name, is given twice; give each once")


def name_runs(folders: Sequence[Named]) -> dict[str, list[Run]]:
    """Work folders with one name are runs of the same systems. A sweep has a name for each value that it tried."""
    sweeps = [read_sweep(path) or {"": [path]} for _, path in folders]
    opened = [{variant: list(map(open_run, works)) for variant, works in sweep.items()} for sweep in sweeps]
    names = _name_folders(folders, [next(iter(each.values()))[0].recipe for each in opened])
    named: dict[str, list[Run]] = {}
    for name, variants in zip(names, opened, strict=True):
        for variant, runs in variants.items():
            needed = len(folders) > 1 or folders[0][0] or not variant
            named.setdefault(f"{name} {variant}".strip() if needed else variant, []).extend(runs)
    for name, runs in named.items():
        if len({run.root.resolve() for run in runs}) < len(runs):
            raise SrekitError(f"{name}: a work folder is given twice; give each once")
    return named


def run_sections(runs: Mapping[str, Sequence[Run]]) -> dict[str, Run]:
    """Each work folder under a name of its own."""
    return {
        f"{name}, run {number} (seed {run.seed})" if len(own) > 1 else name: run
        for name, own in runs.items()
        for number, run in enumerate(own, 1)
    }


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """A whole name, or else the system or the run of `run/system`, or else any of these with wildcards."""
    parts = {name: [name, *name.rpartition("/")[::2]] for name in names}
    if pattern in parts:
        return [pattern]
    exact = [name for name in parts if pattern and pattern in parts[name]]
    return exact or [name for name in parts if any(part and fnmatchcase(part, pattern) for part in parts[name])]


def _renamed(name: str, old: str, new: str) -> str:
    run, slash, system = name.rpartition("/")
    return new if name == old else f"{new if run == old else run}{slash}{new if system == old else system}"


def choose_systems(known: Sequence[str], patterns: Sequence[str], renamings: Sequence[Sequence[str]]) -> dict[str, str]:
    """The systems to show, in their order, each with the name to show."""
    chosen = [] if patterns else list(known)
    for text in patterns:
        for pattern in [text] if matching(text, known) else map(str.strip, text.split(",")):
            if not (found := matching(pattern, known)):
                raise SrekitError(f"--systems {pattern}: no such system; choose from {', '.join(known)}")
            chosen += found
    shown = {name: name for name in chosen}
    for old, new in renamings:
        if not new.strip():
            raise SrekitError(f"--rename {old}: the new name is empty; give one")
        changed = {name: renamed for name in shown if (renamed := _renamed(name, old, new)) != name}
        if not changed and old != new:
            raise SrekitError(f"--rename {old}: no such system or run is shown; choose from {', '.join(shown)}")
        for name in changed:  # its run and its system may each get a new name
            shown[name] = changed[name] if shown[name] == name or name == old else _renamed(shown[name], old, new)
    names = list(shown.values())
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SrekitError(f"--rename: two systems would be called {twice}; give each its own name")
    return shown
