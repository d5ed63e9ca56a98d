"""The notes under a table."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from srekit.report.results import NOT_RUN, Row

UNFAMILIAR_NOTE = "they are counted, and familiarity/SYSTEM/unfamiliar/ has the reasons"
UNCORRECTED = "not corrected for the number of tests"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _remarks(row: Row) -> list[str]:
    said = []
    if silent := row.figures.get("no_speech"):
        said.append(f"{silent:,} trial(s) have a side without speech; they score 0 and are counted")
    if unfamiliar := row.figures.get("unfamiliar"):
        said.append(f"{unfamiliar:,} trial(s) have a side unlike the calibration audio; {UNFAMILIAR_NOTE}")
    if "gender_eer" in row.figures:
        said.append(f"the gender classifier's EER is {row.figures['gender_eer']:.2f}%")
    return said


def _scope(concerned: Sequence[Row], rows: Sequence[Row]) -> list[str]:
    """The systems and then the conditions, each left out if it is all of them."""
    names = (
        [_distinct(getattr(row, key) for row in each) for each in (concerned, rows)] for key in ("system", "condition")
    )
    return [", ".join(some) for some, every in names if some != every]


def _scoped(rows: Sequence[Row], notes_of: Callable[[Row], Iterable[str]]) -> list[str]:
    """Each note once, led by the systems and conditions that it concerns."""
    shown = {row.system for row in rows if row.has_run}
    rows, concerned = [row for row in rows if row.system in shown], dict[str, list[Row]]()
    for row in rows:
        for note in filter(None, notes_of(row)):
            concerned.setdefault(note, []).append(row)
    return [": ".join([*_scope(own, rows), note]) for note, own in concerned.items()]


def row_notes(rows: Sequence[Row]) -> list[str]:
    """What the cells hold, and why some are empty. All that did not run shares the last note."""
    notes = _scoped(rows, lambda row: [f"mean ± standard deviation of {row.runs} runs"] if row.deviations else [])
    notes += _scoped(rows, lambda row: [row.note] if row.has_run else [])
    reasons: dict[str, list[Row]] = {}
    for row in (row for row in rows if not row.has_run):
        reasons.setdefault(row.note.removeprefix(f"{NOT_RUN}: "), []).append(row)
    absent = [f"{' on '.join(_scope(concerned, rows)) or 'all'} ({why})" for why, concerned in reasons.items()]
    return [*notes, f"{NOT_RUN}: {'; '.join(absent)}"] if absent else notes


def run_details(rows: Sequence[Row], system_notes: Mapping[str, Sequence[str]]) -> list[str]:
    """What the runs had to say."""
    return [*_scoped(rows, lambda row: system_notes.get(row.system, [])), *_scoped(rows, _remarks)]


def single_run_notes(rows: Iterable[Row]) -> list[str]:
    """For paired tests, if some systems have several runs and others one."""
    rows = [row for row in rows if row.has_run]
    single = _distinct(row.system for row in rows if row.runs == 1)
    if single and any(row.runs > 1 for row in rows):
        return [f"{', '.join(single)}: one run only, so the tests leave out what another seed would change"]
    return []
