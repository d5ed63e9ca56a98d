"""The plots for a paper: what they show, that it can be read, and their files."""

import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from matplotlib.text import Text
from scipy.special import ndtr, ndtri

from helpers import ROOT
from srekit.errors import SrekitError
from srekit.maths.metrics import OperatingPoint
from srekit.report.canvas import house_style
from srekit.report.curves import POINTS, Condition, trace
from srekit.report.figures import file_stems, inline_plots, standalone_plots, write_figures
from srekit.report.looks import Look, choose_looks
from srekit.report.plots import det_plot, tippett_plot

DEVIATIONS = ndtri((np.arange(20_000) + 0.5) / 20_000)
ODD_NAMES = ["_first", r"$\frac{$ and $x_1$", "<b>&amp;", "Система α", "tab\there", "W" * 60, "a long name, " * 8]


def gaussian(distance, calibrated=True, points=POINTS):
    """True log-likelihood ratios, with the classes that many deviations apart."""
    mean = distance**2 / 2
    return trace(distance * DEVIATIONS + mean, distance * DEVIATIONS - mean, calibrated, points)


def shown_texts(figure):
    """Each text that is drawn, and its box."""
    drawn, draw = {}, Text.draw

    def note(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            drawn[text] = text.get_window_extent(renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", note)
        figure.draw_without_rendering()
    return [(text.get_text(), box) for text, box in drawn.items()]


def test_twelve_odd_names_and_close_operating_points_stay_whole_and_apart():
    points = {f"({prior})": OperatingPoint(1, 1, prior) for prior in (0.01, 0.011, 0.05, 1e-5)}
    names = [*ODD_NAMES, *"abcd", "raw"]
    systems = {name: [gaussian(1.5 + number / 4, name != "raw", points)] for number, name in enumerate(names)}
    condition = Condition("all", "SYNTHETIC voices", systems)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}), house_style():  # a user's matplotlibrc
        plots = standalone_plots(condition, choose_looks([condition]))
        assert list(plots) == ["det", "scores", "tippett", "calibration"]
        for kind, canvas in plots.items():
            texts, frame = shown_texts(canvas.figure), canvas.figure.bbox.padded(1)
            assert [text for text, box in texts if frame.count_contains(box.corners()) != 4] == []
            assert [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)] == []
            words = {"".join(text.split()) for text, _ in texts}
            assert words >= {"".join(text.split()) for text in [*ODD_NAMES, "Data: SYNTHETIC voices"]}
            assert ("raw" in words) == (kind in ("det", "scores"))


def test_twelve_systems_differ_in_grey():
    for one, other in combinations(map(Look, range(12)), 2):
        lightness = [np.dot(to_rgb(each.colour), [0.3, 0.59, 0.11]) for each in (one, other)]
        assert one.dashes != other.dashes or abs(lightness[0] - lightness[1]) > 0.25


def test_a_system_keeps_its_look_where_another_is_absent():
    looks = choose_looks([Condition("x", "", {"b": []}), Condition("y", "", {"a": [], "b": []})])
    assert looks == {"b": Look(0), "a": Look(1)}


def test_the_tippett_plot_gives_the_shares_beyond_each_ratio_in_base_ten():
    with house_style():
        _, nontargets, targets = tippett_plot({"a": [gaussian(2)]}, {"a": Look(0)}).axes.lines
    assert np.interp(1, *targets.get_data()) == pytest.approx(100 * ndtr((np.log(10) - 2) / 2), abs=0.1)
    assert np.interp(1, *nontargets.get_data()) == pytest.approx(100 * ndtr((-2 - np.log(10)) / 2), abs=0.1)


def test_several_runs_are_one_line_in_a_band_that_spans_them():
    with house_style():
        axes = det_plot({"a": [gaussian(distance) for distance in (2, 2.5, 3)]}, {"a": Look(0)}).axes
    (band,) = axes.patches
    inside = band.get_path().contains_points([(each, each) for each in (-0.98, -1.02, -1.48, -1.52)])
    assert inside.tolist() == [False, True, True, False]
    assert len(axes.lines) == 6  # the diagonal, the mean and its four marks


scores = st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=4).map(np.array)


@settings(max_examples=4)
@given(scores, scores)
@example(np.array([1e30]), np.array([-1e30, 0]))
@example(np.array([1e-320]), np.array([0.0]))
@example(np.array([1e9]), np.array([1e9]))
def test_any_scores_can_be_drawn(targets, nontargets):
    condition = Condition("all", "", {"a": [trace(targets, nontargets, calibrated=True)]})
    assert not re.search(r"\b(nan|inf)\b", repr(inline_plots(condition, {"a": Look(0)}, "")))


def test_files_are_a_column_wide_with_their_fonts_inside(script, sre10_work, tmp_path):
    key, scores = sre10_work / "lists/trials/tel-tel", sre10_work / "scores/wccn-gi/tel-tel"
    script("utils/compare.py", f"a={scores}", "--trials", key, "--llr", "a", "--replicates", 0, "--figures", tmp_path)
    assert len(list(tmp_path.iterdir())) == 12
    for kind in ("det", "scores", "tippett", "calibration"):
        pdf, svg, png = (tmp_path / f"tel-tel-{kind}.{suffix}" for suffix in ("pdf", "svg", "png"))
        assert b"/FontFile2" in pdf.read_bytes() and b"/Type3" not in pdf.read_bytes()
        assert b"/MediaBox [ 0 0 226.77" in pdf.read_bytes()  # 80 mm
        assert ElementTree.parse(svg).getroot().get("width").startswith("226.77")
        assert "<text" not in svg.read_text() and "SYNTHETIC" in svg.read_text()
    assert imread(png).shape[1] == pytest.approx(80 / 25.4 * 400, abs=1)

    # As raw scores they have no Tippett or calibration plot, and the earlier ones must not pass for theirs.
    (tmp_path / "notes.pdf").write_text("mine")
    script("utils/score.py", key, scores, "--figures", tmp_path)
    assert {each.stem for each in tmp_path.iterdir()} == {"tel-tel-det", "tel-tel-scores", "notes"}
    drawn = (tmp_path / "tel-tel-scores.svg").read_text()
    assert "raw score" in drawn and "likelihood" not in drawn and "SYNTHETIC" in drawn


def test_refusals_leave_the_folder_as_it_was(tmp_path):
    mine, runs = tmp_path / "all-det.pdf", [gaussian(2)]
    mine.write_text("mine")
    for folder, condition, fault in (
        (tmp_path, Condition("all", "", {"a": runs}), "all-det.pdf: is not a figure of srekit's"),
        (mine, Condition("all", "", {"a": runs}), "is a file"),
        (tmp_path, Condition("other", "", {}), "nothing to draw"),
        (tmp_path, Condition("other", "", {"a\U0010ffff": runs}), "no installed font has"),
    ):
        with pytest.raises(SrekitError, match=fault):
            write_figures(folder, [condition])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_file_names_are_safe_and_distinct():
    names = ["tel-tel", "TEL tel", "tel = tel", "../$(x).txt", "..", "-rf", "Тел", "长" * 99]
    assert file_stems(names) == ["tel-tel", "TEL-tel-2", "tel-tel-3", "x-txt", "trials", "rf", "Тел", "长" * 33]


def test_tables_do_not_wait_for_the_drawing_libraries():
    code = "import sys, srekit.report.stage; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "steps", check=True)
