"""A request's workspace: where its tasks find their table, and put what they make."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from foldwise.runtime.parcels import Mapped
from foldwise.schemas.data import Data
from foldwise.settings import Limits
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.folders import Folders, not_found
from foldwise.tables.builtin import BUILTIN_TASKS, builtin_table
from foldwise.tables.columnar import map_table
from foldwise.tables.table import Table


@dataclass(frozen=True, eq=False)
class Workspace:
    """What a task needs to know of the request that it serves."""

    owner: str
    folders: Folders
    folder: Path
    """This request's own. It is made when first needed, and removed when the request or evaluation ends."""
    limits: Limits

    def table(self, data: Data, inline: Table | None) -> tuple[Table, Mapped | None]:
        if inline is not None:
            return inline, None
        assert data.dataset is not None
        if data.dataset in BUILTIN_TASKS:
            return builtin_table(data.dataset), None
        link = self._link_to(data.dataset)
        mapped = Mapped(link, pa.memory_map(str(link)).read_buffer())
        return map_table(mapped.buffer), mapped

    def json(self, answer: object) -> Blob:
        return blobs.make_blob([to_json(answer)], self.folder)

    async def clear(self) -> None:
        if self.folder.exists():
            await asyncio.to_thread(blobs.remove, self.folder)

    def _link_to(self, dataset: str) -> Path:
        """A second name for the file, so that deleting the dataset cannot pull it from under this work."""
        stored, link = self.folders.table(self.owner, dataset), self.folder / "table.arrow"
        if not link.exists():
            self.folder.mkdir(mode=0o700, exist_ok=True)
            try:
                link.hardlink_to(stored)
            except FileNotFoundError:
                raise not_found("dataset", dataset) from None
        return link


def to_json(answer: object) -> bytes:
    """NaN and infinities become null."""
    try:
        return orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError:  # It stops at whole numbers beyond 64 bits, which labels can be.
        return orjson.dumps(_spelt_out(answer), option=orjson.OPT_SERIALIZE_NUMPY)


def _spelt_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelt_out(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_spelt_out(each) for each in value]
    return orjson.Fragment(str(value)) if type(value) is int and abs(value) >= 2**63 else value
