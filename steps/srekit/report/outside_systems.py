"""Systems that come as score files, and finding the trial lists that each file scores."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from srekit.arrays import Ints
from srekit.errors import SrekitError
from srekit.io.containers import without_audio_suffix
from srekit.io.trials import ScoreFile, Trials, read_score_file
from srekit.report.outside_scores import SAY_LLR, vetted
from srekit.report.runs import Scores

PROBES = 64  # trials of a list, which a file must have before the two are matched in full
MATCHED_NOTE = "outside scores, matched to the trials by their ids alone"


def _hashes(names: Sequence[str]) -> Ints:
    """Equal for any two spellings that may match."""
    stems = (without_audio_suffix(re.sub("-[AB]$", "", without_audio_suffix(name))) for name in names)
    return np.array([xxhash.xxh32_intdigest(stem.encode()) for stem in stems], np.int64)


@dataclass(frozen=True)
class Probe:
    """A few trials of a list. They rule out most files at once, so that the cost is not files times lists."""

    trials: Trials

    @cached_property
    def pairs(self) -> Ints:
        trials, rows = self.trials, np.random.default_rng(0).integers(len(self.trials), size=PROBES)
        models = [trials.models[each] for each in trials.model_index[rows]]
        return _hashes(models) + _hashes([trials.tests[each] for each in trials.test_index[rows]])


def _hits(file: ScoreFile, probes: Sequence[Probe]) -> list[int]:
    """How many trials of each probe the file seems to have, either way round."""
    own = file.trials
    pairs = np.sort(np.append(_hashes(own.models)[own.model_index] + _hashes(own.tests)[own.test_index], 1 << 62))
    return [int(sum(pairs[np.searchsorted(pairs, probe.pairs)] == probe.pairs)) for probe in probes]


@dataclass(frozen=True)
class OutsideSystem:
    """Files for different trials are its conditions, and files for the same trials are its runs."""

    name: str
    files: Sequence[Path]
    calibrated: bool
    negate: bool
    columns: str | None

    def _scores(self, matched: ScoreFile) -> Scores:
        values, notes = vetted(matched, self.negate, f"--negate {self.name}")
        return Scores(values, None if self.calibrated else SAY_LLR, notes=[MATCHED_NOTE, *notes])

    def scores(self, probes: Sequence[Probe]) -> Iterator[tuple[int, Path, Scores]]:
        """Each file, with the number of each list whose every trial it scores. A file that has no list is refused."""
        for path in self.files:
            file, faults = read_score_file(path, self.columns, f"--columns {self.name}"), []
            hits = _hits(file, probes) if len(probes) > 1 else [PROBES]
            tried = [number for number, count in enumerate(hits) if count == PROBES] or [int(np.argmax(hits))]
            for number in tried:
                try:
                    matched = file.matched(probes[number].trials)
                except SrekitError as fault:
                    faults.append(fault)
                else:
                    yield number, path, self._scores(matched)
            if len(faults) == len(tried):
                raise SrekitError(f"{path} scores none of the trial lists in full: {faults[0]}")
