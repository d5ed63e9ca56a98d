"""Who is speaking in each trial. Models and tests have ids, and one person is usually behind several."""

from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from srekit.arrays import Ints
from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.io.text import read_pairs
from srekit.io.trials import NONTARGET, TARGET, Trials

MIN_SHARED_IMPOSTORS = 3  # fewer may agree by chance


def _graph(first: Ints, second: Ints, size: int) -> csr_array:
    return csr_array((np.ones(len(first), bool), (first, second)), shape=(size, size))


def _joined(speakers: Ints, names: Sequence[Hashable]) -> Ints:
    """Renumber the speakers (ids,) so that ids with the same name, if they have one, are one speaker."""
    first: dict[Hashable, int] = {}
    namesakes = [first.setdefault(name or place, place) for place, name in enumerate(names)]
    return connected_components(_graph(speakers, speakers[namesakes], len(speakers)), directed=False)[1][speakers]


def _halves(enrolled: Ints, tested: Ints, labels: Ints, size: int) -> list[bytes | None]:
    """For each speaker, give a name that it shares with its other half, or None.

    With two sessions, and targets only across them, no chain joins (model 1, test 2) to (model 2, test 1). The halves
    show as the only two who face the very same other target speakers, and never each other.
    """
    has_targets = np.bincount(enrolled[labels == TARGET], minlength=size) > 0
    met = (labels == NONTARGET) & has_targets[enrolled] & has_targets[tested]
    graph = _graph(enrolled[met], tested[met], size)
    graph = (graph + graph.T).sorted_indices()
    rivals = [
        row.tobytes() if len(row) >= MIN_SHARED_IMPOSTORS else None
        for row in np.split(graph.indices, graph.indptr[1:-1])
    ]
    counts = Counter(rivals)
    return [name if counts[name] == 2 else None for name in rivals]


def find_speakers(trials: Trials, lists: Lists | None, named_in: Path | None = None) -> tuple[Ints, Ints]:
    """Number the speaker behind each trial's model, and behind its test. A file of `id speaker` lines settles it.

    Without one, ids are one person's if spk2person says so, or if a chain of target trials joins them. So are the
    tests of one speaker in test/utt2spk, and a model and a test with one id, unless that would make a non-target trial
    a person's own: such names may be mere placeholders or serial numbers.
    """
    ids = [*trials.models, *trials.tests]
    enrolled, tested = trials.model_index, trials.test_index + len(trials.models)  # places in `ids`
    if named_in:
        speaker_of = read_pairs(named_in)
        if unknown := [name for name in ids if not speaker_of.get(name)]:
            raise SrekitError(f"{named_in}: has no line for {unknown[0]}; write `id speaker` for every model and test")
        speakers: Ints = np.unique([speaker_of[name] for name in ids], return_inverse=True)[1]
        return speakers[enrolled], speakers[tested]

    parts = lists.parts if lists else {"enroll": {}, "test": {}}
    person_of = {utterance.speaker: utterance.person for utterance in parts["enroll"].values()}
    tests = list(map(parts["test"].get, trials.tests))
    persons = [*map(person_of.get, trials.models), *(test and test.person for test in tests)]
    is_target = trials.labels == TARGET
    chains = connected_components(_graph(enrolled[is_target], tested[is_target], len(ids)), directed=False)[1]
    speakers = _joined(chains, persons)

    def contradictions(speakers: Ints) -> int:
        return np.sum((trials.labels == NONTARGET) & (speakers[enrolled] == speakers[tested]))

    for names in ids, [None] * len(trials.models) + [test and test.speaker for test in tests]:
        speakers = min(_joined(speakers, names), speakers, key=contradictions)
    named = set(speakers[list(map(bool, persons))])
    halves = _halves(speakers[enrolled], speakers[tested], trials.labels, len(ids))
    speakers = _joined(speakers, [None if speaker in named else halves[speaker] for speaker in speakers])

    # They are numbered by their first id in sorted order, so that the draws do not depend on the order of the trials.
    order = np.concatenate([np.argsort(trials.models), np.argsort(trials.tests) + len(trials.models)])
    speakers = np.unique(speakers[order], return_index=True)[1].argsort().argsort().astype(np.int32)[speakers]
    return speakers[enrolled], speakers[tested]
