"""Telling a work folder from any other. run.sh asks before its steps start, so this imports none of the parts."""

from pathlib import Path

from srekit.io.text import read_text

CONFIG = "config.yaml"
HEADER = "# Written by srekit on every run. To change a setting, use --conf or --set."


def has_saved_config(work: Path) -> bool:
    return (work / CONFIG).is_file() and read_text(work / CONFIG).startswith(HEADER)


def has_trained(work: Path, recipe: str) -> bool:
    """Whether a run of this recipe has begun there, and not with --model."""
    settings = read_text(work / CONFIG) if has_saved_config(work) else ""
    return f"\nrecipe: {recipe}\n" in settings and "\nmodel:" not in settings
