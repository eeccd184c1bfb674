"""Short ways to make and read tables."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from foldwise.schemas.data import ReadingOptions
from foldwise.settings import Limits
from foldwise.tables.readers.files import read_file
from foldwise.tables.readers.json.inline import split_body

LIMITS = Limits()


def inline(columns, limits=LIMITS, **options):
    data = {"columns": list(columns), "values": list(zip(*columns.values(), strict=True)), **options}
    return split_body(json.dumps({"data": data}).encode(), limits)[1]


def column(cells, **options):
    return inline({"x": cells}, **options).columns[0]


def read(content, limits=LIMITS, **options):
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, "table.dat", ReadingOptions(**options), limits)


def cells(table):
    return {each.name: each.cells(each.values) for each in table.columns}


def described(table):
    """Everything that the engine sees, in a form that compares equal where cells are missing."""
    return [
        (
            each.name,
            each.type,
            repr(each.values.tolist()),
            each.levels and each.levels.to_pylist(),
            each.doubt,
        )
        for each in table.columns
    ]
