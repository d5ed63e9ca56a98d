"""Reading a work folder: its settings, its finished scores, and its models."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from srekit.config import Config
from srekit.config_files import file_layer, load_config
from srekit.errors import SrekitError
from srekit.run.output import Output

CONFIG = "config.yaml"
CONFIG_STAMP = ".config.stamp.json"
RESULTS_STAMP = ".results.stamp.json"
FIGURE = "figure1.png"
FIGURE_STAMP = ".figure.stamp.json"
AUDIO_CHECKSUMS = "utt2checksum"  # in the copy of enroll/ and test/


class ScoreFacts(BaseModel):
    """What the stamp of scores/SYSTEM says of each condition."""

    no_speech: dict[str, int] = {}  # trials that were not really scored, in each condition that has scores
    uncalibrated: dict[str, str] = {}  # why
    not_run: dict[str, str] = {}  # why
    gender_eer: float | None = None


@dataclass(frozen=True)
class Work:
    """A run moves outdated results aside before it changes anything that they rest on, so those here are current."""

    root: Path
    config: Config
    corpus: Path  # the lists folder that it ran on
    scores: dict[str, Output]  # by system, in the table's order
    unfamiliar: dict[str, dict[str, int]]  # by system and condition: the trials with a side that is out of domain


def read_work(root: Path) -> Work:
    settings = Output.find(root, CONFIG_STAMP)
    if not (settings and settings.maker and (root / CONFIG).is_file()):
        raise SrekitError(f"{root}: is not a whole work folder; give the --work of a run.sh, or run that again")
    config = load_config([file_layer(root / CONFIG)])
    found = {name: Output.find(root / "scores" / name) for name in config.systems}
    checks = {name: Output.find(root / "familiarity" / name) for name in config.systems}
    scores = {name: output for name, output in found.items() if output and output.maker}
    unfamiliar = {name: check.facts for name, check in checks.items() if check}
    return Work(root, config, root / (settings.facts["corpus"] or "corpus"), scores, unfamiliar)
