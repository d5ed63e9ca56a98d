"""The options that several of these scripts share."""

import argparse
from pathlib import Path

from srekit.maths.metrics import POINT_FORM, OperatingPoint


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


def _operating_point(text: str) -> OperatingPoint:
    try:
        return OperatingPoint.parse(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"cannot use {text!r}; give {POINT_FORM}; repeat --dcf for more") from None


def measuring_parser(description: str | None) -> argparse.ArgumentParser:
    parser = script_parser(description)
    add = parser.add_argument
    add("--key-columns", metavar="FIELDS", help="of the key, by heading or number: model=2,test=3,label=1")
    costs = "detection costs at this target prior, such as VoxCeleb's 0.01; repeatable"
    add("--dcf", type=_operating_point, action="append", default=[], metavar="P[,CMISS,CFA]", help=costs)
    rows = "rows by a column of the key, a utt2* label, gender or duration[:EDGES], or `none`; repeatable"
    add("--by", action="append", default=[], metavar="LABEL", help=rows)
    add("--figures", type=Path, metavar="DIR", help="also write the plots for a paper, as PDF, SVG and PNG")
    return parser
