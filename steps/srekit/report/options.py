"""The options that utils/score.py and utils/compare.py share."""

import argparse

from srekit.maths.metrics import POINT_FORM, OperatingPoint


def _operating_point(text: str) -> OperatingPoint:
    try:
        return OperatingPoint.parse(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"cannot use {text!r}; give {POINT_FORM}; repeat --dcf for more") from None


def add_measuring_options(parser: argparse.ArgumentParser, usual_rows: str = "") -> None:
    parser.add_argument(
        "--dcf",
        type=_operating_point,
        action="append",
        default=[],
        metavar="P[,CMISS,CFA]",
        help="detection costs at this target prior, such as VoxCeleb's 0.01; repeatable",
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="LABEL",
        help=f"rows by a column of the key, a utt2* label, gender or duration[:EDGES]; repeatable{usual_rows}",
    )
