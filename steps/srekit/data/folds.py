"""Assigning speakers to folds, for cross-fitting and cross-validation."""

from collections import Counter
from collections.abc import Sequence

from srekit.data.datadir import Utterance, person_of


def assign_folds(utterances: Sequence[Utterance], count: int) -> dict[str, int]:
    """Return the fold of each person. They take turns by gender and size, so that the folds are alike."""
    sizes = Counter(map(person_of, utterances))
    genders = {person_of(utterance): utterance.gender or "" for utterance in utterances}
    ranked = sorted(sizes, key=lambda person: (genders[person], -sizes[person], person))
    return {person: rank % count for rank, person in enumerate(ranked)}
