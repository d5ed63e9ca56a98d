#!/usr/bin/env python3
"""Make a recipe's lists folder from your copies of the NIST and LDC corpora, each in the role that the paper gives it.

Copy local/corpora.yaml and fill in your paths. docs/nist.md has the layouts, none of which has met the real discs.
"""

import use_venv

import argparse
from pathlib import Path

from corpora.locations import read_locations
from corpora.output import publish, report
from corpora.papers import ENTRIES, PAPERS
from srekit.errors import run_main
from srekit.io.text import check_new
from srekit.runner.build import say


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=list(PAPERS), required=True, help="whose paper's data to lay out")
    parser.add_argument("corpora", type=Path, help="a YAML file of corpus paths")
    parser.add_argument("lists", type=Path, help="a new folder")
    args = parser.parse_args()
    check_new(args.lists)
    locations = read_locations(args.corpora, ENTRIES)
    say("reading the corpora")
    prepared = PAPERS[args.recipe](locations)
    print(*report(prepared), sep="\n", flush=True)
    say("writing the lists, and checking every recording")
    publish(args.lists, prepared)
    print(f"{args.lists}: ready for egs/{args.recipe}/run.sh --corpus; dropped.tsv there lists all that was dropped")


if __name__ == "__main__":
    run_main(main)
