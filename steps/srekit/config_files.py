"""Settings as users write them: YAML files and `key=value`, each laid over the ones before.

A value is taken as text, and its setting's type says what that means. So 0100 is a hundred, and `no` may name a list.
"""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from srekit.config import FOLLOW_AUDIO, Config, assign, flattened
from srekit.errors import Problems, SrekitError
from srekit.io.text import read_text
from srekit.settings import AUTO
from srekit.system import Sections

SYSTEM_NAME = re.compile(r"\w[\w+-]*")  # it becomes a folder's name, and part of a dotted key


class Layer(NamedTuple):
    """A YAML document, or the value of one key."""

    source: str  # a file, or the option that gave it
    text: str
    key: str = ""


def file_layer(path: Path) -> Layer:
    return Layer(str(path.resolve()), read_text(path))


def assignment_layer(assignment: str) -> Layer:
    key, equals, value = assignment.partition("=")
    if not (key.strip() and equals):
        raise SrekitError(f"--set {assignment}: write key=value, such as ubm.components=256")
    return Layer("--set", value, key.strip())


def systems_layer(systems: str) -> Layer:
    names = [name.strip() for name in systems.split(",") if name.strip()] or [systems]
    return Layer("--systems", json.dumps([] if names == ["all"] else names), "run")


@cache
def known_settings() -> list[str]:
    """Return every dotted key. Those of a system's entry stand under `backend`."""
    unlisted: Any = {"systems": True, "following_audio": True, "backend": set(Sections.model_fields)}
    return list(flattened(Config().model_dump(exclude=unlisted)))


def _text(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [item.value if isinstance(item, yaml.ScalarNode) else [] for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return {}
    return None if node.tag.endswith(":null") else node.value


def _leaves(node: yaml.Node, key: str) -> Iterator[tuple[str, Any, int]]:
    """Give (dotted key, value, line) for every value in a YAML document. An empty entry is a system."""
    if isinstance(node, yaml.MappingNode) and (node.value or not re.fullmatch(r"systems\.[^.]*", key)):
        for name, child in node.value:
            yield from _leaves(child, f"{key}.{name.value}" if key else str(name.value))
    else:
        yield key, _text(node), node.start_mark.line + 1


@cache  # the steps of a run are given the same text again and again
def _parse(layer: Layer) -> list[tuple[str, Any, int]]:
    try:
        if node := yaml.compose(layer.text, yaml.SafeLoader):
            return list(_leaves(node, layer.key))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{layer.source}:{mark.line + 1}" if mark else layer.source
        fault = f"not valid YAML ({getattr(error, 'problem', None) or error})"
        raise SrekitError(f"{place}: {fault}; write `key: value` lines, indented with spaces") from None
    return [(layer.key, None, 1)] if layer.key else []


def _suggest(key: str, setting: str) -> str:
    """Give a hint for a key that is no setting. In a system's entry, `setting` is its name under `backend`."""
    field = setting.removeprefix("backend.")
    if key != setting and not field:
        return f"write {key}.KEY=VALUE, or {key}=none to remove the system"
    if key != setting and field in known_settings():
        return f"all systems share {field}, so set that"
    near = difflib.get_close_matches(setting, known_settings(), 1)
    return f"did you mean {near[0]}?" if near else "see docs/settings.md"


def _set(values: dict[str, Any], key: str, value: Any) -> tuple[str, str] | None:
    """Lay one value over the `values`, or return the fault and its cure."""
    section, _, rest = key.partition(".")
    system, _, field = rest.partition(".")
    setting = f"backend.{field}" if section == "systems" else key
    if section == "systems" and not SYSTEM_NAME.fullmatch(system):
        return f"{system!r} cannot name a system", "use letters, digits, - and _"
    if section == "systems" and not field and value == "none":
        for own in [own for own in values if f"{own}.".startswith(f"{key}.")]:
            del values[own]
        for listing, names in values.items():
            if re.fullmatch(r"run|systems\.[^.]+\.members", listing) and isinstance(names, list):
                values[listing] = [name for name in names if name != system] or names
    elif setting not in known_settings() and not (section == "systems" and not field and value == {}):
        return f"{key or repr(value)} is not a setting", _suggest(key, setting)
    elif key == "recipe" and value != values.get(key, value):
        return f"holds settings for {value}", f"give a file for {values[key]}"
    else:
        if section == "systems":
            values.setdefault(f"systems.{system}", {})
        values[key] = value
    return None


def check_removals(given: Sequence[Layer], others: Sequence[Layer]) -> None:
    """Refuse to remove a system that none of the layers has ever had."""
    named: dict[str, Layer] = {}
    removed: dict[str, Layer] = {}
    for layer in *others, *given:
        for key, value, _ in _parse(layer):
            if entry := re.fullmatch(r"systems\.([^.]+)(.*)", key):
                (removed if value == "none" and not entry[2] else named)[entry[1]] = layer
    for name, layer in removed.items():
        if name not in named and layer in given:
            raise SrekitError(f"{layer.source}: there is no system {name!r} to remove; choose from {', '.join(named)}")


def _expected(error: ValidationError, key: str) -> str:
    """Say what a key must be, if the error concerns it."""
    faults = (fault for fault in error.errors() if f"{'.'.join(map(str, fault['loc']))}.".startswith(f"{key}."))
    kinds = dict.fromkeys(re.sub(r"^Input should be |, unable .*", "", fault["msg"]) for fault in faults)
    choices = ", or ".join([*kinds, AUTO] if kinds and key in FOLLOW_AUDIO else kinds)
    return choices.replace("a valid tuple", "a list, such as [a, b]")


def load_config(layers: Sequence[Layer]) -> Config:
    """Lay each layer over the ones before, and check the result once."""
    problems = Problems()
    values: dict[str, Any] = {}
    places: dict[str, str] = {}
    for layer in layers:
        seen = set()
        for key, value, line in _parse(layer):
            places[key] = layer.source if layer.key else f"{layer.source}:{line}"
            if problem := (f"{key} is set twice", "keep one") if key in seen else _set(values, key, value):
                problems.add(places[key], *problem)
            seen.add(key)
    tree: dict[str, Any] = {"following_audio": [key for key in FOLLOW_AUDIO if values.get(key) == AUTO]}
    for key, value in values.items():
        if key not in tree["following_audio"]:
            assign(tree, key, {} if value == {} else value)
    try:
        return Config(**tree)
    except ValidationError as error:
        for key, value in values.items():
            if value != {} and (expected := _expected(error, key)):
                problems.add(
                    places[key], f"{key} is {'empty' if value is None else repr(value)}", f"it must be {expected}"
                )
        raise
    finally:
        problems.check()


def load_checked_config(layers: Sequence[Layer]) -> Config:
    """Do as `load_config` does, and also refuse settings that do not go together."""
    config = load_config(layers)
    problems = Problems()
    for fault in config.faults():
        problems.add("", fault)
    problems.check()
    return config
