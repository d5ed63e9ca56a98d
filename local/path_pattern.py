"""Patterns such as `*/{speaker}/{session}/*`, which say where a file's path holds its labels."""

import re
import unicodedata

from srekit.data.datadir import GENDERS, NO_GENDER
from srekit.errors import SrekitError

_GENDER_WORDS = sorted(filter(None, GENDERS.keys() | NO_GENDER), key=len, reverse=True)
FIELDS = {
    "speaker": "[^/]+?",
    "session": "[^/]+?",
    "gender": f"(?i:{'|'.join(map(re.escape, _GENDER_WORDS))})",
    "source": "[^/]+?",
}
WILDCARDS = {"**/": "(?:[^/]+/)*?", "**": ".+", "*": "[^/]*?", "?": "[^/]"}
TOKEN = re.compile(r"\{[^{}]*\}|\*\*/?|.", re.DOTALL)


class PathPattern:
    """Each field and wildcard takes as little as it can. A pattern without a slash is of file names at any depth."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = [] if "/" in text else ["(?:[^/]+/)*"]
        named = set()
        for token in TOKEN.findall(unicodedata.normalize("NFC", text.removeprefix("./"))):
            field = token[1:-1]
            if token in WILDCARDS:
                pieces.append(WILDCARDS[token])
            elif token[0] not in "{}":
                pieces.append(re.escape(token))
            elif field not in FIELDS:
                raise SrekitError(f"--pattern {text}: {token} is not a field; write {{{'}, {'.join(FIELDS)}}} or *")
            else:
                pieces.append(f"(?P={field})" if field in named else f"(?P<{field}>{FIELDS[field]})")
                named.add(field)
        if "speaker" not in named:
            raise SrekitError(f"--pattern {text}: names no speaker; put {{speaker}} where the path has their name")
        if text.endswith("/"):
            pieces.append(WILDCARDS["**"])
        self._regex = re.compile("".join(pieces), re.DOTALL)

    def labels(self, path: str) -> dict[str, str] | None:
        """The fields of a path from the corpus's folder, if it matches without its suffix or with it."""
        path = unicodedata.normalize("NFC", path)
        match = self._regex.fullmatch(path.rpartition(".")[0]) or self._regex.fullmatch(path)
        return match.groupdict() if match else None
