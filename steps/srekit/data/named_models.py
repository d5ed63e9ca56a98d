"""Trials name their models by enrolment speaker, as NIST's do, or by enrolment utterance, as VoxCeleb's do."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from srekit.data.datadir import SECOND_ENTRY, DataDir, owned_by
from srekit.errors import Problems, SrekitError, some
from srekit.io.text import read_blocks
from srekit.io.trials import read_trials


def _first_words(path: Path) -> set[str]:
    """Return the word that each line of the first block starts with."""
    return set(re.findall(r"(?m)^\S+", next(read_blocks(path), (1, ""))[1]))


def _all_models(path: Path) -> set[str]:
    with suppress(SrekitError, OSError):  # validation reports these
        return set(read_trials(path, Problems()).models)
    return set()


def enrol_as_named(enroll: DataDir, trial_files: list[Path], checked: bool, problems: Problems) -> DataDir:
    """Make each utterance that trials name a model of its own. If they name its speaker too, it gets a second entry.

    Lists that were `checked` and copied name only speakers, so they are read to the end only if their start does not.
    """
    speakers = {utterance.speaker for utterance in enroll.values()}
    if speakers >= enroll.keys() or (checked and all(_first_words(path) <= speakers for path in trial_files)):
        return enroll
    known = speakers | enroll.keys()
    names_by_list = [_all_models(path) & known for path in trial_files]
    named = set[str]().union(*names_by_list)
    if named <= speakers:
        return enroll
    if named <= enroll.keys() and not names_by_list[0] <= speakers:
        return {key: owned_by(key, utterance) for key, utterance in enroll.items()}

    groups = {
        utterance.speaker
        for utterance in enroll.values()
        if utterance.speaker != utterance.id.removesuffix(SECOND_ENTRY)
    }
    if ambiguous := sorted(named & groups & enroll.keys()):
        fault = f"name both speakers and utterances of enroll/, and {some(ambiguous)} could be either"
        problems.add(trial_files[0].parent, fault, "give the speakers of enroll/utt2spk ids that no utterance has")
    entries = dict(enroll)
    for key in named - speakers:
        entry = owned_by(key, enroll[key])
        if enroll[key].speaker in named:
            second = key + SECOND_ENTRY
            entry = replace(entry, id=second, recording=second if entry.embedded else entry.recording)
        entries[entry.id] = entry
    return dict(sorted(entries.items()))
