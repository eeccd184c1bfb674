"""Room on the disk that is set aside, since deleting must write before it frees anything."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from foldwise.errors import StorageFullError
from foldwise.settings import MIB

T = TypeVar("T")
# A deleted row's pages are zeroed through the log. The largest has 103 parts of 256 KiB.
RESERVE_BYTES = 32 * MIB
# With less than this free, even a small evaluation may not fit.
LEAST_FREE = MIB


@dataclass(frozen=True)
class Reserve:
    path: Path

    def lend(self, operation: Callable[[], T]) -> T:
        """Runs the operation, and if the disk is full, runs it again with the reserve's room."""
        try:
            return operation()
        except StorageFullError:
            self.path.unlink(missing_ok=True)
            return operation()

    def refill(self) -> None:
        """Takes back as much of its room as the disk has."""
        with suppress(OSError), self.path.open("ab", buffering=0) as file:
            while (missing := RESERVE_BYTES - file.tell()) > 0:
                file.write(bytes(min(missing, MIB)))

    def disk_has_room(self) -> bool:
        """Tries a write, since the count of free blocks knows nothing of quotas and inodes."""
        self.refill()
        try:
            with tempfile.TemporaryFile(dir=self.path.parent) as file:
                file.write(bytes(LEAST_FREE))
        except OSError:
            return False
        return True
