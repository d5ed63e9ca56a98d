#!/usr/bin/env python3
"""The CPU time of the plots, on Gaussian scores: for the page, and as files. Run it with PYTHONPATH=steps."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from srekit.report.curves import Curves


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{time.process_time() - start:5.2f} s  {what}")


def main() -> None:
    with timed("importing matplotlib and Jinja2"):
        import jinja2  # noqa: F401

        from srekit.report.figures import inline_plots, write_figures
        from srekit.report.style import choose_strokes
    rng = np.random.default_rng(0)
    targets, nontargets = rng.normal(4, 8**0.5, 60_000), rng.normal(-4, 8**0.5, 5_940_000)
    with timed("the curves of one system with 6 million trials"):
        curves = Curves([(targets, nontargets)], calibrated=True)
    for count in (1, 12):
        systems = {f"system {number}": curves for number in range(count)}
        with timed(f"one condition on the page, {count} system(s)"):
            inline_plots(systems, choose_strokes(systems))
        with tempfile.TemporaryDirectory() as folder, timed(f"one condition as files, {count} system(s)"):
            write_figures(Path(folder), [("all", "", systems)])


if __name__ == "__main__":
    main()
