"""How much memory this process and its children may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def available_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or the least limit of this process's control groups and their ancestors."""
    limits: list[int] = [psutil.virtual_memory().total]
    with suppress(OSError):
        for file in _limit_files(root):
            # A container sees only the groups from its own down, and a group without a limit says `max`.
            with suppress(OSError, ValueError):
                limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / each / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup" / controllers / each / "memory.limit_in_bytes"
