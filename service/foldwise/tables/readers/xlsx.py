"""What the workbook reader does not tell of an xlsx file: its size, and formulas that have no result."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from foldwise.settings import MIB, Limits
from foldwise.tables.readers.parsed import check_unpacked

# A cell that holds something, as opposed to <c r="A1" s="2"/>, which only has a style.
_FILLED_CELL = re.compile(
    rb"""<(?:\w{1,20}:)?c\s[^<>]{0,200}?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]{0,200}>"""
)
# A formula's result is in <v>. It is empty text only where the cell says t="str".
_NO_RESULT = (
    rb'<c r="(\w{2,20})"(?![^<>]*t="str")[^<>]*+><f\b[^<>]*+>(?:[^<>]*+</f>)?(?:<v ?/>|<v>%b</v>)?</c>'
)
_BYTES_PER_CELL = 32
"""What the reader sets aside for every cell between a sheet's corners, filled or not."""
_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


@dataclass
class SheetScan:
    has_merged_cells: bool = False
    uncalculated: str | None = None
    """The first cell whose formula has no result."""


def scan_sheets(path: Path, limits: Limits) -> dict[str, SheetScan]:
    """Each sheet by name. What would unpack past the limit is refused here, since the reader would abort."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
        is_xml = {_WORKBOOK, _LINKS} <= set(archive.namelist())
        # XlsxWriter gives every formula the result 0, and asks for all to be calculated on opening.
        stale = is_xml and b'fullCalcOnLoad="1"' in _whole(archive, _WORKBOOK)
        no_result = re.compile(_NO_RESULT % (b"0?" if stale else b""))
        scans = {}
        for member in archive.infolist():
            # Reading a member to its end also fails if it is longer than it claims.
            with archive.open(member) as content:
                scans[member.filename] = _scan(content, no_result, limits)
        parts = _sheet_parts(archive) if is_xml else {}
    return {name: scans[part] for name, part in parts.items() if part in scans}


def _scan(content: IO[bytes], no_result: re.Pattern[bytes], limits: Limits) -> SheetScan:
    scan, n_rows, columns, tail = SheetScan(), 0, {b""}, b""
    while chunk := content.read(MIB):
        text, tail = tail + chunk, chunk[-512:]
        if cells := _FILLED_CELL.findall(text):
            letters, rows = zip(*cells, strict=True)
            n_rows, columns = max(n_rows, *map(int, set(rows))), columns.union(letters)
        scan.has_merged_cells |= b"mergeCell" in text
        if not scan.uncalculated and b"</f>" in text and (cell := no_result.search(text)):
            scan.uncalculated = cell[1].decode()
    last = max(columns, key=lambda letters: (len(letters), letters))
    n_columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
    check_unpacked(n_rows * n_columns * _BYTES_PER_CELL, limits)
    return scan


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """For each sheet's name, the member that holds its cells."""
    book, links = (ElementTree.fromstring(_whole(archive, name)) for name in (_WORKBOOK, _LINKS))
    targets = {link.get("Id"): str(PurePosixPath("/xl", link.get("Target", "")))[1:] for link in links}
    return {
        sheet.get("name", ""): targets.get(value, "")
        for sheet in book.iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _whole(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as content:
        return content.read(archive.getinfo(name).file_size)  # Without a size, it would unpack any amount.
