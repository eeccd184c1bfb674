"""Fits on a Dask cluster, from a Dask worker's side.

Dask cannot stop a running task, so each fit runs in one of our own worker processes, which can be killed.
"""

import asyncio
import pickle
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import cast

from distributed import Worker, WorkerPlugin, get_worker

from foldwise.errors import FoldwiseError, UnavailableError
from foldwise.runtime.pool.payload import Payload
from foldwise.runtime.pool.workers import Workers, default_memory_cap
from foldwise.storage import blobs

PLAN, TABLE, PLUGIN = "plan", "table", "foldwise"
CHECK_EVERY = 0.1
# A server that dies cannot recall its files.
FORGET_AFTER = 600


@dataclass(frozen=True)
class RemoteFit:
    task: bytes
    """The task, pickled so that neither the scheduler nor the Dask worker need import the engine."""
    shipment: str
    plan: Payload
    """The plan without its content, which is in the shipment."""
    versions: dict[str, str]


class Node(WorkerPlugin):
    name, idempotent = PLUGIN, True

    def __init__(self, memory_cap: int | None) -> None:
        self._memory_cap = memory_cap

    async def setup(self, worker: Worker) -> None:
        self.folder = Path(worker.local_directory) / PLUGIN
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.last_used: dict[str, float] = {}
        self.whole: set[str] = set()
        self.workers = Workers(worker.state.nthreads, self._memory_cap or default_memory_cap())
        self._tidier = asyncio.create_task(self._keep_tidy())

    async def teardown(self, worker: Worker) -> None:
        self._tidier.cancel()
        self.workers.close()
        blobs.remove(self.folder)

    def drop(self, shipment: str) -> None:
        self.whole.discard(shipment)
        self.last_used.pop(shipment, None)
        blobs.remove(self.folder / shipment)

    async def _keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(FORGET_AFTER / 10)
            for shipment, used in list(self.last_used.items()):
                if time.monotonic() - used > FORGET_AFTER:
                    self.drop(shipment)


async def run_fit(order: RemoteFit, key: str) -> Payload | FoldwiseError | str:
    """The result, or the error, or else this worker's address if it needs the shipment first."""
    worker = get_worker()
    node = _node(worker)
    if order.versions != versions():
        detail = f"A Dask worker has {versions()}, and the server {order.versions}. Install the same on both."
        return UnavailableError(detail, code="version_mismatch")
    if order.shipment not in node.whole:
        return str(worker.address)
    folder = node.folder / order.shipment
    plan = replace(
        order.plan, content=blobs.File(folder / PLAN), table=order.plan.table and blobs.File(folder / TABLE)
    )
    fitting = asyncio.create_task(node.workers.run(partial(_fit, order.task, plan)))
    try:
        while not fitting.done() and worker.state.tasks[key].state != "cancelled":
            node.last_used[order.shipment] = time.monotonic()
            await asyncio.wait([fitting], timeout=CHECK_EVERY)
        return fitting.result() if fitting.done() else str(worker.address)
    except FoldwiseError as error:
        return error
    finally:
        fitting.cancel()


def _fit(task: bytes, plan: Payload) -> Payload:
    fitted: Payload = pickle.loads(task)(plan)
    return fitted


@cache
def versions() -> dict[str, str]:
    """The versions of the packages that decide the answers."""
    return {name: version(name) for name in ("foldwise", "scikit-learn")}


# The server calls these through `Client.run`, which passes the worker by this name.


def holds(shipment: str, dask_worker: Worker) -> bool:
    return shipment in _node(dask_worker).whole


def receive(shipment: str, name: str, start: int, chunk: bytes, dask_worker: Worker) -> None:
    node = _node(dask_worker)
    node.last_used[shipment] = time.monotonic()
    (node.folder / shipment).mkdir(exist_ok=True)
    with (node.folder / shipment / name).open("ab" if start else "wb") as file:
        file.write(chunk)


def complete(shipment: str, dask_worker: Worker) -> None:
    _node(dask_worker).whole.add(shipment)


def drop(shipment: str, dask_worker: Worker) -> None:
    _node(dask_worker).drop(shipment)


def _node(worker: Worker) -> Node:
    return cast(Node, worker.plugins[PLUGIN])
