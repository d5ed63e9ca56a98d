"""DET, Tippett, calibration and score plots, for the page and for files alike. Draw and save within house_style()."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtr

from srekit.arrays import Floats
from srekit.report.curves import SHARES, Curves, probit
from srekit.report.style import MARGIN, WIDTH, Key, Stroke, add_axes, add_key, wrapped

Systems = dict[str, Curves]  # all on the same trials, and with the same operating points
Strokes = Mapping[str, Stroke]

PERCENTS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 98])  # the ticks of a DET plot
DET_LIMITS = (0.9, 2.1)  # probits: 82% of false alarms, and 98% of misses
MARKERS = "oDs^vP*X"  # of the operating points
GREY = "#555555"
RULE: Stroke = {"color": GREY, "linewidth": 0.5}


def _band(axes: Axes, runs: Floats, stroke: Stroke) -> None:
    """Span the aligned curves of several runs (runs, 2, points)."""
    if len(runs) > 1:
        axes.fill(
            *np.hstack([runs.min(0), runs.max(0)[:, ::-1]]), facecolor=stroke["color"], alpha=0.2, gid=stroke["gid"]
        )


def _curve(axes: Axes, x: Floats, y: Floats, stroke: Stroke) -> None:
    """Draw the mean of the runs, over their band. One coordinate is (runs, points), and the other (points,)."""
    runs = np.stack(np.broadcast_arrays(x, y), axis=1)
    _band(axes, runs, stroke)
    axes.plot(*runs.mean(0), **stroke)


def _point_key(curves: Curves, pattern: str, face: str = GREY) -> Key:
    return [
        (pattern.format(name), Line2D([], [], marker=marker, markerfacecolor=face, linestyle="", **RULE))
        for marker, name in zip(cycle(MARKERS), curves.points)
    ]


def _rules(axes: Axes, curves: Curves, sign: int, step: float) -> None:
    """Mark each operating point's threshold. Each line is a step lower, so that close ones stay apart."""
    for number, (marker, point) in enumerate(zip(cycle(MARKERS), curves.points.values())):
        axes.axvline(sign * point.threshold, 0, 0.93 - number % 4 * step, marker=marker, markevery=[1], **RULE)


def _det_plot(figure: Figure, systems: Systems, strokes: Strokes) -> None:
    """The axes start near the rate of one error, and reach the highest operating point and equal error rate.

    Runs are averaged in rates, so that the mean curve passes through the mean of their EERs.
    """
    axes = add_axes(figure, 2.55, xlabel="false-alarm rate (%)", ylabel="miss rate (%)")
    first, *_ = systems.values()
    places = np.concatenate([curves.marks for curves in systems.values()])
    equal = max(curves.det.max(1).min(1).max() for curves in systems.values())
    low = probit((0.7 / first.counts[::-1]).clip([1e-5, 1e-3], 0.01))
    high = (places.max((0, 1), where=places < DET_LIMITS, initial=equal) + 0.3).clip([0.05, 0.3], DET_LIMITS)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(probit(PERCENTS / 100), map("{:g}".format, PERCENTS))
    axes.axis((low[0], high[0], low[1], high[1]))
    axes.axline((0, 0), slope=1, **RULE)
    for name, curves in systems.items():
        stroke = strokes[name]
        _band(axes, curves.det, stroke)
        axes.plot(*probit(ndtr(curves.det).mean(0)), **stroke)
        for face, points in zip(("white", stroke["color"]), curves.marks.clip(low, high), strict=False):
            for marker, place in zip(cycle(MARKERS), points):
                axes.plot(*place, marker, markerfacecolor=face, clip_on=False, zorder=3, **stroke)
    actual = _point_key(first, "actDCF{}") if len(places) > len(systems) else []
    add_key(figure, _point_key(first, "minDCF{}", "white") + actual)


def _tippett_plot(figure: Figure, systems: Systems, strokes: Strokes) -> None:
    """Non-targets fall from the left, and targets rise to the right."""
    axes = add_axes(figure, 1.85, xlabel="log₁₀ likelihood ratio", ylabel="share of the trials (%)")
    bulk = np.concatenate([curves.quantiles[..., 2:-2] for curves in systems.values()]) / np.log(10)  # no outliers
    axes.axis((1.05 * bulk.min(initial=-1), 1.05 * bulk.max(initial=1), 0, 100))
    axes.set_title("non-targets above it", loc="left")
    axes.set_title("targets below it", loc="right")
    axes.axvline(0, **RULE)
    for name, curves in systems.items():
        for side, shares in enumerate([SHARES, 1 - SHARES]):
            _curve(axes, curves.quantiles[:, side] / np.log(10), 100 * shares, strokes[name])


def _calibration_plot(figure: Figure, systems: Systems, strokes: Strokes) -> None:
    """Draw normalised Bayes error rates. What lies above the thin line is lost to calibration."""
    first, *_ = systems.values()
    priors = first.prior_log_odds
    axes = add_axes(figure, 1.85, xlabel="prior log odds", ylabel="normalised DCF", xlim=priors[[0, -1]], ylim=(0, 1.2))
    rule = axes.axhline(1, **RULE)
    _rules(axes, first, -1, 0.06)
    for name, curves in systems.items():
        _curve(axes, priors, curves.costs[:, 1], strokes[name])
        axes.plot(priors, curves.costs[:, 0].mean(0), linewidth=0.5, **strokes[name])
    lines = [("actual", Line2D([], [], color=GREY)), ("minimum", rule)]
    add_key(figure, lines + _point_key(first, "DCF{}"))


def _scores_plot(figure: Figure, systems: Systems, strokes: Strokes) -> None:
    """Each system has a row with its own scale. Twelve rows fit a page."""
    thresholds = []
    for name, curves in reversed(systems.items()):
        axes = add_axes(figure, 0.42, MARGIN, 0.2, xlim=curves.edges[[0, -1]], yticks=[])
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.locator_params("x", nbins=5)
        title = wrapped(curves.label(name), 19)
        figure.set_figheight(figure.get_figheight() + 0.12 * title.count("\n"))
        axes.set_title(title, loc="left")
        axes.set_title("log-likelihood ratio" if curves.calibrated else "raw score", loc="right", color=GREY)
        classes = [
            ("targets", axes.stairs(curves.histograms[0], curves.edges, fill=True, color="#005A9C", alpha=0.4)),
            ("non-targets", axes.stairs(curves.histograms[1], curves.edges, color="#A84000")),
        ]
        if curves.calibrated:
            _rules(axes, curves, 1, 0.2)
            thresholds = _point_key(curves, "DCF{} threshold")
    add_key(figure, classes + thresholds)


def draw_plots(systems: Systems, strokes: Strokes, caption: str = "") -> Iterator[tuple[str, Figure]]:
    """Yield each kind of plot that the scores allow: raw ones have no Tippett or calibration plot."""
    calibrated = {name: curves for name, curves in systems.items() if curves.calibrated}
    for kind, draw, shown in (
        ("det", _det_plot, systems),
        ("tippett", _tippett_plot, calibrated),
        ("calibration", _calibration_plot, calibrated),
        ("scores", _scores_plot, systems),
    ):
        if shown:
            figure = Figure((WIDTH, 0.01))  # it grows from the bottom up
            key = [(curves.label(name), Line2D([], [], **strokes[name])) for name, curves in shown.items()]
            add_key(figure, [] if kind == "scores" else key, caption, handlelength=3.3)
            draw(figure, shown, strokes)
            yield kind, figure
