"""The HTML report, as Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from helpers import read_results

ODD_NAME = "<img src=x onerror=\"document.title='run'\"><script>&amp;"
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)]
MEASURE = """
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const texts = selector => all(selector).map(each => each.textContent.trim());
  const drawn = selector => all(selector).filter(each => each.getBoundingClientRect().width > 0).length;
  const showing = () => ["det", "tippett", "calibration"].map(kind => drawn(`.${kind} [class^=axes] [class^=system]`));
  const curves = [showing()];
  page.querySelector("label input").click();
  curves.push(showing());
  const meet = (a, b) => Math.min(a.right, b.right) > Math.max(a.left, b.left)
    && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top) + 2;
  const clashes = all("svg").flatMap(svg => {
    const labels = [...svg.querySelectorAll("text")], boxes = labels.map(each => each.getBoundingClientRect());
    return labels.filter((_, n) => boxes.slice(n + 1).some(box => meet(box, boxes[n]))).map(each => each.textContent);
  });
  return {
    curves, title: page.title, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    headings: texts("h2"), legend: texts("label"), stages: texts("body > table th"), settings: texts("pre"),
    text: page.body.innerText, tables: all(".scroll table").filter(table => table.checkVisibility()).length,
    best: texts("body > .scroll .best"), across: texts("th[colspan]"),
    rows: [...all("section table")[0].rows].map(row => [...row.cells].map(cell => cell.textContent.trim())),
    clashes, histograms: texts(".scores text"), ids: all("[id]").map(each => each.id),
    images: all("img").map(each => each.naturalWidth),
    scripts: all("script").length, links: all("[src], [href]").map(each => (each.getAttribute("href") ?? each.src)[0]),
  };
}));
"""


@pytest.fixture
def browse(tmp_path):
    """What a page shows in a wide window, and in a phone's."""
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        pytest.skip("needs Chromium on PATH")

    def show(page):
        frames = (
            f'<iframe width="{width}" srcdoc="{html.escape(page.read_text())}"></iframe>' for width in (1280, 360)
        )
        harness = tmp_path / "harness.html"
        harness.write_text(f'<!DOCTYPE html><meta charset="utf-8"><script>{MEASURE}</script>{"".join(frames)}')
        command = [chromium, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", harness.as_uri()]
        dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        return json.loads(html.unescape(re.search("<body>(.*)</body>", dump, re.DOTALL)[1]))

    return show


def test_a_run_leaves_a_whole_report_that_fits_any_window(browse, sre10_work):
    results = read_results(sre10_work)
    for page in browse(sre10_work / "report.html"):
        assert page["overflow"] == 0
        assert page["across"] == page["headings"][:4] == ["int-int", "int-tel", "int-mic", "tel-tel"]
        assert [page["text"].count("sre10 results"), page["text"].count("SYNTHETIC"), page["tables"]] == [1, 1, 1]
        assert page["best"].count(f"{min(float(results[key]['eer']) for key in results if 'int-int' in key):.2f}")
        assert page["rows"][1][:2] == ["pooled", "wccn-gi"]
        assert float(page["rows"][1][2]) == pytest.approx(float(results["wccn-gi", "int-int"]["eer"]), abs=0.006)
        assert page["curves"] == [[120, 0, 0], [117, 0, 0]]  # a click hides a curve and its two marks
        assert page["histograms"].count("raw score") == 40
        assert page["clashes"] == []
        assert len(set(page["ids"])) == len(page["ids"])
        assert len(page["images"]) == 1 and page["images"][0] > 500
        assert set(page["links"]) == {"#", "d"}  # only anchors and data:
        assert {"01_features.py", "05_extractor.py", "08_scores.py", "all"} <= set(page["stages"])
        assert any("components: 32" in each for each in page["settings"])


def test_names_stay_text_in_a_browser(browse, script, sre10_work, tmp_path):
    key = shutil.copy(sre10_work / "lists/trials/tel-tel", tmp_path / ODD_NAME)
    (tmp_path / "scores").mkdir()
    scores = shutil.copy(sre10_work / "scores/wccn-gi/tel-tel", tmp_path / "scores" / ODD_NAME)
    script("utils/compare.py", scores, "--trials", key, "--llr", ODD_NAME, "--html", tmp_path / "page.html")
    for page in browse(tmp_path / "page.html"):
        assert page["headings"] == page["legend"] == [page["rows"][1][1]] == [ODD_NAME]
        assert (page["tables"], page["across"], page["text"].count("Comparison of systems")) == (1, [], 1)
        assert (page["title"], page["scripts"], page["images"], page["overflow"]) == ("Comparison of systems", 0, [], 0)
        assert page["curves"] == [[5, 2, 2], [0, 0, 0]]
        assert "".join(ODD_NAME.split()) in "".join("".join(page["histograms"]).split())
        assert page["clashes"] == []
        assert re.fullmatch(r"[\d.]+ \[[\d.]+, [\d.]+\]", page["rows"][1][2])
