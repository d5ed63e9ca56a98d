"""Score files from other toolkits: what may be wrong with their scores, and the trial lists that each one scores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.errors import SrekitError
from srekit.io.trials import UNLABELLED, ScoreFile, Trials, read_score_file
from srekit.maths.metrics import evaluate
from srekit.report.results import NOT_CALIBRATED, NOT_RUN, OK, Scores, by_class

SAY_LLR = "if these scores are log-likelihood ratios, say so with --llr"
MATCHED = "outside scores, matched to the trials by their ids alone"
UNSCORED = Scores(None, f"{NOT_RUN}: no file of that name scores all these trials")
PROBES = 64  # trials of a list, which a file must have before the two are matched in full


def _may_score(file: ScoreFile, trials: Trials) -> bool:
    few = slice(None, None, 1 + len(trials) // PROBES)
    labels = np.full_like(trials.labels[few], UNLABELLED)
    with suppress(SrekitError):
        file.matched(
            replace(trials, model_index=trials.model_index[few], test_index=trials.test_index[few], labels=labels)
        )
        return True
    return False


class Outside(NamedTuple):
    """What the user says of a system's score files."""

    columns: str | None
    negate: bool
    calibrated: bool = False
    name: str = ""  # that the options are given, where there are several systems

    def read(self, path: Path) -> ScoreFile:
        return read_score_file(path, self.columns, f"--columns {self.name}".strip())

    def vet(self, file: ScoreFile) -> ScoreFile:
        """Give the scores to measure, with what to tell the user about them. Labels given as scores are refused."""
        negate = self.negate or file.distances
        scores = -file.scores if negate else file.scores
        labels = file.trials.labels
        notes = list(file.notes)
        targets, nontargets = by_class(labels, scores)
        if len(unlabelled := file.trials.lines[labels == UNLABELLED]) and len(targets):
            notes.append(f"{len(unlabelled):,} trial(s) without a label are left out, from line {unlabelled[0]} on")
        if negate:
            notes.append("the scores are negated")
        if len(targets) and len(nontargets):
            if len({targets[0], nontargets[0]} & {-1, 0, 1}) == 2 and np.ptp(targets) == np.ptp(nontargets) == 0:
                raise SrekitError(
                    f"{file.path}: every score is its trial's label; give the file, or the column, of scores"
                )
            if np.mean(nontargets > np.median(targets)) > 0.5:
                option = f"--negate {self.name}".strip()
                cure = f"leave out {option}" if negate else f"if these are distances, give {option}"
                eer = evaluate(-targets, -nontargets)["eer"]
                notes.append(f"targets score lower than non-targets; {cure}, for an EER of {eer:.2f}%")
        return replace(file, scores=scores, notes=notes, distances=negate)

    def match(self, files: Sequence[Path], trial_lists: Sequence[Any]) -> list[list[Scores]]:
        """Give each list the files that score its every trial, as its runs. A file that has no list is refused."""
        found: list[list[Scores]] = [[] for _ in trial_lists]
        note = OK if self.calibrated else f"{NOT_CALIBRATED}: {SAY_LLR}"
        for file in map(self.read, files):
            likely = [n for n, own in enumerate(trial_lists) if trial_lists[1:] and _may_score(file, own.trials)] or [0]
            errors = []
            for number in likely:
                try:
                    own = self.vet(file.matched(trial_lists[number].trials))
                    found[number].append(Scores(own.scores, note, [MATCHED, *own.notes], file.path))
                except SrekitError as error:
                    errors.append(error)
            if len(errors) == len(likely):
                raise SrekitError(f"{file.path} fits none of the trial lists: {errors[0]}")
        return [runs or [UNSCORED] for runs in found]
