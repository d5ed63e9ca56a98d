#!/usr/bin/env python3
"""Write a work folder's UBMs, and one system's WCCN and PLDA, in Kaldi's formats.

OUTPUT gets a folder for each UBM: pooled, m or f. docs/kaldi.md has the Kaldi commands that use the files.
"""

import use_venv

import argparse
import sys
import tempfile
from pathlib import Path

from srekit.backend import Backend
from srekit.errors import SrekitError, run_main
from srekit.io.kaldi_models import write_gmm, write_plda, write_wccn
from srekit.maths.gmm import Gmm
from srekit.runner.config import Config, load_work_config
from srekit.runner.products import STAMP, Product
from srekit.systems import get_system


def products_in(folder: Path) -> dict[str, Product]:
    return {stamp.parent.name: Product.open(stamp.parent) for stamp in sorted(folder.glob(f"[!.]*/{STAMP}"))}


def why_unusable(product: Product, work: Path, config: Config) -> str | None:
    if not product.is_current(work, config):
        return f"{product.path}: is older than the settings or the earlier stages; run the recipe again"
    return product.not_run and f"{product.path}: was not trained: {product.not_run}"


def export_ubms(work: Path, config: Config, output: Path) -> None:
    for population, ubm in products_in(work / "ubm").items():
        if reason := why_unusable(ubm, work, config):
            print(f"left out: {reason}", file=sys.stderr)
        else:
            write_gmm(output / population / "final.dubm", ubm.model("ubm", Gmm))


def export_backend(work: Path, config: Config, name: str, output: Path) -> None:
    trained = {each: product for each, product in products_in(work / "backend").items() if each in config["systems"]}
    if name not in trained:
        cure = f"choose from {', '.join(trained)}" if trained else "run an i-vector recipe up to stage 7 or further"
        raise SrekitError(f"{work}: has no WCCN and PLDA for {name!r}; {cure}")
    if reason := why_unusable(trained[name], work, config):
        raise SrekitError(reason)
    if (work / "outdated/scores" / name).exists() and not (work / "scores" / name).exists():
        raise SrekitError(f"{work}: {name} has not been run since its lists or settings changed; run it again")
    system = get_system(config, name)
    if system.settings["scoring"] != "plda" or system.settings["score_norm"] != "none":
        raise SrekitError(f"Kaldi's programs cannot give the scores of {name}; choose a system with plain PLDA scoring")
    for path in trained[name].path.glob("wccn.*.npz"):
        population = path.name.split(".")[1]
        backend, folder = Backend.load(trained[name], system, population), output / population
        write_wccn(folder / "mean.vec", folder / "transform.mat", backend.wccn)
        for whose, plda in backend.pldas.items():
            write_plda(folder / ("plda" if whose == population else f"plda.{whose}"), plda)
        if len(backend.pldas) > 1:
            print(f"{name} has a PLDA for each gender; Kaldi scores with either, but cannot mix the two (eq. 5)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a recipe's work folder")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--system", help="also export this system's back end, such as gsn-wccn-gi")
    args = parser.parse_args()
    if args.output.exists():
        raise SrekitError(f"{args.output}: exists; name a new folder")
    config = load_work_config(args.work)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=args.output.parent) as scratch:
        staged = Path(scratch) / "export"
        export_ubms(args.work, config, staged)
        if args.system is not None:
            export_backend(args.work, config, args.system, staged)
        if not staged.exists():  # a run on embeddings has a back end, but no UBM
            raise SrekitError(f"{args.work}: has no up-to-date UBM; run the recipe up to stage 3, or give --system")
        staged.rename(args.output)
    print(*sorted(args.output.glob("*/*")), sep="\n")


if __name__ == "__main__":
    run_main(main)
