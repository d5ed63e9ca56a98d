"""Systems that come as score files, and the trial lists that each file scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srekit.errors import SrekitError
from srekit.io.trials import UNLABELLED, ScoreFile, Trials, read_score_file
from srekit.report.labels import Labeller
from srekit.report.outside_scores import SAY_LLR, vetted
from srekit.report.runs import Scores

PROBES = 64  # trials of a list, which a file must have before the two are matched in full
MATCHED_NOTE = "outside scores, matched to the trials by their ids alone"


def _may_score(file: ScoreFile, trials: Trials) -> bool:
    few = slice(None, None, 1 + len(trials) // PROBES)
    labels = np.full_like(trials.labels[few], UNLABELLED)
    try:
        file.matched(
            replace(trials, model_index=trials.model_index[few], test_index=trials.test_index[few], labels=labels)
        )
    except SrekitError:
        return False
    return True


class OutsideSystem(NamedTuple):
    """Files for different trials are its conditions, and files for the same trials are its runs."""

    name: str
    files: Sequence[Path]
    calibrated: bool
    negate: bool
    columns: str | None

    def match(self, trial_lists: Sequence[Labeller]) -> list[list[tuple[Path, Scores]]]:
        """Give each list the files that score its every trial. A file that has no list is refused."""
        found = defaultdict(list)
        for path in self.files:
            file = read_score_file(path, self.columns, f"--columns {self.name}")
            likely = [
                n for n, known in enumerate(trial_lists) if trial_lists[1:] and _may_score(file, known.trials)
            ] or [0]
            errors = []
            for number in likely:
                try:
                    values, notes = vetted(
                        file.matched(trial_lists[number].trials), self.negate, f"--negate {self.name}"
                    )
                    scores = Scores(values, None if self.calibrated else SAY_LLR, notes=[MATCHED_NOTE, *notes])
                    found[number].append((path, scores))
                except SrekitError as error:
                    errors.append(error)
            if len(errors) == len(likely):
                raise SrekitError(f"{path} fits none of the trial lists: {errors[0]}")
        unscored = Scores(None, "no file of that name scores all these trials")
        return [found[number] or [(path, unscored)] for number in range(len(trial_lists))]
