"""What may be wrong with scores that come from another toolkit, although each trial has one."""

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.trials import UNLABELLED, ScoreFile
from srekit.maths.metrics import evaluate
from srekit.report.results import by_class

SAY_LLR = "if these scores are log-likelihood ratios, say so with --llr"


def vetted(file: ScoreFile, negate: bool, negate_option: str) -> tuple[Floats, list[str]]:
    """Return the scores to measure, and what to tell the user about them. Labels given as scores are refused."""
    negate = negate or file.distances
    scores, labels, notes = -file.scores if negate else file.scores, file.trials.labels, list(file.notes)
    targets, nontargets = by_class(labels, scores)
    if not (len(targets) and len(nontargets)):
        return scores, notes
    if len({targets[0], nontargets[0]} & {-1, 0, 1}) == 2 and np.ptp(targets) == np.ptp(nontargets) == 0:
        raise SrekitError(f"{file.path}: every score is its trial's label; give the file, or the column, of scores")
    if len(unlabelled := file.trials.lines[labels == UNLABELLED]):
        notes.append(f"{len(unlabelled):,} trial(s) without a label are left out, from line {unlabelled[0]} on")
    if negate:
        notes.append("the scores are negated")
    if np.count_nonzero(nontargets > np.median(targets)) > len(nontargets) / 2:
        cure = f"leave out {negate_option}" if negate else f"if these are distances, give {negate_option}"
        eer = evaluate(-targets, -nontargets)["eer"]
        notes.append(f"targets score lower than non-targets; {cure}, for an EER of {eer:.2f}%")
    return scores, notes
