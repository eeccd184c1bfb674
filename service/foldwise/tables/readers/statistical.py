"""SPSS, Stata and SAS files, with their value labels and missing codes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat

from foldwise.errors import InvalidDataError
from foldwise.schemas.data import ReadingOptions
from foldwise.settings import Limits
from foldwise.tables.readers.columnar import from_arrow
from foldwise.tables.readers.parsed import ParsedFile, check_unpacked
from foldwise.tables.table import check_size, loose

READERS: dict[str, Callable[..., Any]] = {
    "spss": pyreadstat.read_sav,
    "stata": pyreadstat.read_dta,
    "sas": pyreadstat.read_sas7bdat,
    "sas_xport": pyreadstat.read_xport,
}
_NAMES = {"spss": "SPSS", "stata": "Stata"}


def read_statistical(path: Path, kind: str, options: ReadingOptions, limits: Limits) -> ParsedFile:
    read = partial(READERS[kind], path, output_format="dict", encoding=options.encoding)
    as_codes = {loose(name) for name, each in (options.types or {}).items() if each == "number"}
    try:
        _, about = read(metadataonly=True)
        # Some files do not state their length, so the reading has a bound of its own.
        width = max(about.number_columns, 1)
        _check_size(about.number_rows or 0, width, limits)
        most = min(limits.max_rows, limits.max_cells // width, limits.max_upload_bytes // (8 * width))
        cells, about = read(row_limit=0 if about.number_rows else most + 1)
        _check_size(about.number_rows, width, limits)
        columns = {}
        for name in list(cells):
            labels = {} if loose(name) in as_codes else about.variable_value_labels.get(name, {})
            columns[name] = _column(cells.pop(name), labels, about.readstat_variable_types[name])
        table = pa.table(columns)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, TypeError):
        raise InvalidDataError(
            f"The {_NAMES.get(kind, 'SAS')} file is damaged or cut short, or "
            "its text is in another encoding than it states. Export it again, or set `encoding`."
        ) from None
    return from_arrow(kind, table)


def _check_size(n_rows: int, width: int, limits: Limits) -> None:
    check_size(n_rows, width, limits)
    check_unpacked(8 * n_rows * width, limits)


def _column(cells: list[Any], labels: dict[Any, str], stored_as: str) -> pa.Array:
    """A column's labels if every value has one. A scale with labels only at its ends stays numbers."""
    array = pa.array(cells, from_pandas=True)
    if labels and all(labels.get(value) for value in set(cells) - {None, ""}):
        return pa.array([labels.get(cell) for cell in cells], pa.large_string())
    return array.cast(pa.float32()) if stored_as == "float" and pa.types.is_floating(array.type) else array
