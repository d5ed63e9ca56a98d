#!/usr/bin/env python3
"""Train transforms and a back end: WCCN and PLDA on vectors (McLaren, §2.2 to §4), or JFA on statistics (Kenny, §3).

The keys under `backend` choose them. Those left at `auto` follow the data, or are chosen by cross-validation.
"""

import use_venv

from pathlib import Path

from srekit.chain import Chain, train_chain
from srekit.config import Config
from srekit.data.evaluation import recurring_speakers
from srekit.errors import SrekitError
from srekit.inputs import LABELS, PARAMETERS, TABLE, open_table, training_data
from srekit.io.models import ParameterSet, save_models
from srekit.parts.extractors import STATISTICS, VECTORS
from srekit.run.build import Build
from srekit.settings import AUTO, DataSize
from srekit.step import MORE, UTTERANCES, Input, Step
from srekit.system import JFA
from srekit.tuning import choose_settings


def train_backend(
    build: Build,
    config: Config,
    data: Path,
    vectors: Path,
    utterances: Path | None,
    more: list[Path],
    like: Path | None,
    retrain: Path | None,
) -> None:
    training = training_data(build.target.name, data, open_table(vectors, *more), utterances)
    given = STATISTICS if training.table[training.keys[0]].ndim == 2 else VECTORS
    system = config.system()
    chosen: dict[str, object] = (
        {"scoring": JFA} if given == STATISTICS and "scoring" not in system.model_fields_set else {}
    )
    if (system := system.but(**chosen)).backend.takes != given:
        raise SrekitError(
            f"{vectors}: holds {given}, and scoring: {system.scoring} takes {system.backend.takes}; set backend.scoring"
        )
    size = DataSize(
        speakers=len(set(training.speakers)), recurring_speakers=len(recurring_speakers(training.utterances))
    )
    chosen |= {
        key: value
        for key, value in system.backend.Training.automatic(system, size).items()
        if getattr(system, key) == AUTO
    }
    if (system := system.but(**chosen)).open_choices:
        chosen |= choose_settings(system, training, build)
    system = system.but(**chosen)
    build.facts["chosen"] = {f"backend.{key}": value for key, value in chosen.items()}

    if retrain:
        backend = Chain(system, ParameterSet.of_folders(retrain)).backend
        trained = {system.scoring: backend.retrain(system, training, build)}
    else:
        start = Chain(system, ParameterSet.of_folders(like)) if like and system.refit else None
        trained = train_chain(system, training, build, start)
    save_models(build.folder, trained)


STEP = Step(
    __doc__,
    train_backend,
    Input("data", LABELS, "a folder with utt2spk, and any other labels that the settings call for"),
    Input("vectors", TABLE, "any scp of vectors or its folder; for JFA, the output of 04_statistics.py"),
    UTTERANCES,
    MORE,
    Input(
        "--like",
        PARAMETERS,
        "take this one's settings, and with backend.refit start from it",
        unrelated=True,
        metavar="BACKEND",
    ),
    Input("--retrain", PARAMETERS, "keep this JFA's speakers, and train u and Σ for microphones", metavar="BACKEND"),
    output="backend",
    keep=True,
    passes_on=["backend"],
)

if __name__ == "__main__":
    STEP.main()
