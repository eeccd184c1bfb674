"""Runs a request's tasks: each in its turn, here or on a cluster, and again if its worker dies."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Protocol, TypeVar

from foldwise.errors import WorkerLostError
from foldwise.runtime.pool.payload import Payload
from foldwise.runtime.pool.scheduler import RESERVE_SLOTS, Scheduler, Slot, Ticket
from foldwise.runtime.pool.workers import ProgressCallback, Workers

T = TypeVar("T")
Fit = Callable[[Payload], Payload]
TRIES = 3
# How long a task may hold a reserve slot before its request counts as heavy and starts it again elsewhere.
PROBATION_SECONDS = 1.0


class Fitter(Protocol):
    """Where fits run."""

    scheduler: Scheduler

    @property
    def ready(self) -> bool: ...

    async def fit(self, task: Fit, plan: Payload, progress: ProgressCallback) -> Payload: ...

    def forget(self, plan: Payload) -> None:
        """Lets go of whatever was kept for this plan's fits."""

    async def close(self) -> None: ...


class LocalFitter:
    def __init__(self, workers: Workers, scheduler: Scheduler) -> None:
        self._workers, self.scheduler = workers, scheduler

    @property
    def ready(self) -> bool:
        return self._workers.ready

    async def fit(self, task: Fit, plan: Payload, progress: ProgressCallback) -> Payload:
        return await self._workers.run(partial(task, plan), progress)

    def forget(self, plan: Payload) -> None:
        """Does nothing, since local workers map the plan's files and keep no copy."""

    async def close(self) -> None:
        self._workers.close()


class Dispatcher:
    def __init__(self, workers: Workers, slots: int, cluster: Fitter | None) -> None:
        self._workers = workers
        self._local = LocalFitter(workers, Scheduler(slots))
        self._fitter = cluster or self._local

    @property
    def ready(self) -> bool:
        return self._local.ready and self._fitter.ready

    @property
    def n_waiting(self) -> int:
        return sum(fitter.scheduler.n_waiting for fitter in {self._local, self._fitter})

    @property
    def window(self) -> int:
        """How many of one request's tasks may be under way: enough that no worker waits for the next."""
        return 2 * self._fitter.scheduler.slots + RESERVE_SLOTS

    async def run(self, ticket: Ticket, call: Callable[[], T]) -> T:
        """Runs work other than fitting, always on this machine."""
        await self._workers.warmed()
        return await _in_turn(self._local.scheduler, ticket, False, lambda slot: self._workers.run(call))

    async def fit(self, ticket: Ticket, task: Fit, plan: Payload, progress: ProgressCallback) -> Payload:
        """Runs a task that fits models. `progress` hears 0 when the task starts."""

        def start(slot: Slot) -> Awaitable[Payload]:
            progress(0)
            return (self._fitter if slot is Slot.REGULAR else self._local).fit(task, plan, progress)

        return await _in_turn(self._fitter.scheduler, ticket, True, start)

    def forget(self, plan: Payload) -> None:
        self._fitter.forget(plan)

    async def close(self) -> None:
        for fitter in {self._local, self._fitter}:
            await fitter.close()


async def run_bounded(calls: Iterable[Callable[[], Awaitable[T]]], window: Callable[[], int]) -> list[T]:
    """Returns the calls' results in order. The first failure stops the rest, and is raised once they have."""
    results: dict[int, T] = {}
    running: set[asyncio.Task[None]] = set()

    async def run(at: int, call: Callable[[], Awaitable[T]]) -> None:
        results[at] = await call()

    try:
        async with asyncio.TaskGroup() as group:
            for at, call in enumerate(calls):
                while len(running) >= window():
                    _, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                running.add(group.create_task(run(at, call)))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [results[at] for at in range(len(results))]


async def _in_turn(
    scheduler: Scheduler, ticket: Ticket, fit: bool, start: Callable[[Slot], Awaitable[T]]
) -> T:
    losses = 0
    while True:
        try:
            async with scheduler.turn(ticket, fit) as slot:
                with ticket.running():
                    return await asyncio.wait_for(
                        start(slot), PROBATION_SECONDS if slot is Slot.RESERVE else None
                    )
        except TimeoutError:
            ticket.heavy = True
        except WorkerLostError:
            losses += 1
            if losses == TRIES:
                raise
