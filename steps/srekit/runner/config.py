"""Settings: a recipe's conf/base.yaml, overlaid by `--conf` and then by each `--set`."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from srekit.errors import Problems, SrekitError
from srekit.io.text import read_text, write_lines
from srekit.runner.rules import NAME, RULES, system_fault

HEADER = "# Written by srekit on every run. To change a setting, use --conf or --set."
MAX_SETTINGS = 10_000
SYSTEM_DEFAULTS = "backend"  # an entry under `systems` may override any key of this section


class Config:
    """Nested settings, read by dotted key: `config["ubm.components"]`, or `config["ubm"]` for a section."""

    def __init__(self, tree: dict[str, Any]) -> None:
        self.tree = tree

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise SrekitError(f"the configuration has no `{key}`; give the config.yaml of this step's recipe")
        return value

    def get(self, key: str) -> Any:
        node: Any = self.tree
        for name in key.split("."):
            node = node.get(name) if isinstance(node, dict) else None
        return node

    def __setitem__(self, key: str, value: Any) -> None:
        *sections, name = key.split(".")
        node = self.tree
        for section in sections:
            node = node.setdefault(section, {})
        node[name] = value

    def save(self, path: Path) -> None:
        write_lines(path, [HEADER, yaml.safe_dump(self.tree, sort_keys=False, default_flow_style=None).rstrip()])


def _leaves(node: yaml.Node, key: str = "") -> Iterator[tuple[str, Any, int]]:
    """(dotted key, value, line) for every value in a YAML document."""
    if isinstance(node, yaml.MappingNode) and (node.value or key.count(".") != 1):
        for name, child in node.value:
            yield from _leaves(child, f"{key}.{name.value}" if key else str(name.value))
    else:
        value = yaml.SafeLoader("").construct_document(node)
        if isinstance(value, int) and abs(value) >= 1 << 64:
            value = "too large"
        yield key, value, node.start_mark.line + 1


def _apply(config: Config, text: str, where: str, problems: Problems, key: str = "", known: bool = True) -> None:
    """Overlay a YAML document, or the value of one `key`. With `known`, the settings must already exist."""
    try:
        node = yaml.compose(text, yaml.SafeLoader)
        leaves = list(islice(_leaves(node, key), MAX_SETTINGS + 1)) if node else [(key, None, 1)] if key else []
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        fault = f"not valid YAML ({getattr(error, 'problem', None) or error})"
        problems.add(where, fault, "write `key: value` lines, indented with spaces", mark and mark.line + 1)
        return
    if len(leaves) > MAX_SETTINGS:
        problems.add(where, f"holds over {MAX_SETTINGS} settings", "remove the aliases that repeat them")
        return
    seen = set()
    for name, value, number in leaves:
        line = None if key else number
        section, _, rest = name.partition(".")
        system, _, field = rest.partition(".")
        rule = f"{SYSTEM_DEFAULTS}.{field}" if section == "systems" else name
        if name in seen:
            problems.add(where, f"{name} is set twice", "keep one", line)
        elif section == "systems" and not NAME.fullmatch(system):
            problems.add(where, f"{system!r} cannot name a system", "use letters, digits, - and _", line)
        elif section == "systems" and not field and value == {}:
            config[name] = config.get(name) or {}
        elif rule not in RULES or (known and config.get(rule) is None):
            near = difflib.get_close_matches(rule, [each for each in RULES if config.get(each) is not None], 1)
            cure = f"did you mean {near[0]}?" if near else "see the recipe's conf/base.yaml"
            problems.add(where, f"{name or repr(value)} is not a setting", cure, line)
        elif name == "recipe" and known and value != config["recipe"]:
            problems.add(where, f"holds settings for {value}", f"give a file for {config['recipe']}", line)
        else:
            try:
                config[name] = RULES[rule](value)
            except ValueError as expected:
                problems.add(where, f"{name} is {value!r}", f"it must be {expected}", line)
        seen.add(name)


def _check_together(config: Config, problems: Problems) -> None:
    if mfcc := config.get("features.mfcc"):
        if not mfcc["low_hz"] < mfcc["high_hz"] <= mfcc["sample_rate"] / 2:
            problems.add("", "features.mfcc has no band", "set low_hz < high_hz <= sample_rate / 2")
        if mfcc["cepstra"] > mfcc["filters"]:
            problems.add("", "features.mfcc has more cepstra than filters", "raise filters or lower cepstra")
    systems = {name: config[SYSTEM_DEFAULTS] | entry for name, entry in config["systems"].items()}
    for name, system in systems.items():
        if cure := system_fault(system, systems):
            problems.add("", f"system {name} cannot work as set", cure)
        elif system["type"] == "jfa" and config["statistics.order"] != 2:
            problems.add("", "JFA needs second-order statistics", "set statistics.order to 2")
    if config.get("microphone.conditions") and not config["features.keep_cepstra"]:
        problems.add("", "microphone identification needs the unwarped cepstra", "set features.keep_cepstra to true")
    for name in config["run"]:
        if name not in config["systems"]:
            problems.add("--systems", f"no system {name!r}", f"choose from {', '.join(config['systems'])}")


def load_config(files: Sequence[Path], assignments: Sequence[str] = (), systems: str | None = None) -> Config:
    """The first file gives every setting; later ones, and `key=value` assignments, change some."""
    config, problems = Config({}), Problems()
    for position, path in enumerate(files):
        _apply(config, read_text(path), str(path), problems, known=position > 0)
    problems.check()
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (key.strip() and equals):
            raise SrekitError(f"--set {assignment}: write key=value, such as ubm.components=256")
        _apply(config, value, "--set", problems, key.strip())
    if systems is not None:
        config["run"] = [name.strip() for name in systems.split(",") if name.strip()] or [systems]
    _check_together(config, problems)
    problems.check()
    return config


def load_work_config(work: Path) -> Config:
    """The settings of the last run in a work folder."""
    if not (work / "config.yaml").is_file():
        raise SrekitError(f"{work}: has no config.yaml; give the folder that run.sh got as --work")
    return load_config([work / "config.yaml"])
