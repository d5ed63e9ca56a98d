"""What may be wrong with scores that come from another toolkit, although each trial has one."""

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.trials import NONTARGET, TARGET, UNLABELLED, ScoreFile
from srekit.maths.metrics import evaluate

LABEL_VALUES = (-1, 0, 1)

SAY_LLR = "if these scores are log-likelihood ratios, say so with --llr"


def _are_labels(targets: Floats, nontargets: Floats) -> bool:
    one_value_each = np.ptp(targets) == 0 and np.ptp(nontargets) == 0 and targets[0] != nontargets[0]
    return bool(one_value_each and targets[0] in LABEL_VALUES and nontargets[0] in LABEL_VALUES)


def vetted(file: ScoreFile, negate: bool, negate_option: str) -> tuple[Floats, list[str]]:
    """The scores to measure, and what to tell the user about them. Labels given as scores are refused."""
    negate = negate or file.distances
    scores, labels, notes = -file.scores if negate else file.scores, file.trials.labels, list(file.notes)
    targets, nontargets = scores[labels == TARGET], scores[labels == NONTARGET]
    if not (len(targets) and len(nontargets)):
        return scores, notes
    if _are_labels(targets, nontargets):
        raise SrekitError(f"{file.path}: every score is its trial's label; give the file, or the column, of scores")
    if len(unlabelled := file.trials.lines[labels == UNLABELLED]):
        notes.append(f"{len(unlabelled):,} trial(s) without a label are left out, from line {unlabelled[0]} on")
    if negate:
        notes.append("the scores are negated")
    if np.median(targets) < np.median(nontargets):
        cure = f"leave out {negate_option}" if negate else f"if these are distances, give {negate_option}"
        eer = evaluate(-targets, -nontargets)["eer"]
        notes.append(f"targets score lower than non-targets; {cure}, for an EER of {eer:.2f}%")
    return scores, notes
