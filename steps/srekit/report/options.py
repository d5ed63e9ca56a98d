"""The options that utils/score.py and utils/compare.py share."""

import argparse
from pathlib import Path

from srekit.maths.metrics import POINT_FORM, OperatingPoint


def _operating_point(text: str) -> OperatingPoint:
    try:
        return OperatingPoint.parse(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"cannot use {text!r}; give {POINT_FORM}; repeat --dcf for more") from None


def measuring_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--key-columns", metavar="FIELDS", help="of the key, by heading or number: model=2,test=3,label=1")
    costs = "detection costs at this target prior, such as VoxCeleb's 0.01; repeatable"
    add("--dcf", type=_operating_point, action="append", default=[], metavar="P[,CMISS,CFA]", help=costs)
    rows = "rows by a column of the key, a utt2* label, gender or duration[:EDGES], or `none`; repeatable"
    add("--by", action="append", default=[], metavar="LABEL", help=rows)
    add("--figures", type=Path, metavar="DIR", help="also write the plots for a paper, as PDF, SVG and PNG")
    return parser
