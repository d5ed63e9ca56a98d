#!/usr/bin/env python3
"""Compare the extractor's two starts, each with T as it comes and with T turned to its principal axes.

    tests/bench/extractor_start.py WORK

WORK is a finished run of egs/sre10 on held-out speakers. Its statistics are used again, with three seeds for T.
"""

import use_venv

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from srekit.data.folder import read_lists
from srekit.inputs import open_table
from srekit.io.models import ParameterSet
from srekit.maths import metrics, plda, subspace, subspace_start, wccn
from srekit.maths.subspace import Subspace
from srekit.parts.moments import stack_moments

SEEDS = 3
STARTS = {"random, 5 iterations": (0, 5), "SVD, 1 iteration": (3, 1)}
SYSTEMS = {"wccn-gi": (), "sn-wccn-gi": ("source",), "gsn-wccn-gi": ("gender", "source")}


def train(shape, moments, passes, iterations, seed):
    extractor = subspace.random_subspace(*shape, 0.1, np.random.default_rng(seed))
    basis = subspace_start.orthonormal(extractor)
    for _ in range(passes):
        sketch = subspace_start.Sketch.zeros(basis)
        subspace_start.accumulate(basis, *moments, sketch)
        basis = subspace_start.orthonormal(subspace_start.next_basis(basis, sketch))
        extractor = subspace_start.loadings(sketch)
    for _ in range(iterations):
        stats = subspace.SubspaceStats.zeros(extractor)
        subspace.accumulate(extractor, *moments, stats)
        extractor = subspace.maximise(stats)
    return extractor


def error_rates(vectors, utterances, labels, trials):
    """Yield each condition's EER, after WCCN over `labels` and PLDA."""
    speakers = [utterance.speaker for utterance in utterances["train"]]
    sources = [tuple(getattr(utterance, label) for label in labels) for utterance in utterances["train"]]
    transform = wccn.train_wccn(vectors["train"], speakers, sources)[0]
    rank = vectors["train"].shape[1] // 2
    model = plda.train_plda(transform(vectors["train"]), speakers, rank, rank, 20)[0]
    owners = [utterance.speaker for utterance in utterances["enroll"]]
    enrolled = plda.model_terms(model, transform(vectors["enroll"]), owners)
    scores = enrolled @ plda.test_terms(model, transform(vectors["test"])).T
    rows = {owner: row for row, owner in enumerate(dict.fromkeys(owners))}
    columns = {utterance.id: column for column, utterance in enumerate(utterances["test"])}
    for condition, lines in trials.items():
        classes = defaultdict(list)
        for owner, test, label in lines:
            if owner in rows and test in columns:
                classes[label].append(scores[rows[owner], columns[test]])
        yield condition, metrics.evaluate(np.array(classes["target"]), np.array(classes["nontarget"]))["eer"]


def main(work):
    lists = read_lists(work / "lists")
    trials = {name: list(map(str.split, path.read_text().splitlines())) for name, path in lists.conditions.items()}
    shape = ParameterSet.of_folders(work / "extractor/pooled").load("extractor", Subspace).loadings.shape
    utterances, moments = {}, {}
    for part, data in lists.parts.items():
        table = open_table(work / "statistics/pooled" / part, name="stats")
        keys = [key for key in data if key in table]
        utterances[part] = [data[key] for key in keys]
        moments[part] = stack_moments(map(table.__getitem__, keys), len(keys), shape[1])
    several_sources = len({utterance.source for utterance in utterances["train"]}) > 1
    for start, steps in STARTS.items():
        rates = defaultdict(list)
        began = time.process_time()
        for seed in range(SEEDS):
            extractor = train(shape, moments["train"], *steps, seed)
            vectors = {part: subspace.posterior_means(extractor, *values) for part, values in moments.items()}
            principal = np.linalg.eigh(extractor.matrix.T @ extractor.matrix)[1]
            for axes, turn in {"as it comes": np.eye(shape[2]), "principal axes": principal}.items():
                turned = {part: values @ turn for part, values in vectors.items()}
                for system, labels in SYSTEMS.items():
                    if several_sources or not labels:
                        for condition, rate in error_rates(turned, utterances, labels, trials):
                            rates[system, condition, axes].append(rate)
        print(f"{start} ({time.process_time() - began:.0f} CPU-seconds)")
        for row, values in sorted(rates.items()):
            print(f"  {', '.join(row):45} {np.mean(values):6.2f}  {np.round(values, 2)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
