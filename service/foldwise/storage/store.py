"""The store as the event loop uses it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from foldwise.storage.database import Database
from foldwise.storage.datasets import StoredDatasets
from foldwise.storage.evaluations import StoredEvaluations
from foldwise.storage.scratch import Scratch

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Store:
    def __init__(self, root: Path, quota: int) -> None:
        self._database = Database(root, quota)
        self.datasets = StoredDatasets(self._database)
        self.evaluations = StoredEvaluations(self._database)
        self._thread = ThreadPoolExecutor(1, "store")

    def scratch(self, owner: str, name: str) -> Scratch:
        return Scratch(name, owner, self._database.folders)

    async def do(self, operation: Callable[[*Args], T], *arguments: *Args) -> T:
        """Runs one operation on the store's own thread, after all that were asked for before it."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, operation, *arguments)

    def close(self) -> None:
        self._thread.shutdown()
        self._database.close()
