"""The settings of the UBM, of the statistics under it, and of the i-vector extractor."""

import math
from typing import Annotated

from pydantic import Field

from srekit.settings import AUTO, Auto, Count, DataSize, Gaussians, Positive, Settings, one_of, round_size

UTTERANCES_AN_ITERATION = 2500
SVD_PASSES = 3
LEAST_FROM_RANDOM = 5  # iterations


class UbmSettings(Settings):
    components: Gaussians | Auto = AUTO
    init_frames_per_component: Annotated[int, Field(ge=10)] = 400  # the sample that the mixture is grown on
    init_batch_per_component: Count = 0  # how much of it each iteration takes in turn; 0 is all
    init_iterations: Positive = 8
    frames_per_component: Annotated[int, Field(ge=10)] = 2000  # the sample for the iterations that follow
    iterations: Count = 3

    def automatic(self, data: DataSize) -> dict[str, int]:
        gaussians = min(75 * data.hours, 190 * math.sqrt(data.hours), 2048)
        return {"components": 2 ** int(math.log2(max(gaussians, 4)))}


class StatisticsSettings(Settings):
    order: Annotated[int, Field(ge=1, le=2)] = 1


class SubspaceSettings(Settings):
    dimension: Annotated[int, Field(ge=2, le=2000)] | Auto = AUTO
    svd_passes: Count | Auto = 0  # of the randomised SVD that EM starts from; with 0 it starts at random
    iterations: Positive | Auto = 10
    folds: Annotated[int, one_of([0, *range(2, 21)])] = 0  # cross-fit the training i-vectors, in one more iteration

    def automatic(self, data: DataSize) -> dict[str, int]:
        """From the SVD, EM on a small corpus soon improves the fit of the training utterances alone."""
        least = 1 if self.svd_passes else LEAST_FROM_RANDOM
        return {
            "dimension": round_size(data.utterances / 20),
            "svd_passes": SVD_PASSES,
            "iterations": min(max(data.utterances // UTTERANCES_AN_ITERATION, least), 10),
        }
