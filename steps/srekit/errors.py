"""Errors that are the user's to mend, and so end in a message and no traceback."""

import io
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

EXAMPLES = 5


class SrekitError(Exception):
    """The message names the cause and the cure."""


class NoRatio(SrekitError):
    """The input is whole, but no likelihood ratio for it could be trusted. A script then ends with status 3."""


class NoSpeech(NoRatio):
    pass


class SeveralVoices(NoRatio):
    """An enrolment holds more than one person."""


class NotRun(SrekitError):
    """The data cannot support one model or system. The others go on, and the table gives this reason."""


class Problems:
    """Collects faults in the input, so that one run reports them all."""

    def __init__(self) -> None:
        self._examples: dict[tuple[str, str], list[str]] = {}  # by file and cure
        self._counts: Counter[tuple[str, str]] = Counter()
        self.excused: set[str] = set()  # ids that a fault already reported has left undefined

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, where: object, fault: str | SrekitError, cure: str = "", line: int | None = None) -> None:
        """Faults in one file that share a cure are counted together, and only the first few are shown.

        An error brings its own cure, after its last "; ".
        """
        message = f"{fault}; {cure}" if cure else str(fault)
        group = str(where), cure or message.rpartition("; ")[2]
        self._counts[group] += 1
        if self._counts[group] <= EXAMPLES:
            place = f"{where}:{line}: " if line else f"{where}: " if where else ""
            self._examples.setdefault(group, []).append(place + message)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Add the error of a file that cannot be read, and go on after the block."""
        try:
            yield
        except (SrekitError, OSError) as error:
            self.add("", explain(error))

    def is_unknown(self, name: str, known: Collection[str]) -> bool:
        """Whether naming it is a fault of its own, and not the result of one in the list of `known`."""
        return bool(known) and name not in known and name not in self.excused

    def lines(self) -> list[str]:
        lines = []
        for group, count in self._counts.items():
            lines += self._examples[group]
            if count > EXAMPLES:
                lines.append(f"{group[0] or 'and'}: {count - EXAMPLES} more like this, {count} in all")
        return lines

    def check(self) -> None:
        lines = self.lines()
        if len(lines) == 1:
            raise SrekitError(lines[0])
        if lines:
            raise SrekitError("\n  ".join([f"{len(self)} problems:", *lines]))


def some(names: Sequence[str]) -> str:
    """The first few of a list that may be long."""
    return ", ".join(names[:EXAMPLES]) + (", ..." if len(names) > EXAMPLES else "")


def explain(error: SrekitError | OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; lower --nj, or the model sizes with --conf or --set"
    if isinstance(error, OSError) and error.strerror:
        full = error.strerror.startswith(("No space", "Disk quota", "Disc quota", "File too large"))
        cure = "; free some space and run again: finished work is kept" if full else ""
        return (f"{error.filename}: " if error.filename else "") + error.strerror + cure
    return str(error)


def run_main(main: Callable[[], None]) -> NoReturn:
    """The entry point of every script."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an id must not stop a run in a locale that lacks it
    try:
        main()
    except BrokenPipeError:  # `... | head`
        sys.exit(141)
    except NoRatio as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(3)
    except (SrekitError, OSError, MemoryError) as error:
        sys.exit(f"error: {explain(error)}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    sys.exit(0)
