"""Values on their way between workers. The server passes payloads on, and never opens one.

Arrays are not copied into the pickle. Those that are views of a stored table go as offsets into its file,
and the rest lie beside the pickle, in a file too if they are large. Either way, the receiver maps them.
"""

import pickle
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob
from foldwise.storage.scratch import Scratch

ALIGNMENT = 64
Region = tuple[bool, int, int]
"""Whether it lies in the table, where it starts, and where it stops."""


@dataclass(frozen=True)
class Mapped:
    blob: Blob
    buffer: pa.Buffer


@dataclass(frozen=True, eq=False)
class Payload:
    content: Blob
    regions: list[Region]
    """The pickle, and then each of its arrays."""
    table: Blob | None
    scratch: Scratch | None
    """Where payloads made from this one may put files. None keeps them in memory."""

    @property
    def n_bytes(self) -> int:
        return sum(stop - start for _, start, stop in self.regions)

    def open(self) -> Any:
        own = (
            memoryview(bytearray(self.content))
            if isinstance(self.content, bytes)
            else blobs.view(self.content)
        )
        table = blobs.view(self.table) if self.table else own
        pickled, *arrays = (
            (table if in_table else own)[start:stop] for in_table, start, stop in self.regions
        )
        return pickle.loads(pickled, buffers=arrays)


def pack(value: object, scratch: Scratch | None, table: Mapped | None = None) -> Payload:
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    regions: list[Region] = []
    pieces: list[bytes | memoryview] = []
    end = 0
    for piece in [memoryview(pickled), *(array.raw() for array in arrays)]:
        start = pa.py_buffer(piece).address - table.buffer.address if table else -1
        if table and 0 <= start <= table.buffer.size - piece.nbytes:
            regions.append((True, start, start + piece.nbytes))
        else:
            regions.append((False, end, end + piece.nbytes))
            pieces += [piece, bytes(-piece.nbytes % ALIGNMENT)]
            end += piece.nbytes + len(pieces[-1])
    content = scratch.hold(pieces) if scratch else b"".join(pieces)
    return Payload(content, regions, table.blob if table else None, scratch)
