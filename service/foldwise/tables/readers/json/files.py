"""Files of JSON records, and JSON Lines."""

import io
import re
from array import array
from dataclasses import replace
from typing import Any

from foldwise.errors import InvalidDataError, MalformedBodyError
from foldwise.settings import Limits
from foldwise.tables.inference.table import UntypedTable
from foldwise.tables.readers.json.inline import load_json
from foldwise.tables.readers.json.records import columns_of_lists, columns_of_rows
from foldwise.tables.readers.parsed import ParsedFile
from foldwise.tables.table import check_size

_TWO_LINES = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def read_json(text: bytes, limits: Limits) -> ParsedFile:
    if _TWO_LINES.match(text):
        return _read_lines(text, limits)
    try:
        return ParsedFile("json", _table_in(load_json(text, limits), limits))
    except MalformedBodyError as error:
        raise InvalidDataError(error.detail) from None


def _read_lines(text: bytes, limits: Limits) -> ParsedFile:
    rows, lines, number = [], array("q"), 0
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(text), "utf-8"), 1):
        try:
            if not line.isspace():
                rows.append(load_json(line.rstrip().encode(), limits))
                lines.append(number)
        except MalformedBodyError as error:
            raise InvalidDataError(error.detail.replace("at line 1 ", f"at line {number} ")) from None
        check_size(len(rows), 1, limits)
    untyped = replace(columns_of_rows(rows, limits, None), place=lambda row: f"line {lines[row]}")
    return ParsedFile("jsonl", untyped, skipped_lines=number - len(rows))


def _table_in(document: Any, limits: Limits) -> UntypedTable:
    """A list of records, alone or as an object's only list, or `columns` beside a list of lists."""
    if isinstance(document, list):
        return columns_of_rows(document, limits, None)
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    names, cells = lists.get("columns"), lists.get("values", lists.get("data"))
    if names is not None and cells is not None and all(isinstance(name, str) for name in names):
        return columns_of_lists(names, cells, limits, None)
    tables = [value for value in lists.values() if value and isinstance(value[0], dict)]
    if len(tables) == 1:
        return columns_of_rows(tables[0], limits, None)
    if any(isinstance(value, list | dict) for value in document.values()):
        raise InvalidDataError(
            'The JSON holds no single table. Send a list of one object per row, such as [{"a": 1}].'
        )
    return columns_of_rows([document], limits, None)
