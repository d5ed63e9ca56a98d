"""Which columns of a key or a score file hold what: by an option, by their headings, or by a named layout."""

import re
from collections.abc import Mapping
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.columns import IDS
from srekit.io.ctm import SIDES
from srekit.io.table import NUMBER, Cells, Kind, Table, is_number

KEY_HEADINGS = {
    "model": "model modelid enroll enrol enrollid enrolid enrollment enrolment enrollmentid enrolmentid enrollutt "
    "/ utt1 file1 path1 wav1 audio1 id1",
    "test": "test testid testutt testsegment segment segmentid / probe probeid seg utt2 file2 path2 wav2 audio2 id2",
    "side": "side / channel",
    "label": "label targettype istarget truth groundtruth / target key answer",
}
SCORE_HEADINGS = KEY_HEADINGS | {
    "score": "score scores llr / similarity cosine distance",
    "speaker": "",  # of the test, in place of a label: the trial is a target if that is its model
    "condition": "condition",
}

# The cells of a row, each with a tab after it. `1` and `true` could also be a flag or the system's own decision.
WORDS = "target|tgt|non-?target|imp|impost[oe]r"
ANY_LABEL = f"{WORDS}|true|false|0|1"
LABEL = rf"({ANY_LABEL})\t"
SCORE = rf"{NUMBER}\t"
ID = r"(?![-+]?\d*[.,]\d+(e[-+]?\d+)?\t)[^\t]+\t"
NO_LABELS = rf"((?!{LABEL})[^\t]*\t)*"
NO_VALUES = rf"((?!{LABEL}|{SCORE})[^\t]*\t)*"

# For each layout without a header, its columns and the rows that it fits.
Layouts = Mapping[str, tuple[str, str]]
KEY_LAYOUTS = {
    "kaldi": ("model,test,label", rf"{ID}{ID}(\t*|{LABEL}{NO_LABELS})"),
    "voxceleb": ("label,model,test", rf"{LABEL}{ID}{ID}{NO_LABELS}"),
    "nist": ("model,test,side,label", rf"{ID}{ID}[ab]\t{LABEL}{NO_LABELS}"),
}
SCORE_LAYOUTS = {
    "kaldi": ("model,test,score", rf"{ID}{ID}{SCORE}{NO_VALUES}"),
    "score-first": ("score,model,test", rf"(?!\d+\t{ID}{SCORE}){SCORE}{ID}{ID}(({WORDS})\t)?\t*"),
    "voxceleb": ("label,model,test,score", rf"{LABEL}{ID}{ID}{SCORE}\t*"),
    "nist": ("model,test,side,score", rf"{ID}{ID}[ab]\t{SCORE}(({WORDS})\t)?\t*"),
    "speechbrain": ("model,test,label,score", rf"{ID}{ID}{LABEL}{SCORE}{NO_VALUES}"),
    "wespeaker": ("model,test,score,label", rf"{ID}{ID}{SCORE}({WORDS})\t(({SCORE}){{4}})?{NO_VALUES}"),
    "bob": ("model,speaker,test,score", rf"{ID}{ID}(?!{LABEL}|[ab]\t){ID}{SCORE}\t*"),
}


_is_label = re.compile(ANY_LABEL, re.IGNORECASE).fullmatch


def _fits(pattern: str, cells: Cells) -> bool:
    return bool(re.fullmatch(pattern, "\t".join(cells) + "\t", re.IGNORECASE))


KEY = Kind(
    KEY_HEADINGS, lambda cells: len(cells) > 2 and any(map(_is_label, cells)), r"\S*[^\s,;|] \S+( (non)?target)?"
)
SCORES = Kind(
    SCORE_HEADINGS, lambda cells: len(cells) > 2 and any(map(is_number, cells)), r"\S*[^\s,;|] \S+ -?\d+\.\d{6}"
)


def _place_by_layout(table: Table, layouts: Layouts) -> None:
    """Take the one layout that fits most rows. The faulty rows are then reported with their lines."""
    rows = [] if table.native else table.sample  # our own files are read by the hundred
    counts = {name: sum(_fits(pattern, cells) for cells in rows) for name, (_, pattern) in layouts.items()}
    if all(cells[0] != cells[1] for cells in table.sample):  # bob's would have no target
        counts.pop("bob", None)
    best = [name for name, count in counts.items() if count == max(counts.values()) and 2 * count > len(table.sample)]
    if table.native or (table.width == 3 and not best):
        best = ["kaldi"]
    if len(best) == 1:
        for column, field in enumerate(layouts[best[0]][0].split(",")):
            if table.lacks(field) and column in table.free():
                table.places[field] = column
    elif not table.chosen:
        headers = " or ".join(f"`{layouts[name][0]}` ({name})" for name in best or counts)
        cure = f"add a header, or give its fields or its name with {table.option}" if table.option else "add a header"
        fault = f"cannot tell what {', '.join(map(table.describe, table.free()))} hold"
        raise SrekitError(f"{table.path}:{table.start}: {fault}; {cure}, such as {headers}")


def _open(path: Path, kind: Kind, layouts: Layouts, columns: str | None, option: str) -> Table:
    table = Table(path, kind, columns and layouts.get(columns, [columns])[0], option)
    if not table.header:
        table.width = max(table.width, 3)  # labels may begin further down
        table.sample = [[*cells, "", ""] for cells in table.sample]
        _place_by_layout(table, layouts)
        # What follows completes a layout, or an option, that names only some of the columns.
        if table.lacks("label") and (words := table.holding(re.compile(WORDS, re.IGNORECASE).fullmatch)):
            table.place("label", words)
        for field in filter(table.lacks, IDS):
            table.place(field, table.free()[:1])
    elif "side" in table.places.keys() - table.chosen.keys() and not all(
        cell.lower() in {*SIDES, "0"} for cell in table.cells(table.places["side"])
    ):
        del table.places["side"]  # a column headed `channel` may as well say `tel` or `mic`
    for field in (*IDS, "score"):
        if field in kind.headings and field not in table.places:
            raise table.unclear(field, table.holding(is_number if field == "score" else bool))
    return table


def open_key(path: Path, columns: str | None = None, option: str = "") -> Table:
    table = _open(path, KEY, KEY_LAYOUTS, columns, option)
    if table.lacks("label") and table.holding(_is_label):
        raise table.unclear("label", table.holding(_is_label))
    return table


def open_scores(path: Path, columns: str | None = None, option: str = "") -> Table:
    return _open(path, SCORES, SCORE_LAYOUTS, columns, option)
