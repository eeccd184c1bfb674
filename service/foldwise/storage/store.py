"""The store as the event loop uses it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from foldwise.errors import FoldwiseError, UnavailableError
from foldwise.storage.database import Database
from foldwise.storage.datasets import StoredDatasets
from foldwise.storage.evaluations import StoredEvaluations
from foldwise.storage.scratch import Scratch

T = TypeVar("T")
Args = TypeVarTuple("Args")
RETRY_SECONDS = 1


class Store:
    def __init__(self, root: Path, quota: int) -> None:
        self._database = Database(root, quota)
        with ExitStack() as opened:
            opened.callback(self._database.close)
            self.datasets = StoredDatasets(self._database)
            self.evaluations = StoredEvaluations(self._database)
            opened.pop_all()
        self._retry: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "store")

    def scratch(self, owner: str, name: str) -> Scratch:
        return Scratch(name, owner, self._database.folders)

    async def do(self, operation: Callable[[*Args], T], *arguments: *Args) -> T:
        """Runs one operation on the store's own thread, after all that were asked for before it."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, operation, *arguments)
        finally:
            if self._database.log_holds_deleted and not self._retry:
                self._retry = asyncio.create_task(self._keep_forgetting())

    async def check_room(self) -> None:
        """Raises `storage_full` if the disk has no room for new work."""
        if not await self.do(self._database.reserve.disk_has_room):
            raise UnavailableError(
                "The server's disk is full. Reading and deleting still work.", code="storage_full"
            )

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._thread.shutdown()
        self._database.close()

    async def _keep_forgetting(self) -> None:
        """Empties the log of deleted rows as soon as the program that is reading it lets go."""
        while self._database.log_holds_deleted:
            await asyncio.sleep(RETRY_SECONDS)
            with suppress(FoldwiseError):
                await self.do(self._database.forget_deleted)
        self._retry = None
