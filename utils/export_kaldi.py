#!/usr/bin/env python3
"""Write a work folder's UBMs, and one system's WCCN and PLDA, in Kaldi's formats.

OUTPUT gets a folder for each UBM: pooled, m or f. The output of 03_ubm.py or 07_backend.py may stand in place of the
work folder, and OUTPUT then gets its files alone. docs/kaldi.md has the Kaldi commands that use them.
"""

import use_venv

import argparse
from pathlib import Path

from srekit.data.splits import TELEPHONE
from srekit.errors import SrekitError, run_main
from srekit.io.kaldi_models import write_gmm, write_plda, write_wccn
from srekit.io.models import ParameterSet
from srekit.io.text import new_folder
from srekit.maths.gmm import Gmm
from srekit.maths.plda import Plda
from srekit.maths.wccn import Wccn
from srekit.stored import open_work, trained_models, work_model
from srekit.system import System

PLDAS = ("plda", "plda.m", "plda.f")


def export_ubm(parameters: ParameterSet, folder: Path) -> None:
    if "ubm" in parameters:
        write_gmm(folder / "final.dubm", parameters.load("ubm", Gmm))


def export_backend(parameters: ParameterSet, folder: Path) -> None:
    """Kaldi's programs can follow WCCN, length normalisation and Gaussian PLDA."""
    pldas = [name for name in PLDAS if name in parameters]
    if pldas and "wccn" in parameters and (wccn := parameters.load("wccn", Wccn)).length_normalise:
        write_wccn(folder / "mean.vec", folder / "transform.mat", wccn)
        for name in pldas:
            write_plda(folder / name, parameters.load(name, Plda))
    if len(pldas) > 1:
        print("there is a PLDA for each gender; Kaldi scores with either, but cannot mix the two (eq. 5)")


def is_plain_plda(system: System) -> bool:
    return system.scoring == "plda" and "wccn" in system.transforms and system.length_normalise and not system.cohorts


def export_work(root: Path, system: str | None, output: Path) -> None:
    """The UBM of a system's own front end stands a level deeper."""
    work = open_work(root)
    models = {name: work_model(work, name) for name in trained_models(work)}
    plain = [name for name, model in models.items() if name in model.members and is_plain_plda(model.members[name])]
    if system not in (None, *plain):
        hint = f"choose from {', '.join(plain)}" if plain else "run a system with plain PLDA scoring to its end"
        raise SrekitError(f"{root}: has no system {system!r} whose scores Kaldi's programs can give; {hint}")
    for name, model in models.items():
        for key, parameters in model.parameters.items():
            folder = output / model.members[key.member].front_end.name / key.gender
            if not (folder / "final.dubm").exists():
                export_ubm(parameters, folder)
            if name == system and key.channel == TELEPHONE:
                export_backend(parameters, output / key.gender)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a recipe's work folder")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--system", help="also export this system's back end, such as gsn-wccn-gi")
    args = parser.parse_args()
    with new_folder(args.output) as staged:
        if parameters := ParameterSet.of_folders(args.work):
            export_ubm(parameters, staged)
            export_backend(parameters, staged)
        if not any(staged.iterdir()):
            export_work(args.work, args.system, staged)
        if not any(staged.iterdir()):  # a run on embeddings has a back end, but no UBM
            raise SrekitError(f"{args.work}: has no up-to-date UBM; run the recipe to its end, or give --system")
    print(*sorted(filter(Path.is_file, args.output.rglob("*"))), sep="\n")


if __name__ == "__main__":
    run_main(main)
