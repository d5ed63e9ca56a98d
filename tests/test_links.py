"""Every relative link in the Markdown files resolves, and so does every page that the code names."""

import re

from helpers import ROOT

PAGES = [page for pattern in ("*.md", "docs/*.md", "egs/*/*.md") for page in sorted(ROOT.glob(pattern))]
SOURCES = ("steps/**/*.py", "local/**/*.py", "local/*.yaml", "utils/*.py", "utils/*.sh", "egs/*/*.sh", "egs/*/conf/*")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def test_links_and_anchors_resolve():
    found = [(page, *link) for page in PAGES for link in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page, file, anchor in found
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert found
    assert not broken


def test_pages_that_the_code_names_exist():
    sources = [source for pattern in SOURCES for source in ROOT.glob(pattern)]
    named = {page for each in sources for page in re.findall(r"docs/[\w-]+\.md", each.read_text(encoding="utf-8"))}
    assert named
    assert {page for page in named if not (ROOT / page).exists()} == set()
