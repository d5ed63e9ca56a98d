"""Scoring recordings with a trained system, exactly as its recipe would.

verifier = Verifier("model.npz")  # or a work folder
score = verifier.score("a.wav", "b.wav")
"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.extractors.base import Recording
from srekit.io.audio import SideNeeded, read_audio
from srekit.io.pipes import is_pipe
from srekit.model import Model
from srekit.scoring.calibration import Score

File = str | os.PathLike[str]


def open_model(path: Path, system: str | None = None) -> Model:
    """From a work folder, or from an exported file, which holds one system."""
    if path.is_dir():
        from srekit.pipeline.trained import assemble_model  # a file needs none of the pipeline, and opens sooner

        return assemble_model(path, system)
    model = Model.load(path)
    if system not in (None, model.system.name):
        raise SrekitError(f"{path}: holds {model.system.name}, not {system}; export that from its work folder")
    return model


def _recording(file: File, side: int | None) -> Recording:
    if not Path(file).is_file():
        raise SrekitError(f"{file}: no such file")
    source = f"cat {shlex.quote(str(file))} |" if is_pipe(str(file)) else str(file)  # a name is never a command

    def read(rate: int) -> Floats:
        try:
            return read_audio(source, rate, side)
        except SideNeeded as error:
            raise SideNeeded(f"{str(error).rpartition('; ')[0]}; choose one with --side A or B") from None

    return Recording(source, read)


class Verifier:
    def __init__(self, model: File, system: str | None = None, condition: str | None = None) -> None:
        """`model` is a work folder or an exported file, and is read once, here.

        By default, the `system` is the first in the table, and the `condition` the first that it is calibrated for.
        """
        self.model = open_model(Path(model), system).for_condition(condition)
        self.system, self.condition = self.model.system, self.model.condition

    @property
    def is_calibrated(self) -> bool:
        return not self.model.calibration.lacking

    def score(
        self, enrolment: File | Sequence[File], test: File, gender: str | None = None, side: int | None = None
    ) -> Score:
        """How alike the speaker of `enrolment`, one file or several, is to that of `test`.

        If the system `is_calibrated`, this is the natural log of a likelihood ratio. If not, it is a raw score.
        `gender` is m or f. `side` is 0 for side A of two-channel audio and 1 for side B.
        """
        files = [enrolment] if isinstance(enrolment, str | os.PathLike) else enrolment
        if not files:
            raise SrekitError("the enrolment is empty; give at least one recording")
        enrolled, tested = [_recording(each, side) for each in files], _recording(test, side)
        return self.model.score(self.model.enrol(enrolled, gender), tested)
