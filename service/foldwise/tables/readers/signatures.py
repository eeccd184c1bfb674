"""File formats by their first bytes: those that are read, and those that are refused by name."""

import re
from pathlib import Path

from foldwise.errors import InvalidDataError, quoted

_BINARY = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR[1E][\x00-\x08\x15]",
    "feather": rb"ARROW1\x00\x00",
    "spss": rb"\$FL[23]@\(#\)",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "sas_xport": rb"HEADER RECORD\*{7}LIB",
}
_REFUSED = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar(?:\x00|  \x00)",
    "compressed with bzip2": rb"BZh\d1AY&SY",
    "compressed with xz": rb"\xfd7zXZ",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "an SQLite database": rb"SQLite format 3\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (?:Jet|ACE)",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an R data file": rb"RD[XA][23]\n|X\n\x00\x00\x00",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\x00-\x08\x11]|ORC\n[\x00-\x08]",
    "a Feather file of version 1": rb"FEA1.*\x00",
    "an Arrow stream": rb"\xff{4}..\x00\x00",
    "a SAS catalogue": rb"\x00{12}\xc2\xea\x81\x63",
    "an SPSS portable file": rb".{40}ASCII SPSS PORT FILE",
}
_TEXT = {
    "arff": rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s",
    "json": rb'(?:\s|//[^\r\n]*+)*+(?:\[\s*+[\[\]{]|\{\s*+["}])',
    # A line with two pairs, or more, is needed to tell `1 2:30` from a number beside a time.
    "libsvm": rb"(?:\s|#[^\r\n]*+)*+(?:[-+.\d]++(?: qid:\d++)?(?: \d++:\S++)?[ \t\r]*+\n){0,100}"
    rb"[-+.,\deE]++(?:[ \t]++qid:\d++)?(?:[ \t]++(?:0|[1-9]\d*+):[-+.\deE]++){2,}+\s*?(?:[\r\n#]|\Z)",
}
_REFUSED_TEXT = {
    "a web page": rb"(?i)\s*+<(?:!doctype|html|table)",
    "an XML document": rb"\s*+<\?xml",
    "Markdown": rb"\s*+```",
}
_SEND = (
    "Send delimited text, xlsx, xls, Parquet, Feather, JSON, JSON Lines, ARFF, libsvm, SPSS, Stata or SAS, "
    "plain, gzipped or alone in a zip."
)


def binary_format(path: Path, filename: str) -> str | None:
    """The file's format, or None if it may be text."""
    with path.open("rb") as file:
        opening = file.read(512)
    if name := _first_match(_REFUSED, opening):
        raise refused_format(filename, name)
    return _first_match(_BINARY, opening)


def text_format(text: bytes, filename: str) -> str:
    if name := _first_match(_REFUSED_TEXT, text):
        raise refused_format(filename, name)
    return _first_match(_TEXT, text) or "delimited"


def refused_format(filename: str, name: str) -> InvalidDataError:
    return InvalidDataError(f"The file {quoted(filename)} is {name}, not a table that can be read. {_SEND}")


def unknown_format(filename: str, tried: str) -> InvalidDataError:
    return InvalidDataError(
        f"The file {quoted(filename)} is not a table in a known format, nor text in {tried}. If it is text in "
        f"another encoding, such as `shift_jis`, `gbk` or `utf-16-le`, set `encoding`. {_SEND}"
    )


def _first_match(signatures: dict[str, bytes], opening: bytes) -> str | None:
    return next((name for name, pattern in signatures.items() if re.match(pattern, opening, re.DOTALL)), None)
