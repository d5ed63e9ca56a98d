"""Reading a corpus's tables against a stated shape, so that a layout that we have wrong fails at its first line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from srekit.errors import SrekitError
from srekit.io.text import read_lines

# What each field looks like in lower case. The one group is its value.
FIELDS = {
    "answer": r"(target|nontarget|bad)",
    "call": r"(?:sw_)?(\d+)(?:\.sph)?",
    "condition": r"(\d+(?:conv|sec)\w+)",
    "conversation": r"([^\s,]+)",
    "file:side": r"(\S+:[ab])",
    "file:side,file:side": r"(\w+\.sph:[ab](?:,\w+\.sph:[ab])*)",
    "flag": r"([yn])",
    "gender": r"(m|f)(?:ale|emale)?",
    "gender.dialect": r"([mf])(?:\.\w*)?",
    "microphone": r"([\w.-]+)",
    "model": r"([a-z]*\d\w*)",
    "segment": r"(\w+)(?:\.sph)?",
    "side": r"([ab])",
    "speaker": r"([a-z_]*\d+)",
    "year": r"sre20(\d\d)",
}
NUMBERED = ("call", "condition", "model", "speaker", "year")  # the fields whose values always hold a digit


def _line_pattern(names: list[str], commas: bool) -> re.Pattern[str]:
    gap, anything = (",", r"[^,]*") if commas else (r"\s+", r"\S+")
    parts = []
    for name in names:
        field = FIELDS.get(name.removesuffix("?"), anything)
        if name == "...":
            parts.append(f"(?:{gap}.*)?")
        else:
            parts.append((gap if parts else "") + (f"(?:{field}|{anything})" if name.endswith("?") else field))
    return re.compile("".join(parts))


def _is_header(words: list[str], names: list[str]) -> bool:
    """A header has no digit where an entry has a number. Its other titles may hold digits, as `c1` does."""
    numbers = [word for name, word in zip(names, words, strict=False) if name.removesuffix("?") in NUMBERED]
    return not re.search(r"\d", "".join(numbers))


def _fault(words: list[str], names: list[str]) -> str:
    for place, (name, word) in enumerate(zip(names, words, strict=False), 1):
        if name in FIELDS and not re.fullmatch(FIELDS[name], word.lower()):
            return f"field {place}, {word[:60]!r}, is no `{name}`"
    return f"has {len(words)} field(s)"


def rows(path: Path, shape: str, commas: bool = False) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield (line number, values in lower case). `#` starts a comment, and the first other line may be a header.

    `shape` names the fields. `_` is one that is passed over, and `...` any more of those. `name?` may hold a mark
    for "unknown", and is then None; but if most lines do, it is the wrong field.
    """
    names = shape.split()
    pattern, valued = _line_pattern(names, commas), [name for name in names if name not in ("_", "...")]
    written = ("," if commas else " ").join(names)
    cure = f"expected `{written}`. If the file is as released, name a copy in that shape (docs/corpora.md)"
    count, unknown = 0, dict[int, list[int]]()
    lines = (entry for entry in read_lines(path) if not entry[1].startswith("#"))
    for position, (number, line) in enumerate(lines):
        if match := pattern.fullmatch(("".join(line.split()) if commas else line).lower()):
            count, values = count + 1, match.groups()
            if None in values:
                for place in (place for place, value in enumerate(values) if value is None):
                    unknown.setdefault(place, []).append(number)
            yield number, values
        else:
            words = [word.strip() for word in line.split("," if commas else None)]
            if position > 0 or not _is_header(words, names):
                raise SrekitError(f"{path}:{number}: {_fault(words, names)}; {cure}")
    if not count:
        raise SrekitError(f"{path}: has no entries; copy it from the disc again")
    for place, numbers in unknown.items():
        if len(numbers) > count / 2:
            raise SrekitError(f"{path}:{numbers[0]}: this line and most others lack a `{valued[place][:-1]}`; {cure}")
