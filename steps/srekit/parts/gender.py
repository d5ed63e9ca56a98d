"""How a system treats gender: not at all, with models for each, or with a mixture of back ends (McLaren, §3)."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES, Splits, missing_label
from srekit.maths.gmix import ORACLE_LOG_ODDS, mix_genders
from srekit.parts.backend import Backend
from srekit.settings import NoSettings, Settings

Genders = Sequence[str | None]


class GenderPolicy:
    """GI: one back end for everyone."""

    by_gender: ClassVar[bool] = False  # whether the whole chain is trained for each gender, and scores its models
    backend_genders: ClassVar[Sequence[str]] = (POOLED,)  # within one chain
    classifies: ClassVar[bool] = False  # whether it judges the gender from the speech
    reads_labels: ClassVar[bool] = False  # of the models and tests
    Scoring: ClassVar[type[Settings]] = NoSettings

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def fault(cls, backend: type[Backend]) -> str | None:
        return None

    @classmethod
    def missing_data(cls, splits: Splits, role: str) -> str | None:
        return None

    def log_odds(self, backends: Sequence[Backend], groups: Sequence[Floats], genders: Genders) -> Floats | None:
        """log G, the log odds that each group of recordings is a man's, if the policy judges that."""
        return None

    def combine(self, scores: Sequence[Floats], model_odds: Floats | None, test_odds: Floats | None) -> Floats:
        """From the scores of each back end, and log G on each side of each trial."""
        return scores[0]

    def assign(self, count: int, log_odds: Floats | None) -> list[Ints]:
        """Which of so many recordings each back end is adapted to."""
        return [np.arange(count)]


class ByGender(GenderPolicy):
    """GD: an extractor, transforms and a back end for each gender."""

    by_gender = True

    @classmethod
    def missing_data(cls, splits: Splits, role: str) -> str | None:
        if splits.missing_genders:
            return splits.missing_genders
        untrained = [gender for gender in splits.genders if not splits.lists.role(role, gender)]
        return f"needs {GENDER_NAMES[untrained[0]]} training speakers" if untrained else None


class MixtureSettings(Settings):
    same_gender_trials: bool = False  # eq. 5, or with true its form for trials that never cross gender


class Mixture(GenderPolicy):
    """Gmix: a back end for each gender, whose densities also say how far to trust each (§3.3)."""

    backend_genders = ("m", "f")
    classifies = True
    Scoring = MixtureSettings

    @classmethod
    def fault(cls, backend: type[Backend]) -> str | None:
        if backend.log_densities is Backend.log_densities:
            return "a gender mixture needs a back end with a density, such as scoring: plda"
        return None

    @classmethod
    def missing_data(cls, splits: Splits, role: str) -> str | None:
        return missing_label(splits.lists.role(role), "gender", "train/spk2gender", varied=True)

    def log_odds(self, backends: Sequence[Backend], groups: Sequence[Floats], genders: Genders) -> Floats:
        male, female = (backend.log_densities(groups) for backend in backends)
        return male - female

    def combine(self, scores: Sequence[Floats], model_odds: Floats | None, test_odds: Floats | None) -> Floats:
        assert model_odds is not None and test_odds is not None
        return mix_genders(scores[0], scores[1], model_odds, test_odds, self.settings.same_gender_trials)

    def assign(self, count: int, log_odds: Floats | None) -> list[Ints]:
        assert log_odds is not None
        return [np.flatnonzero(log_odds > 0), np.flatnonzero(log_odds <= 0)]


class Oracle(Mixture):
    """Gmix with the true genders."""

    classifies, reads_labels = False, True

    @classmethod
    def missing_data(cls, splits: Splits, role: str) -> str | None:
        lacks = [super().missing_data(splits, role)]
        for part in ("enroll", "test"):
            lacks.append(missing_label(list(splits.lists.parts[part].values()), "gender", f"{part}/spk2gender"))
        return next(filter(None, lacks), None)

    def log_odds(self, backends: Sequence[Backend], groups: Sequence[Floats], genders: Genders) -> Floats:
        return np.array([ORACLE_LOG_ODDS if gender == "m" else -ORACLE_LOG_ODDS for gender in genders])
