"""Settings as users write them: YAML files and `key=value`, each laid over the ones before.

A value is taken as text, and its setting's type says what that means. So 0100 is a hundred, and `no` may name a list.
"""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from srekit.config import ALL_SETTINGS, DEFAULTS, ENTRIES, FOLLOW_AUDIO, Config, assign, is_shared, lookup, section_kind
from srekit.errors import Problems, SrekitError
from srekit.io.text import read_text
from srekit.settings import AUTO, Settings

MAX_SETTINGS = 10_000
MAX_WHOLE_NUMBER = 10**9
SYSTEM_NAME = re.compile(r"\w[\w+-]*")  # it becomes a folder's name, and part of a dotted key


def _fields(key: str, kind: type[Settings], name: str) -> Iterator[tuple[str, type[Settings]]]:
    if section := section_kind(kind, name):
        for field in section.model_fields:
            yield from _fields(f"{key}.{field}", section, field)
    else:
        yield key, kind


@cache
def known_settings() -> dict[str, list[type[Settings]]]:
    """Each dotted key, and the classes that have it as a field."""
    known: dict[str, list[type[Settings]]] = {}
    for part in ALL_SETTINGS:
        for name in part.model_fields:
            for key, kind in _fields(name if is_shared(part, name) else f"{DEFAULTS}.{name}", part, name):
                known.setdefault(key, []).append(kind)
    return known


