#!/usr/bin/env python3
"""Write a work folder's UBMs, and one system's WCCN and PLDA, in Kaldi's formats.

OUTPUT gets a folder for each UBM: pooled, m or f. docs/kaldi.md has the Kaldi commands that use the files.
"""

import use_venv

import argparse
import sys
from pathlib import Path

from srekit.backends.transforms import WccnSettings
from srekit.errors import SrekitError, run_main
from srekit.io.kaldi_models import write_gmm, write_plda, write_wccn
from srekit.io.models import load_model
from srekit.io.text import new_folder
from srekit.maths.gmm import Gmm
from srekit.maths.plda import Plda
from srekit.maths.wccn import Wccn
from srekit.pipeline.trained import backend_stores, open_work
from srekit.pipeline.work import Work
from srekit.runner.outputs import StageOutput


def export_ubms(work: Work, output: Path) -> None:
    """Those of a system's own front end stand a level deeper."""
    home = work.path("ubm")
    for ubm in filter(None, map(StageOutput.find, sorted([*home.glob("[!.]*"), *home.glob("[!.]*/[!.]*")]))):
        if not work.is_current(ubm):
            print(f"left out: {ubm.path}: is older than the settings or the earlier stages", file=sys.stderr)
        elif ubm.not_run:
            print(f"left out: {ubm.path}: was not trained: {ubm.not_run}", file=sys.stderr)
        else:
            write_gmm(
                output / ubm.path.relative_to(home) / "final.dubm", load_model(ubm.checked().path / "ubm.npz", Gmm)
            )


def export_backend(work: Work, name: str, output: Path) -> None:
    chains = (each for each in work.systems.values() if not each.is_fusion and not each.normalisation.cohorts)
    pldas = (each for each in chains if each.backend.Parameters is Plda and "wccn" in each.transforms)
    plain = {each.name: each for each in pldas if WccnSettings.pick(each.values).length_normalise}
    if name not in plain:
        cure = f"choose from {', '.join(plain)}" if plain else "add a system with plain PLDA scoring"
        raise SrekitError(f"{work.root}: has no system {name!r} whose scores Kaldi's programs can give; {cure}")
    for subset, store in backend_stores(work, plain[name]).items():
        folder = output / str(subset)
        write_wccn(folder / "mean.vec", folder / "transform.mat", store.load("wccn", Wccn))
        for file in map(plain[name].backend_name, plain[name].policy.backend_genders):
            write_plda(folder / file, store.load(file, Plda))
    if len(plain[name].policy.backend_genders) > 1:
        print(f"{name} has a PLDA for each gender; Kaldi scores with either, but cannot mix the two (eq. 5)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a recipe's work folder")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--system", help="also export this system's back end, such as gsn-wccn-gi")
    args = parser.parse_args()
    work = open_work(args.work)
    with new_folder(args.output) as staged:
        export_ubms(work, staged)
        if args.system is not None:
            export_backend(work, args.system, staged)
        if not any(staged.iterdir()):  # a run on embeddings has a back end, but no UBM
            raise SrekitError(f"{args.work}: has no up-to-date UBM; run the recipe up to stage 3, or give --system")
    print(*sorted(filter(Path.is_file, args.output.rglob("*"))), sep="\n")


if __name__ == "__main__":
    run_main(main)
