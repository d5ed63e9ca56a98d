"""Writing the prepared lists, with an account of what was dropped. They appear only once they are valid."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from corpora.corpus import Dropped
from corpora.papers import Prepared
from corpora.time_stamps import ctm_lines
from srekit.data.datadir import by_speaker
from srekit.data.folder import write_lists
from srekit.data.validate import read_valid_lists
from srekit.errors import SrekitError, some
from srekit.io.text import new_folder, write_lines
from srekit.io.trials import TARGET, make_trials


def _accounts(prepared: Prepared) -> dict[str, Dropped]:
    evaluation = prepared.evaluation
    return {name: each.dropped for name, each in prepared.corpora.items()} | {"evaluation": evaluation.dropped}


def report(prepared: Prepared) -> Iterator[str]:
    yield prepared.lists.description
    for name, reason in prepared.missing.items():
        yield f"{name}: LEFT OUT, as {reason}"
    for name, dropped in _accounts(prepared).items():
        if corpus := prepared.corpora.get(name):
            yield f"{name}: {len(corpus.sides):,} sides of {len(by_speaker(corpus.sides.values())):,} speakers"
        else:
            enroll, test = prepared.evaluation.enroll, prepared.evaluation.test
            yield f"{name}: {len(by_speaker(enroll.values())):,} models, {len(test):,} tests"
        yield from (f"  dropped {len(names):,}, {reason}: {some(names)}" for reason, names in dropped.items())
    for role, keys in prepared.lists.roles.items():
        yield f"roles/{role}: {len(keys):,} sides"
    for name, rows in prepared.trials.items():
        yield f"{name}: {len(rows):,} trials, {sum(row[2] == TARGET for row in rows):,} of them targets"


def _write(folder: Path, prepared: Prepared) -> None:
    write_lists(folder, prepared.lists, {name: make_trials(rows) for name, rows in prepared.trials.items()})
    for part, data in prepared.lists.parts.items():
        lines = chain.from_iterable(ctm_lines(discs, data.values()) for discs in prepared.time_stamped)
        if first := next(lines, None):
            write_lines(folder / part / "ctm", chain([first], lines))
    write_lines(folder / "report.txt", report(prepared))
    dropped = (
        f"{corpus}\t{name}\t{reason}"
        for corpus, account in _accounts(prepared).items()
        for reason, names in account.items()
        for name in names
    )
    write_lines(folder / "dropped.tsv", chain(["corpus\tname\treason"], dropped))


def publish(folder: Path, prepared: Prepared) -> None:
    with new_folder(folder) as temporary:
        _write(temporary, prepared)
        try:
            read_valid_lists(temporary)
        except SrekitError as error:
            cure = "Nothing was written. To go without a recording, name it under `skip`."
            raise SrekitError(f"{error}\n{cure}".replace(f"{temporary}/", "")) from None
