"""How the CPU time of utils/compare.py grows with the number of condition files, and with the number of speakers."""

import numpy as np
from commands import beside_earlier, timing

from srekit.io.trials import Trials, write_scores, write_trials

TESTS, TARGETS = 10, 10_000  # of a speaker; of a list


def condition(folder, speakers, count, seed):
    """A key of random pairs over the same ids whatever the seed, and its scores."""
    rng, tests = np.random.default_rng(seed), speakers * TESTS
    own = rng.integers(tests, size=TARGETS)
    codes = np.union1d(rng.choice(speakers * tests, count, replace=False), own // TESTS * tests + own)
    model, test = np.divmod(codes, tests)
    names = [f"model{each}" for each in range(speakers)], [f"test{each}" for each in range(tests)]
    trials = Trials(*names, model, test, (model == test // TESTS).astype(np.int8), np.arange(len(codes)))
    write_trials(key := folder / f"key{seed}", trials)
    write_scores(scores := folder / f"scores{seed}", trials, rng.standard_normal(len(codes)) + 4 * trials.labels)
    return [f"system={scores}", "--trials", key]


def comparing(bench):
    for files, speakers, count in ((1, 500, 100_000), (10, 500, 100_000), (1, 500, 1_000_000), (1, 5000, 1_000_000)):
        lists = [condition(bench.scratch("comparing"), speakers, count, seed) for seed in range(files)]
        measure = timing(bench, "utils/compare.py", *(word for each in lists for word in each))
        yield beside_earlier(
            bench, f"compare.py on {files} file(s) of {count:,} trials, {speakers:,} speakers", measure
        )
