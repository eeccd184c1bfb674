"""Responses made from bytes that are already JSON, or already a file."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

import orjson
from fastapi import Response
from fastapi.responses import StreamingResponse

from foldwise.storage import blobs
from foldwise.storage.blobs import Blob

JSON, PROBLEM = "application/json", "application/problem+json"
CHUNK = 1 << 20
EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
Headers = Mapping[str, str] | None


def json_response(answer: object, status: int = 200, headers: Headers = None) -> Response:
    return Response(orjson.dumps(answer), status, headers, JSON)


def problem_response(problem: dict[str, Any], headers: Headers = None) -> Response:
    status = problem["status"]
    return Response(
        orjson.dumps(problem), status, {**EXTRA_HEADERS.get(status, {}), **(headers or {})}, PROBLEM
    )


def blob_response(blob: Blob, media_type: str = JSON, headers: Headers = None) -> Response:
    """A file is mapped now, so it may be deleted before it has been sent."""
    return pieces_response([blobs.view(blob)], media_type, 200, headers)


def pieces_response(
    pieces: list[bytes | memoryview], media_type: str, status: int, headers: Headers
) -> Response:
    length = sum(map(len, pieces))
    if length <= 4 * CHUNK:
        return Response(b"".join(pieces), status, headers, media_type)

    async def chunks() -> AsyncIterator[bytes | memoryview]:
        for piece in pieces:
            for start in range(0, len(piece), CHUNK):
                yield piece[start : start + CHUNK]

    return StreamingResponse(chunks(), status, {"Content-Length": str(length), **(headers or {})}, media_type)


def attachment(filename: str) -> dict[str, str]:
    """The name must be made of ids and model names alone, which need no escaping."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
