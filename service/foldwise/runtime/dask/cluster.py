"""Fits on a Dask cluster, from the server's side. Planning and scoring stay on the server's own workers."""

import asyncio
import pickle
import secrets
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from distributed import Client, Security

from foldwise.errors import FoldwiseError
from foldwise.runtime.dask import node
from foldwise.runtime.pool.dispatch import Fit
from foldwise.runtime.pool.payload import Payload
from foldwise.runtime.pool.scheduler import Scheduler
from foldwise.runtime.pool.workers import ProgressCallback, worker_lost
from foldwise.runtime.telemetry import log
from foldwise.settings import MIB, Settings
from foldwise.storage import blobs
from foldwise.storage.blobs import Blob

LOOK_EVERY = 0.5
CHUNK = 16 * MIB
MOST_FAILED_SENDS = 10


@dataclass(eq=False)
class Shipment:
    """One plan's files, and the nodes that they are on their way to."""

    files: dict[str, Blob]
    name: str = field(default_factory=lambda: secrets.token_hex(16))
    sending: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    failures: int = 0


class ClusterFitter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._shipments: dict[Payload, Shipment] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self.scheduler, self.ready = Scheduler(0), False
        self._start(self._stay_connected())

    async def fit(self, task: Fit, plan: Payload, progress: ProgressCallback) -> Payload:
        """Runs a task on the cluster, and sends the plan's files to any node that it lands on without them."""
        files = {node.PLAN: plan.content} | ({node.TABLE: plan.table} if plan.table else {})
        shipment = self._shipments.setdefault(plan, Shipment(files))
        bare = replace(plan, content=b"", scratch=None)
        order = node.RemoteFit(pickle.dumps(task), shipment.name, bare, node.versions())
        address = None
        while True:
            answer = await self._submit(order, address)
            if isinstance(answer, FoldwiseError):
                raise answer
            if isinstance(answer, Payload):
                return answer
            address = answer
            await self._ship(shipment, address)

    def forget(self, plan: Payload) -> None:
        if shipment := self._shipments.pop(plan, None):
            self._start(self._recall(shipment))

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self._disconnect()

    async def _submit(self, order: node.RemoteFit, address: str | None) -> Payload | FoldwiseError | str:
        client, key = await self._connected(), f"fit-{secrets.token_hex(16)}"
        placing: dict[str, Any] = {"workers": [address], "allow_other_workers": True} if address else {}
        future = None
        try:
            future = client.submit(node.run_fit, order, key, key=key, **placing)
            answer: Payload | FoldwiseError | str = await future
        except (Exception, asyncio.CancelledError) as fault:
            if _is_being_cancelled():
                raise
            log.warning("cluster_task_lost", kind=type(fault).__name__)
            await asyncio.sleep(LOOK_EVERY)
            raise worker_lost() from None
        finally:
            if future:
                future.release()  # The node sees that nobody waits for the task, and kills its process.
        return answer

    async def _ship(self, shipment: Shipment, address: str) -> None:
        if address not in shipment.sending:
            shipment.sending[address] = self._start(self._send(shipment, address))
        await asyncio.shield(shipment.sending[address])

    async def _send(self, shipment: Shipment, address: str) -> None:
        client = await self._connected()
        try:
            # A node that is lost meanwhile needs nothing more: the next try lands on another.
            with suppress(Exception):
                if await self._on(client, address, node.holds, shipment.name):
                    return
                for name, blob in shipment.files.items():
                    content = blobs.view(blob)
                    for start in range(0, len(content), CHUNK):
                        chunk = bytes(content[start : start + CHUNK])
                        await self._on(client, address, node.receive, shipment.name, name, start, chunk)
                await self._on(client, address, node.complete, shipment.name)
                log.info("table_sent", node=address, bytes=sum(map(blobs.size, shipment.files.values())))
                return
            shipment.failures += 1
            if shipment.failures > MOST_FAILED_SENDS:
                raise worker_lost()
            await asyncio.sleep(LOOK_EVERY)
        finally:
            del shipment.sending[address]

    @staticmethod
    async def _on(client: Client, address: str, function: Any, *arguments: Any) -> Any:
        return (await client.run(function, *arguments, workers=[address]))[address]

    async def _recall(self, shipment: Shipment) -> None:
        for sending in list(shipment.sending.values()):
            sending.cancel()
        if self._client:
            with suppress(Exception):  # A node also drops what it has not used for a while.
                await self._client.run(node.drop, shipment.name, on_error="ignore")

    async def _connected(self) -> Client:
        while self._client is None:
            await asyncio.sleep(LOOK_EVERY)
        return self._client

    async def _stay_connected(self) -> None:
        while True:
            try:
                self._client = self._client or await self._connect()
                slots = sum((await asyncio.wait_for(self._client.nthreads(), 10)).values())
            except Exception as fault:
                log.warning("cluster_unreachable", kind=type(fault).__name__)
                slots = 0
                await self._disconnect()
            self.ready = slots > 0
            self.scheduler.resize(slots)
            await asyncio.sleep(LOOK_EVERY)

    async def _connect(self) -> Client:
        settings = self._settings
        security = settings.dask_tls_ca_file and Security(
            require_encryption=True,
            tls_ca_file=str(settings.dask_tls_ca_file),
            tls_client_cert=settings.dask_tls_cert and str(settings.dask_tls_cert),
            tls_client_key=settings.dask_tls_key and str(settings.dask_tls_key),
        )
        client: Client = await Client(
            settings.dask_scheduler, asynchronous=True, security=security, set_as_default=False, timeout=10
        )
        await client.register_plugin(node.Node(settings.worker_memory_bytes))
        return client

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(Exception):
                await client.close(timeout=2)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        chore = asyncio.create_task(work)
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)
        return chore


def _is_being_cancelled() -> bool:
    """Whether the cancellation is ours. Dask raises one of its own when it loses a task."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
