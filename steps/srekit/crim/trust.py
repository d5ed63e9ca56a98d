"""Whether a calibration set's scores for a condition are enough to fit weights to."""

from collections.abc import Mapping

from srekit.arrays import Floats
from srekit.crim.panel_scores import read_panel_scores
from srekit.crim.protocol import Protocol
from srekit.data.held_out import MIN_SPEAKERS
from srekit.errors import NotRun
from srekit.io.text import read_pairs
from srekit.io.trials import NONTARGET, TARGET, UNLABELLED, Trials
from srekit.maths.calibration import fit_calibration
from srekit.runner.products import Product

MIN_TARGETS, MIN_NONTARGETS = 30, 100


def shortfall(trials: Trials, speaker_of: Mapping[str, str]) -> str | None:
    """What the trials amount to, if that is too little. `speaker_of` names the speaker of each test."""
    speakers = len({speaker_of[trials.tests[test]] for test in set(trials.test_index[trials.labels == TARGET])})
    targets, nontargets = (int((trials.labels == label).sum()) for label in (TARGET, NONTARGET))
    if speakers < MIN_SPEAKERS or targets < MIN_TARGETS or nontargets < MIN_NONTARGETS:
        return f"{targets} target trials of {speakers} speakers and {nontargets} non-target trials"
    return None


def trusted_trials(protocol: Protocol, condition: str) -> Trials:
    """A calibration panel's trials. NotRun says why there are too few."""
    name = protocol.product.name.partition("/")[2]
    if protocol.product.not_run:
        raise NotRun(f"{name}: {protocol.product.not_run}")
    if condition not in protocol.conditions():
        raise NotRun(f"{name} has no recordings like this condition's")
    trials, speaker_of = protocol.trials(condition), read_pairs(protocol.product.path / "utt2spk")
    if counts := shortfall(trials, speaker_of):
        raise NotRun(f"{name} has {counts}, too few to trust")
    return trials


def fit_weights(trials: Trials, scores: Floats) -> Floats:
    """Scores (trials, systems) → weights. NotRun if higher scores do not go with target trials."""
    labelled = trials.labels != UNLABELLED
    weights = fit_calibration(scores[labelled], trials.labels[labelled] == TARGET)
    if weights[:-1].max() <= 0:
        raise NotRun("the calibration scores are no better than chance")
    return weights


def calibration_scores(scores: Product, condition: str, trials: Trials) -> Floats:
    if scores.not_run:
        raise NotRun(f"{scores.name}: {scores.not_run}")
    return read_panel_scores(scores, condition, trials)
