"""The cores and memory that this process may use, which a container or a batch system may have cut down."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _read_words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().split()
    return []


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's control group and of all above it, in version 1 or 2."""
    for line in _read_words(root / "proc/self/cgroup"):
        if line.count(":") >= 2:
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / each for each in [own, *own.parents])


def cores(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _cgroups("cpu", root):
        words = [
            word for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for word in _read_words(group / name)
        ]
        if len(words) == 2 and words[0].isdecimal():  # no limit is `max` or -1
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return min(limits)


def memory_bytes(root: Path = Path("/")) -> int:
    """All that there is, swap included, however much of it others are using just now."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups("memory", root):
        words = _read_words(group / "memory.max") + _read_words(group / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdecimal()]
    words = _read_words(root / "proc/meminfo")
    return min(limits) + (1024 * int(words[words.index("SwapTotal:") + 1]) if "SwapTotal:" in words else 0)
