"""Bytes that are held in memory when few and in a file when many, and the calls that make files durable."""

import errno
import mmap
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar

import pyarrow as pa

from foldwise.errors import StorageFullError

SMALL = 256 << 10
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class File:
    """Content that is too large for memory. Only a scratch file's `path` is used outside this package."""

    path: Path

    def writer(self) -> BinaryIO:
        return self.path.open("wb")


Blob = bytes | File
AnyBlob = TypeVar("AnyBlob", bound=Blob)


def view(blob: Blob) -> memoryview:
    """It stays valid when the file is deleted. Writes to it go no further than this process."""
    if isinstance(blob, bytes):
        return memoryview(blob)
    with blob.path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def buffer(blob: Blob) -> pa.Buffer:
    """The content as a read-only Arrow buffer, without a copy."""
    return pa.py_buffer(blob) if isinstance(blob, bytes) else pa.memory_map(str(blob.path)).read_buffer()


def read(blob: Blob) -> bytes:
    return blob if isinstance(blob, bytes) else blob.path.read_bytes()


def size(blob: Blob) -> int:
    return len(blob) if isinstance(blob, bytes) else blob.path.stat().st_size


def seal(blob: AnyBlob) -> AnyBlob:
    """Makes content ready to store. A worker does this, since it can take long."""
    if isinstance(blob, File):
        sync(blob.path)
    return blob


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
