"""Unpacks a gzip file, or the one table in a zip, under the limit on an upload."""

import gzip
import re
import zipfile
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from foldwise.errors import InvalidDataError, quoted
from foldwise.settings import MIB, Limits
from foldwise.tables.readers.parsed import check_unpacked
from foldwise.tables.readers.signatures import binary_format, refused_format

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)

_WORKBOOK_PART = re.compile(r"xl/.*|content\.xml", re.IGNORECASE)
_OTHER_FORMATS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "a Numbers or Pages document",
}
_NO_TABLE = re.compile(
    r"__MACOSX/.*|(?:.*/)?(?:\.[^/]*|(?:readme|licen[cs]e)[^/]*|index)?|.*\.(?:md|pdf|html?|docx?|names)",
    re.IGNORECASE,
)


def unpacked(path: Path, filename: str, limits: Limits) -> tuple[Path, str | None, str | None]:
    """The table's own file, beside `path` if it was packed, its binary format and its compression."""
    compression = kind = _format(path, filename)
    if kind not in ("gzip", "zip"):
        return path, kind, None
    table = path.with_name(path.name + ".unpacked")
    (_gunzip if kind == "gzip" else _unzip)(path, table, limits)
    if (kind := _format(table, filename)) in ("gzip", "zip"):
        raise refused_format(filename, "an archive inside an archive")
    return table, kind, compression


def _format(path: Path, filename: str) -> str | None:
    """As `binary_format`, but telling a workbook from other zip files."""
    if (kind := binary_format(path, filename)) != "zip":
        return kind
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (*ZIP_DAMAGE, OSError):
        raise _damaged_zip() from None
    for member in members:
        if name := _OTHER_FORMATS.get(member.filename):
            raise refused_format(filename, name)
        # zipfile unpacks the other methods without a bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refused_format(filename, "a zip that is compressed by another method than deflate")
    return "xlsx" if any(_WORKBOOK_PART.fullmatch(member.filename) for member in members) else "zip"


def _gunzip(path: Path, table: Path, limits: Limits) -> None:
    try:
        with gzip.open(path) as packed:
            _copy(packed, table, limits)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidDataError("The gzip file is damaged or cut short. Compress and send it again.") from None


def _unzip(path: Path, table: Path, limits: Limits) -> None:
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if not _NO_TABLE.fullmatch(each.filename[-500:])]
        if len(members) != 1:
            names = "".join(f" {quoted(member.filename)}," for member in members[:5])
            raise InvalidDataError(
                f"The zip holds {len(members):,} files that may be tables,{names} and needs to hold one. "
                "Upload the table itself."
            )
        if members[0].header_offset < 0:
            raise _damaged_zip()
        try:
            with archive.open(members[0]) as packed:
                _copy(packed, table, limits)
        except ZIP_DAMAGE:
            raise _damaged_zip() from None


def _copy(packed: IO[bytes] | BufferedIOBase, path: Path, limits: Limits) -> None:
    with path.open("wb") as file:
        while chunk := packed.read(MIB):
            check_unpacked(file.tell() + len(chunk), limits)
            file.write(chunk)


def _damaged_zip() -> InvalidDataError:
    return InvalidDataError(
        "The zip or workbook cannot be opened: it is damaged, cut short or has a password. Save it again."
    )
