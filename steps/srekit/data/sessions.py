"""Whether target trials cross sessions. Those that do not are too easy, since the channel gives the speaker away."""

from collections import defaultdict

from srekit.data.folder import Lists
from srekit.io.trials import TARGET, Trials


def session_note(lists: Lists, trials: Trials) -> str | None:
    """Return a sentence for the results of evaluation trials, unless every target is known to cross sessions."""
    enrolled: dict[str, set[str | None]] = defaultdict(set)  # each model's sessions and recordings
    for utterance in lists.parts["enroll"].values():
        enrolled[utterance.speaker] |= {utterance.session, utterance.audio}
    targets = trials.labels == TARGET
    within = unknown = 0
    for model, name in zip(trials.model_index[targets].tolist(), trials.test_index[targets].tolist(), strict=True):
        own = enrolled.get(trials.models[model], {None})
        test = lists.parts["test"].get(trials.tests[name])
        if test and (test.audio in own or (test.session and test.session in own)):
            within += 1
        elif None in own or not (test and test.session):
            unknown += 1
    counts = {"share a session": within, "may share a session (utt2session does not say)": unknown}
    findings = " and ".join(f"{count:,} {finding}" for finding, count in counts.items() if count)
    return f"Of {targets.sum():,} target trials, {findings}, so the error rates may be too low." if findings else None
