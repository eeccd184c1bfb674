"""What the readers of all file formats share."""

from dataclasses import dataclass

from foldwise.errors import check_limit
from foldwise.settings import Limits
from foldwise.tables.inference.table import UntypedTable


@dataclass(frozen=True)
class ParsedFile:
    """Untyped columns, and what was decided to get them. None where the format has no such choice."""

    format: str
    untyped: UntypedTable
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skipped_lines: int = 0


def check_unpacked(n_bytes: int, limits: Limits) -> None:
    what, fix = "Unpacked, the file's bytes number at least", "Send fewer rows or columns."
    check_limit(what, n_bytes, limits.max_upload_bytes, "max_upload_bytes", fix)
