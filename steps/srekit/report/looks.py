"""How each system's curves look. The first twelve differ in dashes or in lightness, and so also in grey."""

from collections.abc import Sequence
from dataclasses import dataclass

from srekit.report.curves import Condition, Curves

# From Okabe and Ito's palette and Paul Tol's, which suit the colour-blind.
DARK = ("#005A9C", "#A84000", "#000000", "#117733", "#882255", "#332288")
LIGHT = ("#E69F00", "#56B4E9", "#DD8FBB", "#A6A6A6", "#AAAA00", "#44BB99")
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.3, 1, 1.3), (9, 2), (3, 1.2, 1, 1.2, 1, 1.2))  # on and off, in line widths


@dataclass(frozen=True)
class Look:
    number: int

    @property
    def colour(self) -> str:
        return (DARK + LIGHT)[self.number % len(DARK + LIGHT)]

    @property
    def dashes(self) -> tuple[float, ...]:
        return DASHES[(self.number + self.number // len(DARK + LIGHT)) % len(DASHES)]

    @property
    def group(self) -> str:
        """The class of its curves in SVG, by which the page hides them."""
        return f"system{self.number}"


def label_runs(name: str, runs: Sequence[Curves]) -> str:
    return name if len(runs) == 1 else f"{name} ({len(runs)} runs)"


def choose_looks(conditions: Sequence[Condition]) -> dict[str, Look]:
    """A system looks the same in every condition."""
    systems = dict.fromkeys(system for condition in conditions for system in condition.systems)
    return {system: Look(number) for number, system in enumerate(systems)}
