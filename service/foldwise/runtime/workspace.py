"""A request's workspace: where its tasks find their table, and put what they make."""

import asyncio
from dataclasses import dataclass

from foldwise.errors import InvalidRequestError
from foldwise.runtime.pool.payload import Mapped
from foldwise.schemas.data import Data
from foldwise.schemas.encoding import to_json
from foldwise.settings import Limits
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.scratch import Scratch
from foldwise.tables.arrow_file import map_table
from foldwise.tables.builtin import BUILTIN_TASKS, builtin_table
from foldwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class Workspace:
    """What a task needs to know of the request that it serves."""

    scratch: Scratch
    """It is cleared when the request or evaluation ends."""
    limits: Limits

    @property
    def owner(self) -> str:
        return self.scratch.owner

    def table(self, data: Data, inline: Table | None, keep: bool = False) -> tuple[Table, Mapped | None]:
        """`keep` keeps a dataset's table for after a restart."""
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
        return self.scratch.hold([to_json(answer)])

    async def clear(self) -> None:
        if self.scratch.used:
            await asyncio.to_thread(self.scratch.clear)

    def _dataset(self, name: str, keep: bool) -> tuple[Table, Mapped | None]:
        if name in BUILTIN_TASKS:
            return builtin_table(name), None
        blob = self.scratch.table(name, keep)
        buffer = blobs.buffer(blob)
        return map_table(buffer), None if isinstance(blob, bytes) else Mapped(blob, buffer)
