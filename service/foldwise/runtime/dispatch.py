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
# How long a task may hold a reserve lane before its request counts as heavy and starts it again elsewhere.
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
        """Work other than fitting, which runs on this machine."""
        await self._workers.warmed()
        return await _in_turn(self._local.turns, ticket, False, lambda lane: self._workers.run(call))

    async def fit(self, ticket: Ticket, task: Fit, plan: Parcel, progress: Progress) -> Parcel:
        """`progress` hears 0 when the task starts."""

        def start(lane: Lane) -> Awaitable[Parcel]:
            progress(0)
            return (self._fitter if lane is Lane.REGULAR else self._local).fit(task, plan, progress)

        return await _in_turn(self._fitter.turns, ticket, True, start)

    def forget(self, plan: Parcel) -> None:
        self._fitter.forget(plan)

    async def close(self) -> None:
        for fitter in {self._local, self._fitter}:
            await fitter.close()


async def _in_turn(turns: Turns, ticket: Ticket, fit: bool, start: Callable[[Lane], Awaitable[T]]) -> T:
    losses = 0
    while True:
        try:
            async with turns.turn(ticket, fit) as lane:
                with ticket.running():
                    return await asyncio.wait_for(
                        start(lane), PROBATION_SECONDS if lane is Lane.RESERVE else None
                    )
        except TimeoutError:
            ticket.heavy = True
        except WorkerLostError:
            losses += 1
            if losses == TRIES:
                raise
