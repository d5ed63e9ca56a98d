"""What a lists folder holds, in a few lines."""

from collections.abc import Iterator, Mapping

import numpy as np

from srekit.data.datadir import by_speaker
from srekit.data.folder import Lists
from srekit.data.sessions import session_note
from srekit.io.trials import NONTARGET, TARGET, UNLABELLED, Trials

OWNERS = {"train": "speakers", "enroll": "models", "test": "speaker ids"}
KINDS = {TARGET: "target", NONTARGET: "nontarget", UNLABELLED: "unlabelled"}


def overview(lists: Lists, trials: Mapping[str, Trials]) -> Iterator[str]:
    for part, data in lists.parts.items():
        if not data:
            yield f"{part}: none, so these lists are for egs/pretrained, or for a trained system with run.sh --model"
            continue
        speakers = [group[0] for group in by_speaker(data.values()).values()]
        facts = [f"{len(data):,} utterances", f"{len(speakers):,} {OWNERS[part]}"]
        if count := sum(not speaker.gender for speaker in speakers):
            facts.append(f"{count:,} without a gender")
        if part != "train" and (count := sum(not speaker.person for speaker in speakers)):
            facts.append(f"{count:,} without a line in spk2person (only their ids and audio were compared with train/)")
        yield f"{part}: {', '.join(facts)}"
    for name, listed in trials.items():
        counts = {kind: np.count_nonzero(listed.labels == label) for label, kind in KINDS.items()}
        yield f"{name}: " + ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        if name.partition("/")[0] not in lists.calibration and (note := session_note(lists, listed)):
            yield f"  {note}"
