"""The validation of an adapted model, as a case file needs it: its trials, their ratios, tables and plots."""

from pathlib import Path

import numpy as np

from srekit.adapt.recalibration import ScoredPairs
from srekit.adapt.trials import SHARED
from srekit.frontend.channels import KINDS
from srekit.io.text import write_lines
from srekit.report.comparison import Comparison, Method
from srekit.report.figures import write_figures
from srekit.report.page import page
from srekit.report.pivots import summary_table
from srekit.report.results import Scores

LABELS = ("nontarget", "target")
SYSTEM = "cross-validated"
METRICS = ("cllr", "min_cllr", "eer")
EDGES = (0, 2, 5, 15, 60)  # of the rows by duration, in seconds


def write_validation(folder: Path, pairs: ScoredPairs, data: str, remark: str) -> None:
    """Write report.html, and the labelled scores and the plots of the recordings themselves and of their copies."""
    places = np.digitize(pairs.sides[..., 0].min(axis=0), EDGES)
    plain = pairs.sorts == 0
    groups = {f"shorter side from {edge} s": plain & (places == place) for place, edge in enumerate(EDGES, 1)}
    groups["several enrolment files"] = plain & (pairs.enrolled >= len(pairs.utterances))
    for kind, name in enumerate(KINDS):
        groups[f"both {name}"] = (pairs.sorts == SHARED) & (pairs.kinds[pairs.tested] == kind)

    comparisons = []
    for name, chosen in {"recordings": pairs.whole, "simulated-copies": ~pairs.whole}.items():
        if chosen.any():  # embeddings have no copies
            labels, llrs = pairs.labels[chosen], pairs.validated[chosen]
            trials = zip(np.flatnonzero(chosen).tolist(), llrs, labels, strict=True)
            lines = (f"{pairs.trials.name(trial)} {llr:.4f} {LABELS[label]}" for trial, llr, label in trials)
            write_lines(folder / f"{name}.scores", lines)
            rows = {row: own[chosen] for row, own in groups.items() if len(set(labels[own[chosen]])) > 1}
            columns = {"table": name, "condition": name, "data": f"{name} of {data}"}
            comparisons.append(
                Comparison(columns, labels, rows, [own[chosen] for own in pairs.speakers], Method(replicates=400))
            )
            comparisons[-1].add(SYSTEM, [Scores(llrs)])
    summary = summary_table("Validation", [own.rows[0] for own in comparisons], METRICS, [SYSTEM])
    (folder / "report.html").write_bytes(page(summary, comparisons, {}, METRICS, remark))
    write_figures(folder, [(own.name, own.data, own.curves) for own in comparisons])
