"""Warm worker processes, any one of which can be killed without touching the others.

The pools in the standard library, loky and pebble cannot promise that, so this one is our own.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import psutil

from foldwise.errors import WorkerLostError, memory_exceeded
from foldwise.runtime.pool import wire
from foldwise.settings import MIB

T = TypeVar("T")
ProgressCallback = Callable[[int], None]
WATCH_EVERY = 0.1
# An idle worker that holds more than this is replaced, which hands the memory back.
IDLE_MEMORY = 768 * MIB
# There is a worker for each core, so none may start threads of its own.
ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ],
    "1",
)
# Importing Arrow otherwise starts a thread, and only a process with one thread is safe to fork.
FORKABLE = {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
# glibc otherwise unmaps each large temporary array, and the next one faults its pages in again.
# Without this, ridge takes 1.7 times as long on the Ames houses, and 1.4 times on the diamonds.
KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(32 * MIB), "MALLOC_TRIM_THRESHOLD_": str(64 * MIB)}


def default_memory_cap() -> int:
    """Half of what the machine, or its container, has."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total // 2


class ForkServer:
    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FOLDWISE_")}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "foldwise.runtime.pool.forkserver", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=KEEP_PAGES | inherited | ONE_THREAD | FORKABLE,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._control.setblocking(False)
        self.warm = asyncio.ensure_future(asyncio.get_running_loop().sock_recv(self._control, 1))

    async def fork(self) -> "Worker":
        if not await asyncio.shield(self.warm):
            raise ConnectionError("The fork server died while warming up.")
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MIB)
            try:
                socket.send_fds(self._control, [b"!"], [theirs.fileno()])
                theirs.close()
                return Worker(psutil.Process(await wire.next_message(reader)), reader, writer)
            except BaseException:
                writer.close()
                raise

    def close(self) -> None:
        self.warm.cancel()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._control.close()


@dataclass(eq=False)
class Worker:
    process: psutil.Process
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    over_cap: bool = False
    started: bool = False
    """Whether it took up the last call that it was sent."""

    async def call(self, call: Callable[[], object], progress: ProgressCallback | None) -> tuple[int, object]:
        self.started = False
        self.writer.write(wire.encode(call))
        await wire.next_message(self.reader)
        self.started = True
        while True:
            kind, value = await wire.next_message(self.reader)
            if kind != wire.PROGRESS:
                return kind, value
            if progress:
                progress(value)

    def memory(self) -> int:
        """The bytes that the process holds, less mapped tables, whose pages the system can drop."""
        try:
            usage = self.process.memory_info()
        except psutil.Error:
            return 0
        return int(usage.rss - getattr(usage, "shared", 0))

    def kill(self) -> None:
        with suppress(psutil.Error):
            self.process.kill()
        self.writer.transport.abort()


class Workers:
    """Runs calls at once, forking as needed. How many run together is for the caller to decide."""

    def __init__(
        self,
        count: int,
        memory_cap: int,
        on_restart: Callable[[str], None] = lambda why: None,
        fork_server: ForkServer | None = None,
    ) -> None:
        self._count, self._memory_cap, self._on_restart = count, memory_cap, on_restart
        self._fork_server = fork_server or ForkServer()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self.ready = False
        self._watcher = asyncio.create_task(self._watch())

    async def warmed(self) -> None:
        with suppress(OSError):
            await asyncio.shield(self._fork_server.warm)

    async def run(self, call: Callable[[], T], progress: ProgressCallback | None = None) -> T:
        """Runs a call in a worker. Cancelling kills that worker, and so frees its core."""
        while self._idle:
            worker = self._idle.pop()
            try:
                return await self._run_on(worker, call, progress)
            except WorkerLostError:
                # A worker that was already dying says nothing about the call.
                if worker.started:
                    raise
        return await self._run_on(await self._fork(), call, progress)

    async def _run_on(self, worker: Worker, call: Callable[[], T], progress: ProgressCallback | None) -> T:
        self._busy.add(worker)
        try:
            kind, value = await worker.call(call, progress)
        except (EOFError, OSError, RuntimeError):
            self._discard(worker, "memory" if worker.over_cap else "died")
            raise memory_exceeded() if worker.over_cap else worker_lost() from None
        except BaseException:
            self._discard(worker, "stopped")
            raise
        finally:
            self._busy.discard(worker)
        if not worker.over_cap:
            self._idle.append(worker)
        if kind == wire.RAISED:
            raise cast(Exception, value)
        return cast(T, value)

    def close(self) -> None:
        self._watcher.cancel()
        for worker in [*self._idle, *self._busy]:
            worker.kill()
        self._fork_server.close()

    async def _fork(self) -> Worker:
        if self._fork_server.process.poll() is not None:
            self.ready = False
            self._fork_server.close()
            self._fork_server = ForkServer()
        try:
            return await self._fork_server.fork()
        except (EOFError, OSError, RuntimeError, psutil.Error):
            await asyncio.sleep(WATCH_EVERY)  # Long enough for a dying fork server to be seen dead.
            raise worker_lost() from None

    def _discard(self, worker: Worker, why: str) -> None:
        worker.kill()
        self._on_restart(why)

    async def _watch(self) -> None:
        while True:
            for worker in self._busy:
                if worker.memory() > self._memory_cap:
                    worker.over_cap = True
                    worker.kill()
            for worker in list(self._idle):
                if worker.reader.at_eof() or worker.memory() > IDLE_MEMORY:
                    self._idle.remove(worker)
                    self._discard(worker, "died" if worker.reader.at_eof() else "recycled")
            with suppress(WorkerLostError):
                while len(self._idle) + len(self._busy) < self._count:
                    spare = await self._fork()
                    self._idle.insert(0, spare)
                self.ready = True
            await asyncio.sleep(WATCH_EVERY)


def worker_lost() -> WorkerLostError:
    return WorkerLostError(
        "A worker process died each time that it ran this work. The data or a parameter may crash a library, "
        "or the machine may be out of memory."
    )
