"""DET, Tippett, calibration and score plots, for the page and for files alike. Draw and save within house_style()."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import Formatter, MaxNLocator

from srekit.arrays import Floats
from srekit.report.canvas import GREY, LINE, SMALL, WIDTH, Canvas, Key, text_width, wrapped
from srekit.report.curves import SHARES, Curves, aligned_dets, is_calibrated, mean_histograms, mean_in_rates, probit
from srekit.report.looks import Look, label_runs

Systems = Mapping[str, Sequence[Curves]]  # each with its runs
Looks = Mapping[str, Look]

LEFT, BOTTOM, RIGHT, TOP = 0.45, 0.4, 0.1, 0.06  # margins around the axes, in inches
AXES_WIDTH = WIDTH - LEFT - RIGHT
PERCENTS = (1, 10, 0.1, 0.01, 0.001, 40, 20, 5, 2, 0.5, 0.2, 60, 80, 90, 95, 98)  # ticks; the earlier has the place
MARKERS = "oDs^vP*X"  # of the operating points
DET_LIMITS = (0.9, 2.1)  # probits: 82% of false alarms, and 98% of misses
COST_CEILING = 1.2
RULE: dict[str, Any] = {"color": GREY, "linewidth": 0.5, "linestyle": "solid"}
THIN = 0.5
NONTARGETS: dict[str, Any] = {"edgecolor": "#A84000", "facecolor": "none", "linewidth": 0.8}
TARGETS: dict[str, Any] = {"edgecolor": "#005A9C", "facecolor": "#005A9C50", "linewidth": 0.5}


def _any_run(systems: Systems) -> Curves:
    return next(iter(systems.values()))[0]


def calibrated_only(systems: Systems) -> Systems:
    return {name: runs for name, runs in systems.items() if is_calibrated(runs)}


def _stroke(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": (0, look.dashes) if look.dashes else "solid"}


def _mark(marker: str, colour: str, filled: bool) -> dict[str, Any]:
    face = colour if filled else "white"
    return {"marker": marker, "color": colour, "markerfacecolor": face, "markersize": 3.6, "linestyle": "none"}


def system_key(systems: Systems, looks: Looks) -> Key:
    return [(label_runs(name, runs), Line2D([], [], **_stroke(looks[name]))) for name, runs in systems.items()]


def _framed(height: float, x_title: str, y_title: str, top: float = TOP) -> Canvas:
    canvas = Canvas(height, (LEFT, BOTTOM, RIGHT, top))
    axes = canvas.axes
    axes.set(xlabel=x_title, ylabel=y_title, autoscale_on=False)
    axes.xaxis.set_label_coords(0.5, -0.22 / height)  # a fixed place saves measuring the ticks
    axes.yaxis.set_label_coords(-0.32 / AXES_WIDTH, 0.5)
    axes.grid()
    return canvas


def _curve(axes: Axes, runs: Floats, mean: Floats, look: Look) -> None:
    """The mean (points, 2) of aligned runs (runs, points, 2), over a band that spans them."""
    if len(runs) > 1:
        outline = np.concatenate([runs.min(axis=0), runs.max(axis=0)[::-1]])
        axes.add_artist(Polygon(outline, facecolor=look.colour, alpha=0.2, gid=look.group))
    axes.add_artist(Line2D(*mean.T, gid=look.group, **_stroke(look)))


def _round_ticks(low: float, high: float) -> dict[float, str]:
    """Round numbers in that range, and their labels. There are fewer where the labels are long."""
    for most in (7, 4, 2):
        ticks = MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
        labels = {tick: Formatter.fix_minus(f"{tick + 0:.8g}") for tick in ticks if low <= tick <= high}
        if all(text_width(label) < 0.8 * AXES_WIDTH / most for label in labels.values()):
            break
    return labels


def _percent_ticks(low: float, high: float, upright: bool) -> tuple[list[float], list[str]]:
    """The places and labels of as many of PERCENTS as stand clear of each other."""
    inches = AXES_WIDTH / (high - low)  # to a probit
    chosen: dict[float, str] = {}
    for percent in PERCENTS:
        place, label = float(probit(np.array(percent / 100))), f"{percent:g}"
        needed = {other: LINE if upright else text_width(f"{label}  {text}") / 2 for other, text in chosen.items()}
        if low <= place <= high and all(abs(place - other) * inches > room for other, room in needed.items()):
            chosen[place] = label
    return list(chosen), list(chosen.values())


def det_plot(systems: Systems, looks: Looks) -> Canvas:
    """The axes start near the rate of one error, and reach the highest operating point and equal error rate."""
    first, every = _any_run(systems), [run for runs in systems.values() for run in runs]
    low = probit((0.7 / np.array(first.counts)).clip([1e-5, 1e-3], 0.01))
    marks = np.concatenate([points for run in every for points in (run.best, run.actual) if points is not None])
    equal = max(run.det.max(axis=1).min() for run in every)
    reach = marks.max(axis=0, where=marks < DET_LIMITS, initial=equal)
    high = (reach + 0.3).clip([0.05, 0.3], DET_LIMITS)

    canvas = _framed(AXES_WIDTH, "false-alarm rate (%)", "miss rate (%)")
    axes = canvas.axes
    axes.set_xticks(*_percent_ticks(low[0], high[0], upright=False))
    axes.set_yticks(*_percent_ticks(low[1], high[1], upright=True))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.add_artist(Line2D([-6, 6], [-6, 6], **RULE))
    for name, runs in systems.items():
        look, dets = looks[name], aligned_dets(runs, low[1] - high[0], high[1] - low[0])
        _curve(axes, dets, mean_in_rates(dets), look)
        kinds = {False: [run.best for run in runs], True: [run.actual for run in runs if is_calibrated(runs)]}
        for actual, points in kinds.items():
            if points:
                for marker, (x, y) in zip(cycle(MARKERS), mean_in_rates(np.array(points)).clip(low, high)):
                    mark = _mark(marker, look.colour, filled=actual)
                    axes.add_artist(Line2D([x], [y], gid=look.group, clip_on=False, zorder=3, **mark))

    titles = {"minDCF": False, "actDCF": True} if calibrated_only(systems) else {"minDCF": False}
    key = [
        (title + name, Line2D([], [], **_mark(marker, GREY, filled)))
        for title, filled in titles.items()
        for marker, name in zip(cycle(MARKERS), first.points)
    ]
    canvas.add_key(key, most_columns=2)
    return canvas


def tippett_plot(systems: Systems, looks: Looks) -> Canvas:
    """Of calibrated systems. Non-targets fall from the left, and targets rise to the right."""
    canvas = _framed(1.8, "log₁₀ likelihood ratio", "share of the trials (%)", top=TOP + LINE)
    axes = canvas.axes
    ratios = {name: np.array([run.quantiles for run in runs]) / np.log(10) for name, runs in systems.items()}
    bulk = np.concatenate([each[..., 2:-2].ravel() for each in ratios.values()])  # outliers do not set the scale
    low, high = min(bulk.min(), -1), max(bulk.max(), 1)
    low, high = low - (high - low) / 30, high + (high - low) / 30
    ticks = _round_ticks(low, high)
    axes.set_xticks(list(ticks), ticks.values())
    axes.set(xlim=(low, high), ylim=(0, 100), yticks=range(0, 101, 25))
    axes.add_artist(Line2D([0, 0], [0, 100], **RULE))
    for name, runs in ratios.items():  # (runs, classes, SHARES)
        for scores, shares in ((runs[:, 0], 1 - SHARES), (runs[:, 1], SHARES)):
            points = np.stack(np.broadcast_arrays(scores, 100 * shares), axis=-1)
            _curve(axes, points, points.mean(axis=0), looks[name])
    axes.text(0, 1.02, "non-targets above it", transform=axes.transAxes, size=SMALL, va="bottom")
    axes.text(1, 1.02, "targets below it", transform=axes.transAxes, size=SMALL, va="bottom", ha="right")
    return canvas


def _rules(axes: Axes, places: Sequence[float], bottom: float, top: float, step: float) -> None:
    """A line at each operating point, topped by its marker. Each is a step lower, so that close ones stay apart."""
    for number, (marker, x) in enumerate(zip(cycle(MARKERS), places)):
        if axes.get_xlim()[0] <= x <= axes.get_xlim()[1]:
            mark = _mark(marker, GREY, filled=True) | RULE
            axes.add_artist(Line2D([x, x], [bottom, top - number % 4 * step], markevery=[1], **mark))


def _rule_key(run: Curves, pattern: str) -> Key:
    marks = zip(cycle(MARKERS), run.points)
    return [(pattern.format(name), Line2D([], [], **_mark(marker, GREY, filled=True))) for marker, name in marks]


def calibration_plot(systems: Systems, looks: Looks) -> Canvas:
    """Of calibrated systems: normalised Bayes error rates. What lies above the thin line is lost to calibration."""
    canvas, first = _framed(1.8, "prior log odds", "normalised DCF"), _any_run(systems)
    axes, priors = canvas.axes, first.prior_log_odds
    ticks = _round_ticks(priors[0], priors[-1])
    axes.set_xticks(list(ticks), ticks.values())
    axes.set(xlim=priors[[0, -1]], ylim=(0, COST_CEILING), yticks=[0, 0.25, 0.5, 0.75, 1])
    axes.add_artist(Line2D(priors[[0, -1]], [1, 1], **RULE))
    _rules(axes, [-point.threshold for point in first.points.values()], 0, 1.15, 0.07)
    for name, runs in systems.items():
        look, costs = looks[name], np.array([run.actual_cost for run in runs])
        points = np.stack(np.broadcast_arrays(priors, costs), axis=-1)
        _curve(axes, points, points.mean(axis=0), look)
        least = np.mean([run.min_cost for run in runs], axis=0)
        axes.add_artist(Line2D(priors, least, linewidth=THIN, gid=look.group, **_stroke(look)))
    costs_key = [("actual", Line2D([], [], color=GREY)), ("minimum", Line2D([], [], color=GREY, linewidth=THIN))]
    canvas.add_key([*costs_key, *_rule_key(first, "DCF{}")], most_columns=2)
    return canvas


def _histogram_row(axes: Axes, runs: Sequence[Curves], base: float, height: float) -> None:
    """One system's histograms, on a scale of their own that spans the axes. Heights are in inches."""
    edges, (nontargets, targets) = mean_histograms(runs)
    low, high, peak = edges[0], edges[-1], max(nontargets.max(), targets.max())

    def place(scores: Floats | Sequence[float]) -> Floats:
        return (np.asarray(scores) - low) / (high - low)

    for shares, looks in ((targets, TARGETS), (nontargets, NONTARGETS)):
        steps = base + height * np.pad(shares.repeat(2), 1) / peak
        axes.add_artist(Polygon(np.column_stack([place(edges).repeat(2), steps]), closed=False, **looks))
    ticks = _round_ticks(low, high)
    scale = [(0.0, base), (1.0, base)]
    for x, label in zip(place(list(ticks)), ticks.values(), strict=True):
        scale += [(np.nan, np.nan), (x, base), (x, base - 0.03)]
        axes.text(x, base - 0.05, label, size=SMALL, ha="center", va="top")
    axes.add_artist(Line2D(*np.transpose(scale), color="black", linewidth=0.6))
    if is_calibrated(runs):
        _rules(axes, place([point.threshold for point in runs[0].points.values()]).tolist(), base, base + height, 0.08)


