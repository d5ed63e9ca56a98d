"""A default is how srekit behaved before its setting existed. Stored results rely on it, so it never changes."""

from pathlib import Path

import yaml

from srekit.config_files import known_settings


def test_no_default_has_changed():
    pinned = yaml.safe_load(Path(__file__).with_name("defaults.yaml").read_text(encoding="utf-8"))
    for key, default in pinned.items():
        for kind in known_settings()[key]:
            assert kind().model_dump(mode="json")[key.rpartition(".")[2]] == default, key
