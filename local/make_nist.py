#!/usr/bin/env python3
"""Make a recipe's lists folder from your copies of the NIST and LDC corpora, each in the role that the paper gives it.

Copy local/corpora.yaml and fill in your paths. docs/corpora.md has the layouts, and says which are confirmed.
"""

import use_venv

import argparse
from pathlib import Path

from corpora.discs import Locations
from corpora.papers import ENTRIES, sre06_lists, sre10_lists
from srekit.errors import run_main
from srekit.io.text import check_new
from srekit.run.convention import say


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=["sre06", "sre10"], required=True, help="whose paper's data to lay out")
    meaning = "sre06: only the 8conv4w condition, with the SRE'05 models that it repeats; their speakers leave training"
    parser.add_argument("--whole-8conv4w", action="store_true", help=meaning)
    parser.add_argument("corpora", type=Path, help="a YAML file of corpus paths")
    parser.add_argument("lists", type=Path, help="a new folder")
    args = parser.parse_args()
    if args.whole_8conv4w and args.recipe != "sre06":
        parser.error("--whole-8conv4w goes with --recipe sre06")
    check_new(args.lists)
    locations = Locations(args.corpora, ENTRIES)
    say("reading the corpora")
    prepared = sre06_lists(locations, args.whole_8conv4w) if args.recipe == "sre06" else sre10_lists(locations)
    print(*prepared.report(), sep="\n", flush=True)
    say("writing the lists, and checking every recording")
    prepared.publish(args.lists)
    print(f"{args.lists}: ready for egs/{args.recipe}/run.sh --corpus; dropped.tsv there lists all that was dropped")


if __name__ == "__main__":
    run_main(main)
