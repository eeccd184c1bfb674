"""Bounds the large answers that one owner has not yet read, each of which holds a file or memory."""

from collections import Counter

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldwise.api.responses import CHUNK
from foldwise.errors import BusyError
from foldwise.settings import GIB


class DownloadLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._unread: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        owner, held = scope.get("user"), 0
        if owner is None:
            return await self._app(scope, receive, send)

        async def send_counted(message: Message) -> None:
            nonlocal held
            if message["type"] == "http.response.start":
                length = int(Headers(raw=message["headers"]).get("content-length", 0))
                if length > CHUNK:
                    self._check(owner, length, scope["app"].state.service.settings.storage_quota_bytes)
                    self._unread[owner] += (held := length)
            await send(message)

        try:
            await self._app(scope, receive, send_counted)
        finally:
            self._unread[owner] -= held

    def _check(self, owner: str, length: int, quota: int) -> None:
        """One answer is always sent, whatever its size."""
        unread, limit = self._unread[owner], min(quota, GIB)
        if unread and unread + length > limit:
            raise BusyError(
                f"You are still being sent answers of {unread:,} bytes, and this one would pass the limit of "
                f"{limit:,}. Read or close those, and try again.",
                code="too_many_downloads",
            )
