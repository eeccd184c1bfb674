"""Bytes that are held in memory when few and in a file when many, and the calls that make files durable."""

import errno
import mmap
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foldwise.errors import StorageFullError

Blob = bytes | Path
SMALL = 256 << 10
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def new_file(folder: Path) -> Path:
    """A fresh name. The folder is made on first use, since small jobs never need one."""
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / secrets.token_hex(8)


def make_blob(pieces: Iterable[Any], folder: Path | None) -> Blob:
    """Without a folder, the bytes stay in memory however many they are."""
    views = [memoryview(piece) for piece in pieces]
    if folder is None or sum(view.nbytes for view in views) <= SMALL:
        return b"".join(views)
    path = new_file(folder)
    with path.open("wb") as file:
        file.writelines(views)
    return path


def view(blob: Blob) -> memoryview:
    """It stays valid when the file is deleted. Writes to it go no further than this process."""
    if isinstance(blob, bytes):
        return memoryview(blob)
    with blob.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def read(blob: Blob) -> bytes:
    return blob if isinstance(blob, bytes) else blob.read_bytes()


def size(blob: Blob) -> int:
    return len(blob) if isinstance(blob, bytes) else blob.stat().st_size


def sync(*paths: Path) -> None:
    """A new file survives a power cut once it and the folders that name it are synced."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def full_disk_reported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise disk_full() from None


def disk_full() -> StorageFullError:
    return StorageFullError(
        "The server's disk is full, so nothing was stored. Delete datasets or evaluations, or ask its operator."
    )
