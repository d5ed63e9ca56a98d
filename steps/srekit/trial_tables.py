"""What the steps that score take: trial lists, and the tables of their models and tests."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from srekit.arrays import Ints
from srekit.chain import Batch, Chain
from srekit.data.folder import find_conditions
from srekit.errors import SrekitError, some
from srekit.inputs import FILE, PARAMETERS, TABLE, open_table, read_silent
from srekit.io.ark import Table
from srekit.io.text import read_lines
from srekit.io.trials import read_trials
from srekit.run.checksums import read_once
from srekit.step import Input

MODELS = Input("models", TABLE, "from 07_enrol.py")
VECTORS = Input("vectors", TABLE, "of the tests, as for 07_backend.py")
BACKEND = Input("backend", PARAMETERS, "from 07_backend.py")
COHORT = Input("--cohort", PARAMETERS, "from 07_cohort.py; of two, the later counts", action="append", default=[])
GENDERS = Input("--genders", FILE, "the tests' utt2gender, for the Gmix oracle", metavar="FILE")


def _side(
    folders: list[Path], table: Table, names: Mapping[str, list[str]], genders: Path | None, labelled: bool
) -> tuple[Batch, dict[str, Ints]]:
    """Return the models or tests that some lists name, and each list's rows. Those without speech have -1."""
    named = {name for own in names.values() for name in own}
    if unknown := sorted(named - {*table, *read_silent(folders[0])}):
        raise SrekitError(
            f"{folders[0]}: lacks {len(unknown):,} id(s) of the trials: {some(unknown)}; give the table that has them"
        )
    rows = {name: row for row, name in enumerate(sorted(named & table.keys()))}
    lines = (line.split() for _, line in read_lines(genders)) if genders and genders.is_file() else ()
    labels = {words[0]: words[-1].lower()[0] for words in lines}
    if labelled and (unlabelled := [name for name in rows if labels.get(name) not in ("m", "f")]):
        raise SrekitError(
            f"the Gmix oracle needs the gender of {some(unlabelled)}; give models spk2gender, and tests --genders"
        )
    batch = Batch(table, list(rows), list(map(labels.get, rows)))
    return batch, {
        condition: np.array([rows.get(name, -1) for name in own], np.int32) for condition, own in names.items()
    }


class TrialTables:
    """The lists are known by their names in a folder of them. A lone list has the empty name."""

    def __init__(self, trials: Path, models: Path, vectors: list[Path], genders: Path | None, chain: Chain) -> None:
        self.chain = chain
        files = find_conditions(trials) if trials.is_dir() else {"": trials}
        self.trials = {name: read_once(read_trials, path) for name, path in files.items()}
        labelled = chain.policy.reads_labels
        self.models, rows = _side(
            [models],
            open_table(models, name="models"),
            {name: own.models for name, own in self.trials.items()},
            models / "spk2gender",
            labelled,
        )
        self.model_index = {name: rows[name][own.model_index] for name, own in self.trials.items()}
        self.tests, rows = _side(
            vectors, open_table(*vectors), {name: own.tests for name, own in self.trials.items()}, genders, labelled
        )
        self.test_index = {name: rows[name][own.test_index] for name, own in self.trials.items()}
