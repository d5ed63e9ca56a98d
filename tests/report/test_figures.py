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
from srekit.report.curves import Curves
from srekit.report.figures import file_stems, inline_plots, write_figures
from srekit.report.plots import draw_plots
from srekit.report.style import choose_strokes, house_style

DEVIATIONS = ndtri((np.arange(20_000) + 0.5) / 20_000)
ODD_NAMES = ["_first", r"$\frac{$ and $x_1$", "<b>&amp;", "Система α", "tab\there", "W" * 60, "a long name, " * 8]


def gaussian(*distances, calibrated=True, points=()):
    """Each run has true log-likelihood ratios, with the classes that many deviations apart."""
    runs = [(d * DEVIATIONS + d**2 / 2, d * DEVIATIONS - d**2 / 2) for d in distances]
    return Curves(runs, calibrated, points)


def axes_of(kind, curves):
    with house_style({}):
        return next(figure for name, figure in draw_plots({"a": curves}, choose_strokes("a")) if name == kind).axes[0]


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
    points = [OperatingPoint(1, 1, prior) for prior in (0.01, 0.011, 0.05, 1e-5)]
    names = [*ODD_NAMES, *"abcd", "raw"]
    systems = {name: gaussian(1.5 + n / 4, calibrated=name != "raw", points=points) for n, name in enumerate(names)}
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}), house_style({}):  # a user's matplotlibrc
        plots = dict(draw_plots(systems, choose_strokes(systems), "Data: SYNTHETIC voices"))
        assert list(plots) == ["det", "tippett", "calibration", "scores"]
        for kind, figure in plots.items():
            texts, frame = shown_texts(figure), figure.bbox.padded(1)
            assert [text for text, box in texts if frame.count_contains(box.corners()) != 4] == []
            assert [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)] == []
            words = {"".join(text.split()) for text, _ in texts}
            assert words >= {"".join(text.split()) for text in [*ODD_NAMES, "Data: SYNTHETIC voices"]}
            assert ("raw" in words) == (kind in ("det", "scores"))


def test_twelve_systems_differ_in_grey():
    for one, other in combinations(choose_strokes("abcdefghijkl").values(), 2):
        lightness = [np.dot(to_rgb(each["color"]), [0.3, 0.59, 0.11]) for each in (one, other)]
        assert one["linestyle"] != other["linestyle"] or abs(lightness[0] - lightness[1]) > 0.25


def test_the_tippett_plot_gives_the_shares_beyond_each_ratio_in_base_ten():
    _, targets, nontargets = axes_of("tippett", gaussian(2)).lines
    assert np.interp(1, *targets.get_data()) == pytest.approx(100 * ndtr((np.log(10) - 2) / 2), abs=0.1)
    assert np.interp(1, *nontargets.get_data()) == pytest.approx(100 * ndtr((-2 - np.log(10)) / 2), abs=0.1)


def test_several_runs_are_one_line_in_a_band_that_spans_them():
    axes = axes_of("det", gaussian(2, 2.5, 3))
    (band,) = axes.patches
    inside = band.get_path().contains_points([(each, each) for each in (-0.98, -1.02, -1.48, -1.52)])
    assert inside.tolist() == [False, True, True, False]
    _, mean, *marks = axes.lines
    false_alarm, miss = ndtr(mean.get_data())
    assert np.interp(0, miss - false_alarm, miss) == pytest.approx(ndtr([-1, -1.25, -1.5]).mean(), abs=1e-3)
    assert len(marks) == 4


scores = st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=4).map(np.array)


@settings(max_examples=2)
@given(scores, scores)
@example(np.array([1e30]), np.array([-1e30, 0]))
@example(np.array([1e-320]), np.array([0.0]))
@example(np.array([1e9]), np.array([1e9]))
def test_any_scores_can_be_drawn(targets, nontargets):
    systems = {"a": Curves([(targets, nontargets)], calibrated=True)}
    assert not re.search(r"\b(nan|inf)\b", repr(inline_plots(systems, choose_strokes(systems))))


def test_files_are_a_column_wide_with_their_fonts_inside(script, sre10_work, tmp_path):
    key, scores = sre10_work / "lists/trials/tel-tel", sre10_work / "scores/wccn-gi/tel-tel"
    script("utils/compare.py", f"a={scores}", "--trials", key, "--llr", "a", "--replicates", 0, "--figures", tmp_path)
    assert len(list(tmp_path.glob("tel-tel-*"))) == 12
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
    assert {each.stem for each in tmp_path.glob("[!.]*.*")} == {"tel-tel-det", "tel-tel-scores", "notes"}
    assert len(list(tmp_path.glob("outdated/*/tel-tel-*"))) == 12
    drawn = (tmp_path / "tel-tel-scores.svg").read_text()
    assert "raw score" in drawn and "likelihood" not in drawn and "SYNTHETIC" in drawn


def test_refusals_leave_the_folder_as_it_was(tmp_path):
    mine, runs = tmp_path / "all-det.pdf", gaussian(2)
    mine.write_text("mine")
    for folder, condition, fault in (
        (mine, ("all", "", {"a": runs}), "is a file"),
        (tmp_path, ("other", "", {}), "nothing to draw"),
        (tmp_path, ("other", "", {"a\U0010ffff": runs}), "no installed font has"),
    ):
        with pytest.raises(SrekitError, match=fault):
            write_figures(folder, [condition])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_an_edited_page_is_kept_and_an_untouched_one_replaced(script, sre10_work, tmp_path):
    page = tmp_path / "report.html"
    for replicates in (0, 50):
        script("utils/compare.py", sre10_work, "--replicates", replicates, "--html", page)
    assert not (tmp_path / "outdated").exists()
    page.write_text(edited := page.read_text() + "<p>My conclusion</p>")
    script("utils/compare.py", sre10_work, "--replicates", 0, "--html", page)
    assert [each.read_text() for each in tmp_path.glob("outdated/*/report.html")] == [edited]


def test_file_names_are_safe_and_distinct():
    names = ["tel-tel", "TEL tel", "tel = tel", "../$(x).txt", "..", "-rf", "Тел", "长" * 99]
    assert file_stems(names) == ["tel-tel", "TEL-tel-2", "tel-tel-3", "x-txt", "trials", "rf", "Тел", "长" * 33]


def test_score_files_do_not_wait_for_the_parts_of_a_recipe():
    code = "import sys, score, compare; sys.exit(any(name.startswith('srekit.frontend') for name in sys.modules))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "utils", check=True)


def test_nothing_that_only_reads_scores_waits_for_the_kernels():
    code = "import sys, score, compare, calibrate, srekit.report.runs; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "utils", check=True)


def test_tables_do_not_wait_for_the_drawing_libraries():
    code = "import sys, srekit.report.run_results; sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "steps", check=True)
