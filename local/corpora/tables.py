"""Reading a corpus's tables against a stated shape, so that a layout that we have wrong fails at its first line."""

import re
from collections import defaultdict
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


def _fault(words: list[str], names: list[str]) -> str:
    for place, (name, word) in enumerate(zip(names, words, strict=False), 1):
        if name in FIELDS and not re.fullmatch(FIELDS[name], word.lower()):
            return f"field {place}, {word[:60]!r}, is no `{name}`"
    return f"has {len(words)} field(s)"


def rows(path: Path | None, shape: str) -> Iterator[tuple[Any, ...]]:
    """Yield each line's number and then its values, in lower case. A table that was not found has no rows.

    `shape` names the fields, parted by spaces or by commas as they are in the file. `_` is one that is passed over, and
    `...` any more of those. `name?` may hold a mark for "unknown", and is then None; but if most lines do, it is the
    wrong field. `#` starts a comment, and the first other line may be a header.
    """
    if not path:
        return
    separator = None if " " in shape else ","
    names = shape.split(separator)
    gap, anything = (",", "[^,]*") if separator else (r"\s+", r"\S+")
    fields = FIELDS | {f"{name}?": f"(?:{field}|{anything})" for name, field in FIELDS.items()} | {"_": anything}
    pattern = re.compile(gap.join(fields[name] for name in names if name != "...") + f"(?:{gap}.*)?" * ("..." in names))
    cure = f"expected `{shape}`. If the file is as released, name a copy in that shape (docs/corpora.md)"
    count = 0
    unknown = defaultdict(list)  # the lines that lack each value
    for position, (number, line) in enumerate(entry for entry in read_lines(path) if not entry[1].startswith("#")):
        if match := pattern.fullmatch(("".join(line.split()) if separator else line).lower()):
            count += 1
            values = match.groups()
            for place, value in enumerate(values) if None in values else ():
                if value is None:
                    unknown[place].append(number)
            yield number, *values
            continue
        words = [word.strip() for word in line.split(separator)]
        # A header has no digit where an entry has a number. Its other titles may hold digits, as `c1` does.
        numbers = [word for name, word in zip(names, words, strict=False) if name.removesuffix("?") in NUMBERED]
        if position or re.search(r"\d", "".join(numbers)):
            raise SrekitError(f"{path}:{number}: {_fault(words, names)}; {cure}")
    if not count:
        raise SrekitError(f"{path}: has no entries; copy it from the disc again")
    for place, lines in unknown.items():
        if len(lines) > count / 2:
            lacking = [name for name in names if name != "_"][place][:-1]
            raise SrekitError(f"{path}:{lines[0]}: this line and most others lack a `{lacking}`; {cure}")
