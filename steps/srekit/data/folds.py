"""Dealing speakers into folds, for cross-fitting and cross-validation."""

from collections import Counter
from collections.abc import Sequence

from srekit.data.datadir import Utterance, person_of


def deal_folds(utterances: Sequence[Utterance], count: int) -> dict[str, int]:
    """The fold of each person. They are dealt by gender and size, so that the folds are alike."""
    sizes, genders = Counter(map(person_of, utterances)), {person_of(each): each.gender or "" for each in utterances}
    ranked = sorted(sizes, key=lambda person: (genders[person], -sizes[person], person))
    return {person: rank % count for rank, person in enumerate(ranked)}
