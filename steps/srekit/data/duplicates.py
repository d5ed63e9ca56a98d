"""Finding utterances that hold one recording, by comparing every fingerprint with every other."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import DataDir, Utterance
from srekit.data.folder import Lists
from srekit.data.leaks import check_leaks
from srekit.data.overlaps import side_of
from srekit.errors import Problems, SrekitError, explain
from srekit.frontend.fingerprint import fingerprint, unpack
from srekit.io.audio import cut_span, read_audio
from srekit.io.audio_source import audio_file
from srekit.io.trials import Trials

LEAST_SIMILARITY = 0.3  # that of unrelated recordings has a standard deviation of 1/32
OUR_BLOCK = 8192
THEIR_BLOCK = 1024
THREADS = 4  # each holds a decoded recording


def find_duplicates(
    ours: Mapping[str, Floats], theirs: Mapping[str, Floats], *, onward: bool = False
) -> list[tuple[str, str]]:
    """Return the pairs, one of ours and one of theirs, that are copies of one recording or its parallel recordings.

    To compare a table with itself in half the time, `onward` skips most pairs whose second stands before their first.
    """
    our_keys = list(ours)
    their_keys = list(theirs)
    our_values = np.array(list(ours.values()))  # (N, 64)
    their_values = np.array(list(theirs.values()))
    pairs = []
    for top in range(0, len(ours), OUR_BLOCK):
        vectors = unpack(our_values[top : top + OUR_BLOCK])
        for left in range(top if onward else 0, len(theirs), THEIR_BLOCK):
            alike = vectors @ unpack(their_values[left : left + THEIR_BLOCK]).T > LEAST_SIMILARITY
            pairs += [(our_keys[top + row], their_keys[left + column]) for row, column in np.argwhere(alike)]
    return sorted(pairs)


def are_two_sides(one: Utterance | None, other: Utterance | None) -> bool:
    """The sides of a call are different speakers' audio, however strong the echo between them."""
    if not (one and other and {side_of(one), side_of(other)} == {0, 1}):
        return False
    return (audio_file(one.audio) or one.audio) == (audio_file(other.audio) or other.audio)


def check_duplicates(
    folder: Path,
    lists: Lists,
    trials: Mapping[str, Trials],
    fingerprints: Mapping[str, Mapping[str, Floats]],
    problems: Problems,
) -> None:
    """Report evaluation audio in train/, and trials that test a model on its own enrolment audio.

    `fingerprints` has a table for each part. That of train/ may be missing, or come from a trained model.
    """
    Clues = Mapping[str, tuple[Floats, Utterance | None]]

    def search(ours: Clues, theirs: Clues) -> list[tuple[str, str]]:
        pairs = find_duplicates(*({key: clue[0] for key, clue in table.items()} for table in (ours, theirs)))
        return [(one, other) for one, other in pairs if not are_two_sides(ours[one][1], theirs[other][1])]

    clues = {
        part: {key: (values, data.get(key)) for key, values in fingerprints.get(part, {}).items()}
        for part, data in lists.parts.items()
    }
    check_leaks(folder, lists, trials, clues, search, problems)


def read_fingerprints(data: DataDir, rate: int) -> tuple[dict[str, Floats], dict[str, SrekitError]]:
    """Decode the audio, as stage 1 would. Return the fingerprints, and the error of each utterance that has none."""
    fingerprints = {}
    errors = {}
    recordings = defaultdict(list)
    for utterance in data.values():
        if not utterance.embedded:
            recordings[utterance.audio, utterance.side].append(utterance)

    def decode(utterances: list[Utterance]) -> None:
        try:
            samples = read_audio(utterances[0].audio, rate, utterances[0].side)
        except (SrekitError, OSError) as error:
            errors.update({utterance.id: SrekitError(explain(error)) for utterance in utterances})
        else:
            for utterance in utterances:
                fingerprints[utterance.id] = fingerprint(cut_span(samples, rate, utterance.span), rate)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(decode, recordings.values()))
    return dict(sorted(fingerprints.items())), dict(sorted(errors.items()))
