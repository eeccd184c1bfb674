"""The store as the event loop uses it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from foldwise.storage.database import Database
from foldwise.storage.datasets import StoredDatasets
from foldwise.storage.evaluations import StoredEvaluations

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Store:
    def __init__(self, root: Path, quota: int) -> None:
        self.database = Database(root, quota)
        self.folders = self.database.folders
        self.datasets = StoredDatasets(self.database)
        self.evaluations = StoredEvaluations(self.database)
        self._thread = ThreadPoolExecutor(1, "store")

    async def do(self, operation: Callable[[*Args], T], *arguments: *Args) -> T:
        """Runs one operation on the store's own thread, after all that were asked for before it."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, operation, *arguments)

    def close(self) -> None:
        self._thread.shutdown()
        self.database.close()
