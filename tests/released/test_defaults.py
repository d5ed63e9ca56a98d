"""A default is how srekit behaved before its setting existed. Stored results rely on it, so it never changes."""

from pathlib import Path

import yaml

from srekit.config import Config, flattened


def test_no_default_has_changed():
    pinned = yaml.safe_load(Path(__file__).with_name("defaults.yaml").read_text(encoding="utf-8"))
    defaults = flattened(Config().model_dump(mode="json"))
    assert {key: defaults[key] for key in pinned} == pinned
