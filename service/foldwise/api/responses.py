"""Responses made from bytes that are already JSON, or already a file."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import StreamingResponse

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob

JSON, PROBLEM = "application/json", "application/problem+json"
# A reader who stalls keeps about this much in memory.
CHUNK = 256 << 10
STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
ExtraHeaders = Mapping[str, str] | None


def json_response(answer: object, status: int = 200, headers: ExtraHeaders = None) -> Response:
    return Response(orjson.dumps(answer), status, headers, JSON)


def problem_response(problem: dict[str, Any], headers: ExtraHeaders = None) -> Response:
    status = problem["status"]
    return Response(
        orjson.dumps(problem), status, {**STATUS_HEADERS.get(status, {}), **(headers or {})}, PROBLEM
    )


def blob_response(blob: Blob, media_type: str = JSON, headers: ExtraHeaders = None) -> Response:
    """Sends a blob. A file is mapped now, so it may be deleted before it has been sent."""
    return pieces_response([blobs.view(blob)], media_type, 200, headers)


def pieces_response(
    pieces: list[bytes | memoryview], media_type: str, status: int, headers: ExtraHeaders
) -> Response:
    length = sum(map(len, pieces))
    if length <= CHUNK:
        return Response(b"".join(pieces), status, headers, media_type)

    async def chunks() -> AsyncIterator[bytes | memoryview]:
        for piece in pieces:
            for start in range(0, len(piece), CHUNK):
                yield piece[start : start + CHUNK]

    return StreamingResponse(chunks(), status, {"Content-Length": str(length), **(headers or {})}, media_type)


def attachment(filename: str) -> dict[str, str]:
    """The header of a download. Its name must be made of ids and model names, which need no escaping."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
