"""Runs a request's tasks: each in its turn, here or on a cluster, and again if its worker dies."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from foldwise.errors import WorkerLostError
from foldwise.runtime.parcels import Parcel
from foldwise.runtime.turns import Lane, Ticket, Turns
from foldwise.runtime.workers import Progress, Workers

T = TypeVar("T")
Fit = Callable[[Parcel], Parcel]
TRIES = 3
# How long a fit may hold a reserve lane before its evaluation counts as heavy and starts it again elsewhere.
PROBATION_SECONDS = 1.0


class Fitter(Protocol):
    """Where fits run."""

    turns: Turns

    @property
    def ready(self) -> bool: ...

    async def fit(self, task: Fit, plan: Parcel, progress: Progress) -> Parcel: ...

    def forget(self, plan: Parcel) -> None:
        """Lets go of whatever was kept for this plan's fits."""

    async def close(self) -> None: ...


class LocalFitter:
    def __init__(self, workers: Workers, turns: Turns) -> None:
        self._workers, self.turns = workers, turns

    @property
    def ready(self) -> bool:
        return self._workers.ready

    async def fit(self, task: Fit, plan: Parcel, progress: Progress) -> Parcel:
        return await self._workers.run(partial(task, plan), progress)

    def forget(self, plan: Parcel) -> None:
        """Local workers map the plan's files, and keep nothing."""

    async def close(self) -> None:
        self._workers.close()


class Dispatcher:
    def __init__(self, workers: Workers, lanes: int, cluster: Fitter | None) -> None:
        self._workers = workers
        self._local = LocalFitter(workers, Turns(lanes))
        self._fitter = cluster or self._local

    @property
    def ready(self) -> bool:
        return self._local.ready and self._fitter.ready

    @property
    def n_waiting(self) -> int:
        return sum(fitter.turns.n_waiting for fitter in {self._local, self._fitter})

    async def run(self, ticket: Ticket, call: Callable[[], T]) -> T:
        """Work other than fitting. Its length is bounded by its input, and it runs on this machine."""

        async def attempt() -> T:
            await self._workers.warmed()
            async with self._local.turns.turn(ticket, fit=False):
                with ticket.running():
                    return await self._workers.run(call)

        return await _retried(attempt)

    async def fit(self, ticket: Ticket, task: Fit, plan: Parcel, progress: Progress) -> Parcel:
        """`progress` hears 0 when the task starts."""

        async def attempt() -> Parcel:
            while True:
                async with self._fitter.turns.turn(ticket, fit=True) as lane:
                    progress(0)
                    if lane is Lane.REGULAR:
                        with ticket.running():
                            return await self._fitter.fit(task, plan, progress)
                    try:
                        with ticket.running():
                            return await asyncio.wait_for(
                                self._local.fit(task, plan, progress), PROBATION_SECONDS
                            )
                    except TimeoutError:
                        ticket.heavy = True

        return await _retried(attempt)

    def forget(self, plan: Parcel) -> None:
        self._fitter.forget(plan)

    async def close(self) -> None:
        for fitter in {self._local, self._fitter}:
            await fitter.close()


async def _retried(attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(TRIES - 1):
        try:
            return await attempt()
        except WorkerLostError:
            continue
    return await attempt()
