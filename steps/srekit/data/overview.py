"""What a lists folder holds, in a few lines."""

from collections.abc import Iterator, Mapping

import numpy as np

from srekit.data.datadir import by_speaker
from srekit.data.folder import Lists
from srekit.io.trials import NONTARGET, TARGET, UNLABELLED, Trials

OWNERS = {"train": "speakers", "enroll": "models", "test": "speaker ids"}
KINDS = {"target": TARGET, "nontarget": NONTARGET, "unlabelled": UNLABELLED}


def _counted(counts: Mapping[str, int], separator: str = ", ") -> str:
    return separator.join(f"{count:,} {what}" for what, count in counts.items() if count)


def session_note(lists: Lists, trials: Trials) -> str | None:
    """Return a sentence for the results of evaluation trials, unless every target is known to cross sessions.

    Those that do not are too easy, since the channel gives the speaker away.
    """
    enrolled = {  # each model's sessions and recordings
        model: {name for utterance in group for name in (utterance.session, utterance.audio)}
        for model, group in by_speaker(lists.parts["enroll"].values()).items()
    }
    targets = trials.labels == TARGET
    within = unknown = 0
    for model, name in zip(trials.model_index[targets].tolist(), trials.test_index[targets].tolist(), strict=True):
        own = enrolled.get(trials.models[model], {None})
        test = lists.parts["test"].get(trials.tests[name])
        if test and (test.audio in own or (test.session and test.session in own)):
            within += 1
        elif None in own or not (test and test.session):
            unknown += 1
    findings = _counted({"share a session": within, "may share a session (utt2session does not say)": unknown}, " and ")
    return f"Of {targets.sum():,} target trials, {findings}, so the error rates may be too low." if findings else None


def overview(lists: Lists, trials: Mapping[str, Trials]) -> Iterator[str]:
    for part, data in lists.parts.items():
        speakers = [group[0] for group in by_speaker(data.values()).values()]
        unnamed = sum(part != "train" and not speaker.person for speaker in speakers)
        counts = {
            "utterances": len(data),
            OWNERS[part]: len(speakers),
            "without a gender": sum(not speaker.gender for speaker in speakers),
            "without a line in spk2person (only their ids and audio were compared with train/)": unnamed,
        }
        none = "none, so these lists are for egs/pretrained, or for a trained system with run.sh --model"
        yield f"{part}: " + (_counted(counts) or none)
    for place, listed in trials.items():
        yield f"{place}: " + _counted({kind: int(np.sum(listed.labels == label)) for kind, label in KINDS.items()})
        if place.startswith("trials") and (note := session_note(lists, listed)):
            yield f"  {note}"
