"""From a received file to a table that is ready to store, as a worker runs it."""

import pyarrow as pa

from foldwise.runtime.tasks.messages import Ingested
from foldwise.runtime.workspace import Workspace
from foldwise.schemas.data import ReadingOptions
from foldwise.schemas.encoding import to_json
from foldwise.storage import blobs
from foldwise.storage.blobs import File
from foldwise.tables.arrow_file import write_table
from foldwise.tables.profile import builtin_profile
from foldwise.tables.readers.files import read_file


def ingest(space: Workspace, file: File, filename: str, options: ReadingOptions) -> Ingested:
    try:
        return _ingest(space, file, filename, options)
    finally:
        # Arrow keeps what it has freed, which would count against this worker's next task.
        pa.default_memory_pool().release_unused()


def _ingest(space: Workspace, file: File, filename: str, options: ReadingOptions) -> Ingested:
    table, profile = read_file(file.path, filename, options, space.limits)
    written = space.scratch.new_file()
    write_table(table, written.path)
    return Ingested(blobs.seal(written), table.n_rows, profile.model_dump_json().encode())


def describe_builtin(name: str) -> bytes:
    stored = {"id": name, "name": name, "created_at": "1970-01-01T00:00:00Z", "n_bytes": 0}
    return to_json(stored | builtin_profile(name).model_dump())
