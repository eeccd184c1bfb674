"""The files of one request or evaluation that is under way."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob, File
from foldwise.storage.folders import Folders, not_found

REQUEST, TABLE = "request.json", "table.arrow"


@dataclass(frozen=True)
class Scratch:
    """Scratch space, which workers can use too. It touches the disk only when something is too large."""

    id: str
    owner: str
    _folders: Folders

    @property
    def _folder(self) -> Path:
        return self._folders.work / self.id

    def directory(self) -> Path:
        """The place for a library that makes temporary files of its own."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder

    def new_file(self) -> File:
        return File(self.directory() / secrets.token_hex(8))

    def hold(self, pieces: Iterable[Any]) -> Blob:
        """Joins the pieces, in memory if they are small."""
        views = [memoryview(piece) for piece in pieces]
        if sum(view.nbytes for view in views) <= blobs.SMALL:
            return b"".join(views)
        file = self.new_file()
        with file.writer() as writer:
            writer.writelines(views)
        return file

    def table(self, dataset: str, keep: bool) -> Blob:
        """One of the owner's tables, which outlives the dataset's deletion and, with `keep`, a restart."""
        stored, link = self._folders.table(self.owner, dataset), self._folder / TABLE
        try:
            if not link.exists():
                if not keep and stored.stat().st_size <= blobs.SMALL:
                    return stored.read_bytes()
                (self.directory() / TABLE).hardlink_to(stored)
        except FileNotFoundError:
            raise not_found("dataset", dataset) from None
        return File(link)

    def keep_request(self, body: Blob) -> None:
        """Takes the body over, for `kept_request` to give back after a restart."""
        with blobs.full_disk_reported():
            kept = self.directory() / REQUEST
            if isinstance(body, bytes):
                kept.write_bytes(body)
            else:
                body.path.rename(kept)
            blobs.sync(kept, self._folder, self._folders.work)

    def kept_request(self) -> Blob | None:
        return File(self._folder / REQUEST) if (self._folder / REQUEST).exists() else None

    @property
    def used(self) -> bool:
        return self._folder.exists()

    def clear(self) -> None:
        blobs.remove(self._folder)
