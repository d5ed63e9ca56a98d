"""The work folder as a whole: claiming it, and setting aside scores that no longer match it."""

import re
import shutil
from pathlib import Path

from srekit.data.calibration import CALIBRATION_SETS
from srekit.data.folder import PARTS
from srekit.errors import SrekitError
from srekit.io.text import read_text
from srekit.runner.build import say
from srekit.runner.config import HEADER, Config
from srekit.runner.folders import check_path
from srekit.runner.products import Product

SUMMARIES = ("results.tsv", "RESULTS.md", "report.html", "figure1.png")


def check_ours(work: Path) -> None:
    config = work / "config.yaml"
    if not (config.is_file() and read_text(config).startswith(HEADER)):
        for name in (config.name, *SUMMARIES):
            if (work / name).exists():
                raise SrekitError(f"{work / name}: was not written by srekit and would be lost; choose another --work")


def check_work(work: Path, corpus: Path, recipe: str) -> None:
    """Refuse a work folder in which this run would write to its input, or over what is not its own."""
    work, corpus = work.resolve(), corpus.resolve()
    check_path(work)
    check_path(corpus)
    read = [(corpus / name).resolve() for name in (*PARTS, "trials", "roles", *CALIBRATION_SETS)]
    if work == corpus or corpus.is_relative_to(work / "lists") or any(map(work.is_relative_to, read)):
        raise SrekitError(f"{corpus}: inputs are never written to; choose another --work")
    if work.exists() and not work.is_dir():
        raise SrekitError(f"{work}: is not a folder; choose another --work")
    check_ours(work)
    saved = work / "config.yaml"
    if saved.exists() and (found := re.search(r"^recipe: (.+)", read_text(saved), re.M)) and found[1] != recipe:
        raise SrekitError(f"{work}: holds a run of {found[1]}, which would be lost; choose another --work")


def retire_outdated(work: Path, config: Config) -> None:
    """Move outdated scores, and the tables that show them, to WORK/outdated, so that none stand among fresh ones."""
    products = filter(None, map(Product.find, [*work.glob("scores/[!.]*"), *work.glob("decisions/[!.]*")]))
    if outdated := [product.path for product in products if not product.is_current(work, config)]:
        say(f"  moving outdated scores to {work / 'outdated'}: {', '.join(sorted({path.name for path in outdated}))}")
        for path in [work / name for name in SUMMARIES if (work / name).exists()] + outdated:
            target = work / "outdated" / path.relative_to(work)
            shutil.rmtree(target, ignore_errors=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)


def prepare_summaries(folder: Path, lists: Product, config: Config) -> None:
    """Before stage 11 writes to `folder`, which is usually the work folder of these lists."""
    if lists.path.resolve().parent == folder.resolve():
        check_ours(folder)
        retire_outdated(folder, config)