def scores_plot(systems: Systems) -> Canvas:
    """A row for each system. The rows share one pair of axes, since matplotlib is slow to make many."""
    side, scale = 0.2, 0.24  # the margin, and the room for a row's ticks
    histogram = np.clip(1.6 / len(systems), 0.27, 1)  # its height: twelve rows fit a page
    kinds = {name: "log-likelihood ratio" if is_calibrated(runs) else "raw score" for name, runs in systems.items()}
    room = {name: WIDTH - 2 * side - text_width(kind) for name, kind in kinds.items()}
    titles = {name: wrapped(label_runs(name, runs), room[name]) for name, runs in systems.items()}
    heights = {name: LINE * (title.count("\n") + 1.4) + histogram + scale for name, title in titles.items()}
    top = sum(heights.values())
    canvas = Canvas(top, (side, 0, side, TOP))
    axes = canvas.axes
    axes.set(xlim=(0, 1), ylim=(0, top), autoscale_on=False)
    axes.set_axis_off()
    for name, runs in systems.items():
        axes.text(0, top, titles[name], size=SMALL, va="top")
        axes.text(1, top, kinds[name], size=SMALL, va="top", ha="right", color=GREY)
        top -= heights[name]
        _histogram_row(axes, runs, top + scale, histogram)
    classes = [("non-targets", Patch(**NONTARGETS)), ("targets", Patch(**TARGETS))]
    thresholds = _rule_key(_any_run(systems), "DCF{} threshold") if calibrated_only(systems) else []
    canvas.add_key([*classes, *thresholds], most_columns=2)
    return canvas
