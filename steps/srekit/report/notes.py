"""The notes under a table."""

from collections.abc import Iterable, Mapping, Sequence

from srekit.report.results import NOT_RUN, Row

UNFAMILIAR_NOTE = "they are counted, and familiarity/SYSTEM/unfamiliar/ has the reasons"
UNCORRECTED = "not corrected for the number of tests"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _remarks(row: Row) -> list[str]:
    said = [f"mean ± standard deviation of {row.runs} runs"] if row.deviations else []
    if silent := row.figures.get("no_speech"):
        said.append(f"{silent} trial(s) have a side without speech; they score 0 and are counted")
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


def collect_notes(rows: Sequence[Row], system_notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, led by the systems and conditions that it concerns. All that did not run shares the last."""
    notes: dict[str, list[Row]] = {}
    reasons: dict[str, list[Row]] = {}
    for row in rows:
        if not row.has_run:
            reasons.setdefault(row.note.removeprefix(f"{NOT_RUN}: "), []).append(row)
        for note in filter(None, [row.note * row.has_run, *_remarks(row), *system_notes.get(row.system, [])]):
            notes.setdefault(note, []).append(row)
    shown = {row.system for row in rows if row.has_run}
    lines = [
        ": ".join([*_scope(concerned, [row for row in rows if row.system in shown]), note])
        for note, concerned in notes.items()
    ]
    absent = [f"{' on '.join(_scope(concerned, rows)) or 'all'} ({why})" for why, concerned in reasons.items()]
    return [*lines, *[f"{NOT_RUN}: {'; '.join(absent)}"] * bool(absent)]


def single_run_notes(rows: Iterable[Row]) -> list[str]:
    """For paired tests, if some systems have several runs and others one."""
    rows = [row for row in rows if row.has_run]
    single = _distinct(row.system for row in rows if row.runs == 1)
    if single and any(row.runs > 1 for row in rows):
        return [f"{', '.join(single)}: one run only, so the tests leave out what another seed would change"]
    return []
