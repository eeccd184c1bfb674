"""Sizes and checksums, which tell stored content from damaged content."""

import time
import zlib
from functools import lru_cache
from pathlib import Path

from foldwise.errors import DamagedError

CHUNK = 1 << 20
# A failing disk changes a file without changing its time, so even an untouched file is read again this often.
TRUST_SECONDS = 600


def checksum_of(content: bytes | Path) -> str:
    """The size and the CRC-32, which is several times as fast as a cryptographic hash. This is a stored format."""
    if isinstance(content, bytes):
        return f"{len(content)}:{zlib.crc32(content):08x}"
    with content.open("rb") as file:
        crc = 0
        while chunk := file.read(CHUNK):
            crc = zlib.crc32(chunk, crc)
        return f"{file.tell()}:{crc:08x}"


def verify(content: bytes | Path, stored: str, what: str) -> None:
    """Refuses content whose checksum is not the `stored` one. A process reads an unchanged file only once."""
    if isinstance(content, bytes):
        found = checksum_of(content)
    else:
        status = content.stat()
        state = status.st_ino, status.st_size, status.st_mtime_ns, time.monotonic() // TRUST_SECONDS
        found = _remembered(content, state)
    if found != stored:
        size, stored_size = found.partition(":")[0], stored.partition(":")[0]
        if stored_size.isdecimal() and size != stored_size:
            raise damaged(what, f"it has {int(size):,} bytes, and {int(stored_size):,} were stored")
        raise damaged(what, "it does not match its checksum")


def damaged(what: str, how: str) -> DamagedError:
    return DamagedError(
        f"{what} is damaged on the server's disk: {how}. "
        "Delete it and make it again, or ask the operator to restore a backup."
    )


@lru_cache(4096)
def _remembered(path: Path, state: object) -> str:
    return checksum_of(path)
