"""Short ways to make and read tables."""

import io
import json
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat
import xlwt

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
            each.ambiguity,
        )
        for each in table.columns
    ]


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def xls(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(rows, object)):
        sheet.write(row, column, cell)
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=1_000)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def feather(columns):
    file = io.BytesIO()
    pyarrow.feather.write_feather(pa.table(columns), file)
    return file.getvalue()


def statistical(kind, columns, **options):
    with TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{kind}")(pd.DataFrame(columns), f"{folder}/table", **options)
        return Path(folder, "table").read_bytes()