def _expected(schema: Mapping[str, Any]) -> str:
    """What a field takes, in words."""
    if "anyOf" in schema:
        return ", or ".join(_expected(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "const" in schema:
        return str(schema["const"])
    if "enum" in schema:
        return "one of " + ", ".join(schema["enum"])
    kinds = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "string": "text"}
    words = kinds.get(schema["type"], "a list, such as [a, b]")
    if "minimum" in schema:
        words += f" from {schema['minimum']} " + (f"to {schema['maximum']}" if "maximum" in schema else "up")
    return words


def _typed(key: str, text: Any) -> Any:
    """Raises ValueError, saying what is expected."""
    if key in FOLLOW_AUDIO and text == AUTO:
        return AUTO
    name = key.rpartition(".")[2]
    for kind in known_settings()[key]:
        try:
            value = kind.model_validate({name: text}).model_dump(mode="json")[name]
        except ValidationError as error:
            fault = error.errors()[0]
            schema = kind.model_json_schema()["properties"][name]
            expected = fault["msg"] if fault["type"] == "one_of" else _expected(schema)
            raise ValueError(expected + (f", or {AUTO}" if key in FOLLOW_AUDIO else "")) from None
    if isinstance(value, int) and value > MAX_WHOLE_NUMBER:
        raise ValueError(f"at most {MAX_WHOLE_NUMBER:,}")
    return value


def _suggest(key: str, setting: str) -> str:
    """For a key that is no setting. In a system's entry, `setting` is its name under `backend`."""
    field = setting.removeprefix(f"{DEFAULTS}.")
    if key != setting and not field:
        return f"write {key}.KEY=VALUE, or {key}=none to remove the system"
    if key != setting and field in known_settings():
        return f"all systems share {field}, so set that"
    near = difflib.get_close_matches(setting, list(known_settings()), 1)
    return f"did you mean {near[0]}?" if near else "see docs/settings.md"


def _text(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [each.value if isinstance(each, yaml.ScalarNode) else [] for each in node.value]
    if isinstance(node, yaml.MappingNode):
        return {}
    return None if node.tag.endswith(":null") else node.value


def _leaves(node: yaml.Node, key: str) -> Iterator[tuple[str, Any, int]]:
    """(dotted key, value, line) for every value in a YAML document."""
    if isinstance(node, yaml.MappingNode) and (node.value or not key.startswith(f"{ENTRIES}.")):
        for name, child in node.value:
            yield from _leaves(child, f"{key}.{name.value}" if key else str(name.value))
    else:
        yield key, _text(node), node.start_mark.line + 1


@lru_cache(maxsize=16)  # each step of a run reads the same file
def _parse(text: str, key: str) -> Sequence[tuple[str, Any, int]]:
    node = yaml.compose(text, yaml.SafeLoader)
    return list(islice(_leaves(node, key), MAX_SETTINGS + 1)) if node else [(key, None, 1)] if key else []


class _Layers:
    def __init__(self, tree: Mapping[str, Any], former_systems: Collection[str]) -> None:
        self.tree, self.problems = deepcopy(dict(tree)), Problems()
        self.former_systems = set(former_systems)

    def _remove(self, system: str) -> tuple[str, str] | None:
        entries = self.tree.get(ENTRIES, {})
        if system not in {*entries, *self.former_systems}:
            return f"there is no system {system!r} to remove", f"choose from {', '.join(entries)}"
        entries.pop(system, None)
        self.former_systems.add(system)
        if others := [name for name in self.tree.get("run", ()) if name != system]:
            self.tree["run"] = others
        return None

    def _set(self, key: str, value: Any) -> tuple[str, str] | None:
        """Return the fault and its cure, if there is one."""
        section, _, rest = key.partition(".")
        system, _, field = rest.partition(".")
        setting = f"{DEFAULTS}.{field}" if section == ENTRIES else key
        if section == ENTRIES and not SYSTEM_NAME.fullmatch(system):
            return f"{system!r} cannot name a system", "use letters, digits, - and _"
        if section == ENTRIES and not field and value == {}:
            assign(self.tree, key, lookup(self.tree, key) or {})
        elif section == ENTRIES and not field and value == "none":
            return self._remove(system)
        elif setting not in known_settings():
            return f"{key or repr(value)} is not a setting", _suggest(key, setting)
        elif key == "recipe" and value != self.tree.get(key, value):
            return f"holds settings for {value}", f"give a file for {self.tree[key]}"
        else:
            try:
                assign(self.tree, key, _typed(setting, value))
            except ValueError as expected:
                return f"{key} is {'empty' if value is None else repr(value)}", f"it must be {expected}"
        return None

    def apply(self, text: str, where: str, key: str = "") -> None:
        """Lay on a YAML document, or the value of one `key`."""
        try:
            leaves = _parse(text, key)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            fault = f"not valid YAML ({getattr(error, 'problem', None) or error})"
            self.problems.add(where, fault, "write `key: value` lines, indented with spaces", mark and mark.line + 1)
            return
        if len(leaves) > MAX_SETTINGS:
            self.problems.add(where, f"holds over {MAX_SETTINGS} settings", "remove the aliases that repeat them")
            return
        seen = set()
        for name, value, line in leaves:
            if problem := (f"{name} is set twice", "keep one") if name in seen else self._set(name, value):
                self.problems.add(where, *problem, None if key else line)
            seen.add(name)


def load_config(
    files: Sequence[Path],
    assignments: Sequence[str] = (),
    systems: str | None = None,
    start: Config | None = None,
    former_systems: Collection[str] = (),
) -> Config:
    """`systems` is as `--systems` gives it. One of `former_systems` may be removed again, as by a repeated command."""
    layers = _Layers(start.tree if start else {}, former_systems)
    for path in files:
        layers.apply(read_text(path), str(path))
    layers.problems.check()
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (key.strip() and equals):
            raise SrekitError(f"--set {assignment}: write key=value, such as ubm.components=256")
        layers.apply(value, "--set", key.strip())
    if systems is not None:
        names = [name.strip() for name in systems.split(",") if name.strip()] or [systems]
        layers.tree["run"] = [] if names == ["all"] and "all" not in layers.tree.get(ENTRIES, {}) else names
    config = Config(layers.tree)
    for fault in config.faults():
        layers.problems.add("", fault)
    layers.problems.check()
    return config
