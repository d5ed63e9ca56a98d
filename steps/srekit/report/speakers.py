"""Who is speaking in each trial. Models and tests have ids, and one person is usually behind several."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from srekit.arrays import Bools, Ints
from srekit.data.folder import Lists, read_lists
from srekit.io.trials import NONTARGET, TARGET, Trials

MIN_SHARED_IMPOSTORS = 3  # fewer may agree by chance


def lists_home(key: Path) -> Path | None:
    """The lists folder that a trial list stands in, if it does."""
    homes = (place.parent for place in (key.absolute(), key.absolute().parent) if place.name == "trials")
    return next((each for each in homes if (each / "enroll").is_dir() and (each / "test").is_dir()), None)


def lists_around(key: Path) -> Lists | None:
    return read_lists(home) if (home := lists_home(key)) else None


def _links(names: Iterable[str | None]) -> Ints:
    """(links, 2): from each position to the first that has the same name."""
    first: dict[str, int] = {}
    pairs = [(place, first.setdefault(name, place)) for place, name in enumerate(names) if name]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _halves(enrolled: Ints, tested: Ints, labels: Ints, unnamed: Bools) -> Ints:
    """(links, 2) between speakers who are two halves of one person.

    With two sessions, and targets only across them, no chain joins (model 1, test 2) to (model 2, test 1). The halves
    show as the only two who face the very same other target speakers, and never each other.
    """
    is_target_speaker = np.zeros(len(unnamed), bool)
    is_target_speaker[enrolled[labels == TARGET]] = True
    met = (labels == NONTARGET) & is_target_speaker[enrolled] & is_target_speaker[tested]
    graph = csr_array((np.ones(np.count_nonzero(met), bool), (enrolled[met], tested[met])), shape=(len(unnamed),) * 2)
    graph = (graph + graph.T).sorted_indices()
    alike: dict[bytes, list[int]] = {}
    for speaker in np.flatnonzero(unnamed & (np.diff(graph.indptr) >= MIN_SHARED_IMPOSTORS)).tolist():
        alike.setdefault(graph.indices[graph.indptr[speaker] : graph.indptr[speaker + 1]].tobytes(), []).append(speaker)
    return np.array([each for each in alike.values() if len(each) == 2], np.int64).reshape(-1, 2)


def find_speakers(trials: Trials, lists: Lists | None) -> tuple[Ints, Ints]:
    """The number of the speaker behind each trial's model, and behind its test.

    Ids are one person's if spk2person says so, or if a chain of target trials joins them. So are the tests of one
    speaker in test/utt2spk, and a model and a test with one id, unless that would make a non-target trial a person's
    own: such names may be mere placeholders or serial numbers.
    """
    ids = [*trials.models, *trials.tests]
    enrolled, tested = trials.model_index, trials.test_index + len(trials.models)  # places in `ids`
    persons: list[str | None] = [None] * len(ids)
    hints = [_links(ids)]
    if lists:
        models = {each.speaker: each for each in lists.parts["enroll"].values()}
        tests = [lists.parts["test"].get(name) for name in trials.tests]
        persons = [each.person if each else None for each in (*map(models.get, trials.models), *tests)]
        hints.append(_links(each.speaker if each else None for each in tests) + len(trials.models))

    def join(links: Ints) -> tuple[Ints, int]:
        """The speaker of each id, and how many non-target trials contradict that."""
        graph = csr_array((np.ones(len(links)), tuple(links.T)), shape=(len(ids), len(ids)))
        speakers = connected_components(graph, directed=False)[1]
        return speakers, int(np.count_nonzero((trials.labels == NONTARGET) & (speakers[enrolled] == speakers[tested])))

    is_target = trials.labels == TARGET
    links = np.concatenate([np.column_stack([enrolled[is_target], tested[is_target]]), _links(persons)])
    speakers, contradictions = join(links)
    for hint in hints:
        joined, count = join(extended := np.concatenate([links, hint]))
        if count == contradictions:
            speakers, links = joined, extended
    unnamed = np.bincount(speakers, [person is not None for person in persons]) == 0
    halves = _halves(speakers[enrolled], speakers[tested], trials.labels, unnamed)
    speakers = join(np.concatenate([links, np.unique(speakers, return_index=True)[1][halves]]))[0]

    # Numbered by their first id in sorted order, so that the draws do not depend on the order of the trials.
    order = np.concatenate([np.argsort(trials.models), np.argsort(trials.tests) + len(trials.models)])
    numbers = np.argsort(np.argsort(np.unique(speakers[order], return_index=True)[1])).astype(np.int32)[speakers]
    return numbers[enrolled], numbers[tested]
