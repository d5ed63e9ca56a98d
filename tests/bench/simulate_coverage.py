"""Simulate evaluations with speaker and seed effects, and count how often the intervals and the paired test are right.

PYTHONPATH=steps python3 tests/bench/simulate_coverage.py [--seed N] [--scale X]

It fails if any interval that was shown held the truth in under 93% of the evaluations.
"""

import argparse
import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.intervals import Sample
from srekit.maths.metrics import METRICS, OperatingPoint, cost_names, evaluate, point_of
from srekit.report.tables import metric_title, text_table

MODELS, TESTS = 2, 6  # of each speaker
SEPARATION, VARIANCE = 8.0, 8.0  # of the classes' scores, which makes them true log-likelihood ratios
LOSS = 1.0  # the worse system's targets score this much lower
SEED_EFFECT = 0.5  # the deviation of a run's target scores, which moves its EER by 1.3 points
POINTS = [OperatingPoint(1, 1, 0.01), OperatingPoint(1, 1, 0.05)]
NAMES = [*METRICS, *cost_names(POINTS)]
LEAST_COVERAGE = 0.93


class Design(NamedTuple):
    speakers: int
    evaluations: int
    runs: int = 1
    paired: bool = True  # whether the systems' seeds are known to be the same
    rivals: int | None = None  # speakers whose tests a model meets, if not all


DESIGNS = [
    Design(5, 1000),
    Design(10, 1000),
    Design(30, 1000),
    Design(80, 500),
    Design(600, 400, rivals=5),
    Design(20, 500, runs=3),
    Design(20, 500, runs=2, paired=False),
]


def all_trials(speakers, rivals=None):
    """The speaker of each trial's model, and of its test."""
    enrolled, steps = np.meshgrid(np.arange(speakers), np.arange(rivals + 1 if rivals else speakers))
    return enrolled.repeat(MODELS * TESTS), ((enrolled + steps) % speakers).repeat(MODELS * TESTS)


def deviations(rng, enrolled, tested):
    """Of variance 8, half of it from the speakers: some match themselves badly, some match others well."""
    speakers = max(enrolled.max(), tested.max()) + 1
    own, others = rng.normal(0, 2, speakers), rng.normal(0, np.sqrt(2), speakers)
    effects = np.where(enrolled == tested, own[enrolled], others[enrolled] + others[tested])
    return effects + rng.normal(0, 2, len(enrolled))


def equally_good_systems(rng, enrolled, tested):
    """Two sets of scores with one distribution, and a correlation of 0.8."""
    common = np.where(enrolled == tested, SEPARATION, -SEPARATION) / 2 + 0.8**0.5 * deviations(rng, enrolled, tested)
    return [common + 0.2**0.5 * deviations(rng, enrolled, tested) for _ in range(2)]


def expectation(function):
    """Over the standard normal distribution."""
    places, weights = hermegauss(60)
    return np.average([function(place) for place in places], weights=weights)


def population_metric(name, shift):
    """The scores of all speakers are two Gaussians, of which the targets' is shifted, so this needs no sampling."""
    target, nontarget, spread = SEPARATION / 2 + shift, -SEPARATION / 2, VARIANCE**0.5
    slope, middle = ((target - nontarget) / VARIANCE, (target + nontarget) / 2) if name.startswith("min") else (1, 0)
    if point := point_of(name):
        threshold = middle + point.threshold / slope
        return point.cost(ndtr((threshold - target) / spread), ndtr((nontarget - threshold) / spread))
    if name == "eer":
        return 100 * ndtr((nontarget - target) / 2 / spread)
    sides = np.array([middle - target, nontarget - middle])
    return expectation(lambda place: np.logaddexp(0, slope * (sides + spread * place)).mean()) / np.log(2)


def expected_metric(name, shift, runs):
    """Over all seeds, where there are several runs."""
    if runs == 1:
        return population_metric(name, shift)
    return expectation(lambda place: population_metric(name, shift + SEED_EFFECT * place))


def samples(rng, design, bootstrap, scores):
    """Of each metric, over the runs of a system."""
    is_target, seeds = bootstrap.is_target, range(design.runs) if design.paired else ()
    shifts = rng.normal(0, SEED_EFFECT * (design.runs > 1), design.runs)
    runs = [scores + shift * is_target for shift in shifts]
    figures = [evaluate(each[is_target], each[~is_target], POINTS) for each in runs]
    draws = [bootstrap.measure(each, POINTS) for each in runs]
    return {
        name: Sample(np.array([each[name] for each in figures]), np.mean([each[name] for each in draws], 0), seeds)
        for name in NAMES
    }


def simulate(design, replicates=100, seed=0, over_trials=False):
    """By table and metric: the share of the intervals shown that hold the truth."""
    rng, (enrolled, tested) = np.random.default_rng([seed, *design[:3]]), all_trials(design.speakers, design.rivals)
    is_target = enrolled == tested
    units = [np.arange(len(enrolled))] * 2 if over_trials else [enrolled, tested]
    truth, worse = ({name: expected_metric(name, shift, design.runs) for name in NAMES} for shift in (0, -LOSS))
    held = defaultdict(lambda: defaultdict(list))
    for _ in range(design.evaluations):
        bootstrap = SpeakerBootstrap(*units, is_target, replicates, rng.integers(2**32))
        evidence = bootstrap.evidence
        base, other = equally_good_systems(rng, enrolled, tested)
        base, equal, lower = (samples(rng, design, bootstrap, each) for each in (base, other, other - LOSS * is_target))
        for name in NAMES:
            if interval := evidence.interval(name, base[name]):
                held["a metric"][name].append(interval[0] <= truth[name] <= interval[1])
            if test := evidence.difference(name, equal[name], base[name]):
                held["no difference"][name].append(test.p >= 0.05)
            if test := evidence.difference(name, lower[name], base[name]):
                held["a difference"][name].append(abs(test.value - worse[name] + truth[name]) <= test.margin)
    return {table: {name: np.mean(each) for name, each in shares.items()} for table, shares in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="the margins were chosen on others than the default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of evaluations")
    args = parser.parse_args()
    threadpool_limits(1)
    tables, least = defaultdict(lambda: [["speakers", "runs", *map(metric_title, NAMES)]]), 1
    for design in DESIGNS:
        scaled = design._replace(evaluations=round(args.scale * design.evaluations))
        for title, shares in simulate(scaled, seed=args.seed).items():
            cells = (f"{100 * shares[name]:.1f}" if name in shares else "-" for name in NAMES)
            tables[title].append([str(design.speakers), str(design.runs), *cells])
            least = min(least, *shares.values())
    for title, table in tables.items():
        print(
            "\n".join([f"Intervals of {title} that held the truth, in percent", "", text_table(table, 0, "pipe"), ""])
        )
    sys.exit(f"the least coverage is {least:.1%}" if least < LEAST_COVERAGE else 0)


if __name__ == "__main__":
    main()
