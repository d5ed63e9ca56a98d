"""Scoring stored speaker models against stored statistics, in blocks that bound the memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.batches import read_batches, read_moments
from srekit.crim.protocol import MICROPHONE, Statistics, open_statistics, paths
from srekit.crim.sharing import MODEL, Unit
from srekit.io.text import read_pairs
from srekit.maths.jfa import Jfa, Speaker, UtteranceTerms, model_terms, score, utterance_terms
from srekit.runner.products import Product

MODEL_BLOCK = 256


def channel_inputs(
    unit: Unit, channel: str, jfa: Path, statistics: Statistics, enrolment: Product
) -> tuple[dict[str, Any], list[Product]]:
    """The arguments of `ChannelScorer.open` for one of the two channels, and the products that they name."""
    spliced = channel == MICROPHONE and unit.system.settings["splice"]
    model = unit.open(jfa, MODEL, suffix=microphone_suffix(spliced) if channel == MICROPHONE else "")
    tests, cohort = statistics.tests(spliced), statistics.cohort(spliced)
    arguments = {"jfa": model.path, "tests": paths(tests), "cohort": paths(cohort)}
    arguments |= {"z_list": enrolment.path / f"znorm.{channel}", "uncertainty": unit.system.settings["uncertainty"]}
    return arguments, [model, *tests, *cohort]


def microphone_suffix(spliced: bool) -> str:
    return "-mic-spliced" if spliced else "-mic"


@dataclass(frozen=True)
class ChannelScorer:
    jfa: Jfa
    tests: Mapping[str, Floats]  # statistics
    cohort: Mapping[str, Floats]
    z_keys: list[str]  # the z-norm utterances, in `cohort`
    uncertainty: bool

    @classmethod
    def open(cls, jfa: Path, tests: list[Path], cohort: list[Path], z_list: Path, uncertainty: bool) -> "ChannelScorer":
        model = Product.open(jfa).model("jfa", Jfa)
        return cls(model, open_statistics(tests), open_statistics(cohort), list(read_pairs(z_list)), uncertainty)

    def terms(self, table: Mapping[str, Floats], keys: Sequence[str]) -> UtteranceTerms:
        return utterance_terms(self.jfa, *read_moments(table, keys, self.jfa.mean.shape[1]))

    def pairs(
        self,
        speakers: Mapping[str, Floats],
        models: Sequence[str],
        table: Mapping[str, Floats],
        tests: Sequence[str],
        model_index: Ints,
        test_index: Ints,
    ) -> Floats:
        """Scores of listed pairs. A block of models meets only the tests that one of them is paired with."""
        scores, used = np.empty(len(model_index), np.float32), np.unique(model_index)
        for start in range(0, len(used), MODEL_BLOCK):
            block = used[start : start + MODEL_BLOCK]
            terms = model_terms(self.jfa, [Speaker.from_matrix(speakers[models[k]]) for k in block], self.uncertainty)
            places = np.flatnonzero((block[0] <= model_index) & (model_index <= block[-1]))
            needed, rows = np.unique(test_index[places], return_inverse=True)
            batches = read_batches(table, (tests[test] for test in needed), self.jfa.mean.shape[1])
            grid = np.vstack([score(utterance_terms(self.jfa, counts, first), terms) for _, counts, first in batches])
            scores[places] = grid[rows, np.searchsorted(block, model_index[places])]
        return scores

    def grid(
        self, speakers: Mapping[str, Floats], models: Sequence[str], table: Mapping[str, Floats], tests: Sequence[str]
    ) -> Floats:
        """(models, tests): every pair."""
        model_index, test_index = np.indices((len(models), len(tests)), np.int32).reshape(2, -1)
        return self.pairs(speakers, models, table, tests, model_index, test_index).reshape(len(models), len(tests))
