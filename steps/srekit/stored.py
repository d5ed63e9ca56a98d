"""Opening what users have stored, of any version: an exported model, or a work folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from srekit.errors import SrekitError
from srekit.io.models import FORMAT_VERSION, open_arrays
from srekit.model import HINT, KIND, Model

if TYPE_CHECKING:  # a file of today's version needs none of the code for work folders, and opens sooner without it
    from srekit.work import Work


def open_work(root: Path) -> "Work":
    from srekit import migrate, work

    return migrate.read_work(root) if migrate.is_released(root) else work.read_work(root.resolve())


def _open_file(path: Path, system: str | None) -> Model:
    with open_arrays(path, KIND, HINT) as (header, _):
        if header["format_version"] < FORMAT_VERSION:
            from srekit.migrate import read_file

            model = read_file(path, header)
        else:
            model = Model.of_file(path, header)
    if system not in (None, model.name):
        raise SrekitError(f"{path}: holds {model.name}, not {system}; export that from its work folder")
    return model


def trained_models(work: "Work") -> list[str]:
    if work.config.model:
        raise SrekitError(f"{work.root}: trained nothing, but evaluated {work.config.model}; give that")
    return [name for name, scores in work.scores.items() if not scores.not_run]


def work_model(work: "Work", name: str) -> Model:
    from srekit import migrate

    if migrate.is_released(work.root):
        return migrate.read_model(work, name)
    return Model.of_folder(work.root / "models" / name)


def open_model(path: Path, system: str | None = None) -> Model:
    """The default system of a work folder is the first in its table."""
    if not path.is_dir():
        return _open_file(path, system)
    work = open_work(path)
    ready = trained_models(work)
    if (name := system or next(iter(ready), "")) not in ready:
        hint = f"choose from {', '.join(ready)}" if ready else "run the recipe to its end"
        raise SrekitError(f"{path}: has no up-to-date system {name}".rstrip() + f"; {hint}")
    model = work_model(work, name)
    if any(member.adapt for member in model.members.values()):
        raise SrekitError(f"{name} adapts to earlier trials, so one pair has no score of its own; choose another")
    if not model.conditions:
        raise SrekitError(f"{path}: {name} has no condition that it can score; see the notes in RESULTS.md")
    return model
