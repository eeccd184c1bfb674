"""From an uploaded file to a typed table and its profile. A format is told by content, not by name."""

import gzip
import math
import re
import zlib
from dataclasses import replace
from encodings import normalize_encoding
from pathlib import Path

from charset_normalizer import from_bytes

from foldwise.errors import InvalidDataError, quoted
from foldwise.schemas.data import Profile, ReadAs, ReadingOptions
from foldwise.settings import MIB, Limits
from foldwise.tables.inference.table import type_table
from foldwise.tables.profile import profile, shown_spellings
from foldwise.tables.readers.arff import read_arff
from foldwise.tables.readers.csv.delimited import read_delimited
from foldwise.tables.readers.excel import read_workbook
from foldwise.tables.readers.json.files import read_json
from foldwise.tables.readers.parquet import read_parquet
from foldwise.tables.readers.parsed import ParsedFile, check_unpacked
from foldwise.tables.table import Table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GZIP = b"\x1f\x8b"
_WORKBOOKS = {b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_PARQUET = re.compile(rb"PAR[1E][\x00-\x08\x15]")
_ARFF = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_JSON = re.compile(rb'(?:\s|//[^\r\n]*+)*+(?:\[\s*+[\[\]{]|\{\s*+["}])')
_NO_TABLE = re.compile(rb"\s*+(?:<!doctype|<html|<\?xml|%PDF-|```)", re.IGNORECASE)
_BINARY = re.compile(rb"[\x02-\x08\x0e-\x19]|(?:[^\x00]\x00){2}")


def read_file(path: Path, filename: str, options: ReadingOptions, limits: Limits) -> tuple[Table, Profile]:
    """The file's table and profile. `path` is in a scratch folder, where a gzipped file is unpacked."""
    compressed = _opening(path).startswith(_GZIP)
    parsed, encoding = _read(_gunzipped(path, limits) if compressed else path, filename, options, limits)
    typed = type_table(parsed.untyped, options, options.decimal)
    read_as = ReadAs(
        format=parsed.format,
        compression="gzip" if compressed else None,
        encoding=encoding,
        delimiter=parsed.delimiter,
        decimal=typed.decimal or ("." if parsed.delimiter else None),
        header=parsed.header,
        sheet=parsed.sheet,
        skipped_lines=parsed.skipped_lines,
        missing_values=typed.missing_values,
        date_formats=typed.date_formats,
        merged_spellings={name: shown_spellings(each) for name, each in typed.merged_spellings.items()},
        types={column.name: column.type for column in typed.table.columns},
    )
    given = options.model_dump(include=set(ReadingOptions.model_fields), exclude_none=True)
    return replace(typed.table, read_with=given), profile(typed.table, read_as)


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _gunzipped(path: Path, limits: Limits) -> Path:
    unpacked = path.with_name(path.name + ".unpacked")
    try:
        with gzip.open(path) as packed, unpacked.open("wb") as file:
            while chunk := packed.read(MIB):
                check_unpacked(file.tell() + len(chunk), limits)
                file.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidDataError("The gzip file is damaged or cut short. Compress and send it again.") from None
    return unpacked


def _read(
    path: Path, filename: str, options: ReadingOptions, limits: Limits
) -> tuple[ParsedFile, str | None]:
    opening = _opening(path)
    if _PARQUET.match(opening):
        return read_parquet(path, limits), None
    if kind := _WORKBOOKS.get(opening[:4]):
        return read_workbook(path, kind, options, limits), None
    text, encoding = _as_utf8(path.read_bytes(), filename, options.encoding)
    if _NO_TABLE.match(text) or len(_BINARY.findall(text[:4096])) > 2:
        raise _no_table(filename)
    if options.delimiter is None and _ARFF.match(text):
        return read_arff(text, limits), encoding
    if options.delimiter is None and _JSON.match(text):
        return read_json(text, limits), encoding
    return read_delimited(text, options, limits), encoding


def _as_utf8(raw: bytes, filename: str, given: str | None) -> tuple[bytes, str]:
    """The file's text as UTF-8, and the encoding that it had."""
    allowed = [normalize_encoding(given.lower()).removesuffix("_sig")] if given else _ENCODINGS
    # With next to nothing to score, the library takes the first encoding that fits every byte. Its scores
    # can put cp1252 before valid UTF-8, as they do for a typographic minus.
    match = from_bytes(
        raw, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=allowed, preemptive_behaviour=False
    ).best()
    if match is None and given:
        raise InvalidDataError(
            f"The file is not text in the encoding {quoted(given)}, or there is none such. Try `utf-8`, "
            "`utf-16-le` or `cp1252`, or leave `encoding` out.",
            pointer="/encoding",
        )
    if match is None:
        raise _no_table(filename)
    unchanged = match.encoding == "utf_8" and not match.bom
    return raw if unchanged else str(match).encode(), match.encoding.replace("_", "-")


def _no_table(filename: str) -> InvalidDataError:
    return InvalidDataError(
        f"The file {quoted(filename)} is not a table in a known format. Send delimited text, JSON, "
        "JSON Lines, ARFF, Parquet, xlsx or xls, plain or gzipped, with no HTML or Markdown around it. "
        "For unusual text, set `encoding`."
    )
