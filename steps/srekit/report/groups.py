"""Parting trials into the rows of a table: by gender, by a column of the key, by a `utt2*` label, or by duration."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from srekit.arrays import Bools, Floats
from srekit.data.splits import GENDER_NAMES
from srekit.errors import SrekitError, some
from srekit.io.trials import NONTARGET, TARGET
from srekit.report.labels import DURATION, Labels, TrialList, label_name

Groups = dict[str, Bools]  # by name, (trials,) which trials are in each

MAX_GROUPS = 100


def _numbers(texts: Sequence[str], option: str) -> Floats:
    try:
        return np.asarray_chkfinite([float(text.replace(",", ".")) for text in texts])
    except ValueError:
        hint = "give edges only for a label that is a number, as in duration:5,10"
        raise SrekitError(f"--by {option}: not all of {some(texts)} are numbers; {hint}") from None


def _levels(text: str, trial_list: TrialList) -> Labels | None:
    """For LABEL or LABEL:EDGE,EDGE, return the names of the rows, and the row of each trial, or -1."""
    label, edges = text.rsplit(":", 1) if ":" in text and not Path(text).is_file() else (text, "")
    if not (found := next(filter(None, trial_list.find(label.strip())), None)):
        return None
    values, index = found
    name = label_name(Path(label.strip()).name)
    title = f"column {name}" if name.isdecimal() else name
    if label.startswith("enroll/"):
        title = f"enroll {title}"
    if edges or name == DURATION:
        numbers = _numbers(values, text)
        quartiles = (f"{value:.2g}" for value in np.quantile(numbers[index[index >= 0]], [0.25, 0.5, 0.75]))
        ends = np.unique(_numbers(edges.split(",") if edges else list(quartiles), text))
        values = [f"under {ends[0]:g}", *(f"{low:g} to {high:g}" for low, high in pairwise(ends)), f"from {ends[-1]:g}"]
        index = np.append(np.searchsorted(ends, numbers, "right"), -1)[index]
    elif label in ("gender", "enroll/gender") and set(values) <= set(GENDER_NAMES):
        return list(GENDER_NAMES.values()), np.array([*map(list(GENDER_NAMES).index, values), -1])[index]
    return [f"{title} {value}" for value in values], index


def _cross(text: str, trial_list: TrialList) -> Groups:
    """Labels that `+` joins give a row for each combination. There is none if the trials lack one of the labels."""
    groups = {"": np.ones(len(trial_list.trials), bool)}
    for factor in [text] if Path(text).is_file() else text.split("+"):
        if not (levels := _levels(factor, trial_list)):
            return {}
        names, index = levels
        if (count := len(groups) * len(names)) > MAX_GROUPS:
            hint = "choose a coarser label, or part numbers at a few edges, as in snr:10,20"
            raise SrekitError(f"--by {text}: would make {count:,} rows, over {MAX_GROUPS}; {hint}")
        groups = {
            f"{earlier}, {name}" if earlier else name: both
            for earlier, members in groups.items()
            for number, name in enumerate(names)
            if (both := members & (index == number)).any()
        }
    return groups


def split(by: Sequence[str], trial_lists: Sequence[TrialList]) -> list[Groups]:
    """Give each trial list its groups that have both classes of trial. Its notes name the trials that are in none.

    By default they go by the model's gender, if there are two.
    """
    if not by:
        return [groups if len(groups := _cross("enroll/gender", own)) == 2 else {} for own in trial_lists]
    parted: list[Groups] = [{} for _ in trial_lists]
    for text in (text for text in by if text != "none"):
        crossings = [_cross(text, trial_list) for trial_list in trial_lists]
        if not any(crossings):
            offered = ", ".join(dict.fromkeys(name for trial_list in trial_lists for name in trial_list.offered()))
            hint = f"{offered and f'choose from {offered}, or '}give the path of a file of `test label` lines"
            raise SrekitError(f"--by {text}: is no column of the key and no label of the lists; {hint}")
        for trial_list, found, groups in zip(trial_lists, crossings, parted, strict=True):
            labels = trial_list.trials.labels
            if unknown := len(labels) - sum(map(np.count_nonzero, found.values())):
                trial_list.notes.append(f"{unknown:,} trial(s) have no {text}, and are in none of its rows")
            groups |= {name: own for name, own in found.items() if TARGET in labels[own] and NONTARGET in labels[own]}
            if partial := "; ".join(name for name in found if name not in groups):
                trial_list.notes.append(f"no row for {partial}: metrics need both target and non-target trials")
    return parted
