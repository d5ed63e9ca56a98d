"""Running make_lists.py in this process, and reading back what it wrote."""

import io
import sys
from contextlib import redirect_stdout
from unittest.mock import patch

import make_lists
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists


def make(*arguments):
    """What it prints."""
    with patch.object(sys, "argv", ["make_lists.py", *map(str, arguments)]), redirect_stdout(io.StringIO()) as said:
        make_lists.main()
    return said.getvalue()


def utterances_of(lists):
    return [each for data in read_lists(lists).parts.values() for each in data.values()]


def trials_of(lists, condition="all"):
    """(the model's utterances, the test, the label)."""
    parts = read_lists(lists).parts
    models = by_speaker(parts["enroll"].values())
    rows = [line.split() for line in (lists / "trials" / condition).read_text().splitlines()]
    return [(models[model], parts["test"][test], label) for model, test, label in rows]
