"""The shape of a diagnostic."""

from collections.abc import Sequence
from typing import Any, Literal

from foldwise.errors import quoted
from foldwise.schemas.requests import DiagnosticCode

DiagnosticDict = dict[str, Any]
"""The fields of the schema `Diagnostic`, ready to be written as JSON."""
NAMED_AT_MOST = 5


def warning(
    code: DiagnosticCode | Literal["unseen_category", "folds_differ"],
    message: str,
    columns: Sequence[str] = (),
) -> DiagnosticDict:
    return {"code": code, "severity": "warning", "message": message, "columns": list(columns)}


def info(code: DiagnosticCode, message: str, columns: Sequence[str] = ()) -> DiagnosticDict:
    return warning(code, message, columns) | {"severity": "info"}


def listed(names: Sequence[str]) -> str:
    shown = [quoted(name) for name in names[:NAMED_AT_MOST]]
    if len(names) > NAMED_AT_MOST:
        shown.append(f"{len(names) - NAMED_AT_MOST:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
