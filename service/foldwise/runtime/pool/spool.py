"""A list that the server can add to and read through without holding it in memory."""

import io
import pickle
from collections.abc import Iterator
from typing import Generic, TypeVar

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.scratch import Scratch

T = TypeVar("T")


class Spool(Generic[T]):
    """Pickled items. The latest are in memory, and the rest in scratch files."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._files: list[Blob] = []
        self._latest = bytearray()

    def add(self, item: T) -> None:
        self._latest += pickle.dumps(item)
        if len(self._latest) > blobs.SMALL:
            with blobs.full_disk_reported():
                self._files.append(self._scratch.hold([self._latest]))
            self._latest = bytearray()

    def __iter__(self) -> Iterator[T]:
        for blob in [*self._files, bytes(self._latest)]:
            stream = io.BytesIO(content := blobs.read(blob))
            while stream.tell() < len(content):
                yield pickle.load(stream)
