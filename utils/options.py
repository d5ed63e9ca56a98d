"""The options that several of these scripts share."""

import argparse
from pathlib import Path


def script_parser(description: str | None) -> argparse.ArgumentParser:
    """The description keeps its lines."""
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def model_parser(description: str | None) -> argparse.ArgumentParser:
    parser = script_parser(description)
    parser.add_argument("model", type=Path, help="a work folder, or a file from export_model.py")
    parser.add_argument("--system", help="default: the first in the table")
    return parser


def verifier_parser(description: str | None) -> argparse.ArgumentParser:
    parser = model_parser(description)
    add = parser.add_argument
    add("--condition", help="whose calibration to use (default: the first that is calibrated)")
    add("--gender", choices=["m", "f"], help="of a known speaker who has no label (default: judged from the audio)")
    add("--trust-enrolment", action="store_true", help="do not check that an enrolment is of one person")
    return parser
