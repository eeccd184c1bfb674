"""A request's workspace: where its tasks find their table, and put what they make."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from foldwise.errors import InvalidRequestError
from foldwise.runtime.pool.payload import Mapped
from foldwise.schemas.data import Data
from foldwise.schemas.encoding import to_json
from foldwise.settings import Limits
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.folders import Folders, not_found
from foldwise.tables.arrow_file import map_table
from foldwise.tables.builtin import BUILTIN_TASKS, builtin_table
from foldwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class Workspace:
    """What a task needs to know of the request that it serves."""

    owner: str
    folders: Folders
    folder: Path
    """This request's own. It is made when first needed, and removed when the request or evaluation ends."""
    limits: Limits

    def table(self, data: Data, inline: Table | None, keep: bool = False) -> tuple[Table, Mapped | None]:
        """`keep` leaves a dataset's table in this folder even if it is small, for after a restart."""
        if inline is not None:
            return inline, None
        assert data.dataset is not None
        table, mapped = self._dataset(data.dataset, keep)
        if data.read_with and data.read_with.model_dump(exclude_none=True) != table.read_with:
            raise InvalidRequestError(
                "The dataset was uploaded with other options than those in `read_with`. Upload the file with "
                "these, or leave `read_with` out.",
                pointer="/data/read_with",
            )
        return table, mapped

    def json(self, answer: object) -> Blob:
        return blobs.make_blob([to_json(answer)], self.folder)

    async def clear(self) -> None:
        if self.folder.exists():
            await asyncio.to_thread(blobs.remove, self.folder)

    def _dataset(self, name: str, keep: bool) -> tuple[Table, Mapped | None]:
        if name in BUILTIN_TASKS:
            return builtin_table(name), None
        try:
            return self._stored(self.folders.table(self.owner, name), keep)
        except FileNotFoundError:
            raise not_found("dataset", name) from None

    def _stored(self, path: Path, keep: bool) -> tuple[Table, Mapped | None]:
        """A copy, or a second name for the file: deleting the dataset must not pull it from under this work."""
        link = self.folder / "table.arrow"
        if not link.exists():
            if not keep and blobs.size(path) <= blobs.SMALL:
                return map_table(pa.py_buffer(path.read_bytes())), None
            self.folder.mkdir(mode=0o700, exist_ok=True)
            link.hardlink_to(path)
        mapped = Mapped(link, pa.memory_map(str(link)).read_buffer())
        return map_table(mapped.buffer), mapped
