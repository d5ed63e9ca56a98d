"""A sweep's folder, which lists the work folders that it has finished."""

import json
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.text import read_text

FINISHED = ".sweep.json"  # by variant, which is KEY=VALUE for each setting that varies


def read_sweep(root: Path) -> list[tuple[str, Path]]:
    """Return each work folder with its variant, or none if the folder holds no sweep."""
    try:
        variants = json.loads(read_text(root / FINISHED))
        return [(variant, root / work) for variant, works in variants.items() for work in works]
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, AttributeError):
        raise SrekitError(f"{root / FINISHED}: is damaged; run the sweep again, which redoes nothing") from None
