"""Which of the configured systems some lists can support, and in what form."""

from collections.abc import Iterator
from dataclasses import dataclass

from srekit.config import Config
from srekit.data.folder import POOLED, Lists
from srekit.data.splits import Splits, TrialSet
from srekit.parts.registry import EXTRACTORS
from srekit.system import FUSION, System


@dataclass(frozen=True)
class Row:
    """A system as the lists allow it: a row of the table."""

    name: str
    settings: System
    members: dict[str, System]  # the chains whose scores it calibrates: a fusion's members, or itself
    notes: list[str]  # how the lists made it differ from its settings
    reason: str | None  # why the lists cannot support it, if they cannot


def wrong_input(extractor: str, lists: Lists) -> str | None:
    if lists.embedded == (extractor == "embeddings"):
        return None
    return "needs audio, and the lists give embeddings" if lists.embedded else "needs embeddings in place of audio"


def _shortages(system: System, splits: Splits) -> Iterator[str | None]:
    training = splits.lists.role(system.backend.role)
    yield wrong_input(system.input, splits.lists)
    if (EXTRACTORS[system.input].learns or system.transforms or system.cohorts) and not splits.lists.parts["train"]:
        yield "needs train/"
    yield system.backend.missing_data(training)
    yield from (kind.missing_data(system, training) for kind in system.transforms.values())
    yield system.policy.missing_data(splits, system.backend.role)


def _chain(name: str, system: System, splits: Splits) -> Row:
    notes = []
    extractor = min(system.inputs, key=lambda name: bool(wrong_input(name, splits.lists)))
    system = system.but(input=extractor)
    if not EXTRACTORS[extractor].learns:
        system = system.but(front_end={}, splice=False)
    if system.policy.by_gender and splits.missing_genders and system.without_genders == "pool":
        system = system.but(type="gi")
        notes.append(f"one model for all speakers, since one by gender {splits.missing_genders}")
    if warning := system.backend.warning(system):
        notes.append(warning)
    return Row(name, system, {name: system}, notes, next(filter(None, _shortages(system, splits)), None))


def _fusion(name: str, system: System, members: list[Row], splits: Splits) -> Row:
    """A fusion does without the members that the lists cannot support, but its weights must come from somewhere."""
    served = [member for member in members if not member.reason] or members
    missed = [member for member in members if member.reason and not member.settings.optional]
    notes = [f"fused without {member.name}, which {member.reason}" for member in missed]
    notes += [note for member in served for note in member.notes]
    sets = [TrialSet(gender, calibration) for calibration in system.calibration for gender in splits.genders]
    reasons = (
        [served[0].reason, *map(splits.missing_speakers, sets)] if splits.lists.parts["train"] else ["needs train/"]
    )
    chains = {member.name: member.settings for member in served}
    return Row(name, system, chains, notes, next(filter(None, reasons), None))


def table_rows(config: Config, splits: Splits) -> dict[str, Row]:
    """Return each system of the settings, in their order."""
    systems = {name: config.system(name) for name in config.systems}
    rows = {name: _chain(name, system, splits) for name, system in systems.items() if system.type != FUSION}
    return {
        name: rows.get(name) or _fusion(name, system, [rows[member] for member in system.members], splits)
        for name, system in systems.items()
    }


def chosen_rows(config: Config, rows: dict[str, Row]) -> list[Row]:
    """Return those that `--systems` chose, or else all but the optional ones that the lists cannot support."""
    if config.run:
        return [row for row in rows.values() if row.name in config.run]
    return [row for row in rows.values() if not (row.settings.optional and row.reason)]


def trial_genders(system: System, splits: Splits) -> list[str]:
    """A system's trials are split by gender only if its chains or its weights may need that."""
    return splits.genders if system.calibration or system.policy.by_gender else [POOLED]
