"""Who gets a worker next.

Requests take turns at the regular slots, one task at a time. A task can run for minutes, though, so
there are also reserve slots, which open only to a request that has had to wait.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from enum import Enum

RESERVE_SLOTS = 2
PATIENCE = 0.1


class Slot(Enum):
    REGULAR = "regular"
    RESERVE = "reserve"
    BULK = "bulk"
    """The one reserve slot that work on a large input may take, so that the other stays free for small work."""


@dataclass(eq=False)
class Ticket:
    """One request's claim on the workers, and the time that it has had on them."""

    heavy: bool = False
    arrived: float = field(default_factory=time.monotonic)
    on_reserve: bool = False
    regular_slots: int = 0
    _running: int = 0
    _since: float = 0.0
    _spent: float = 0.0
    _deadline: tuple[float, Callable[[], None]] | None = None
    _alarm: asyncio.TimerHandle | None = None

    def set_deadline(self, seconds: float, expire: Callable[[], None]) -> None:
        self._deadline = seconds, expire

    @contextmanager
    def running(self) -> Iterator[None]:
        """The clock runs while any task does, so that waiting costs nothing."""
        if not self._running:
            self._since = time.monotonic()
            if self._deadline:
                seconds, expire = self._deadline
                self._alarm = asyncio.get_running_loop().call_later(max(seconds - self._spent, 0), expire)
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._spent += time.monotonic() - self._since
                if self._alarm:
                    self._alarm.cancel()


@dataclass(eq=False)
class _Waiter:
    granted: asyncio.Future[Slot]
    fit: bool
    since: float


class Scheduler:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._taken = dict.fromkeys(Slot, 0)
        # In the order of their turns: a ticket goes to the back each time that it is served.
        self._waiting: dict[Ticket, deque[_Waiter]] = {}
        self._tick: asyncio.TimerHandle | None = None

    @property
    def n_waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    def resize(self, slots: int) -> None:
        self.slots = slots
        self._serve_regular()

    @asynccontextmanager
    async def turn(self, ticket: Ticket, fit: bool) -> AsyncIterator[Slot]:
        """A fit's length cannot be known from its size, so a heavy request's fits never get a reserve slot."""
        waiter = _Waiter(asyncio.get_running_loop().create_future(), fit, time.monotonic())
        self._waiting.setdefault(ticket, deque()).append(waiter)
        self._serve_regular()
        self._serve_reserve(only=ticket)
        self._keep_ticking()
        try:
            yield await waiter.granted
        finally:
            if waiter.granted.cancelled():
                self._forget(ticket, waiter)
            else:
                self._count(ticket, waiter.granted.result(), -1)
                self._serve_regular()
                # Others get the slot at the next tick, so a small request can keep it from task to task.
                self._serve_reserve(only=ticket)

    def _serve_regular(self) -> None:
        while self._waiting and self._taken[Slot.REGULAR] < self.slots:
            self._grant(next(iter(self._waiting)), Slot.REGULAR)

    def _serve_reserve(self, only: Ticket | None = None) -> None:
        # Newest first: long work that looks small has to be tried before it is known, and a burst of it
        # must not stand before a later small request.
        tickets = [only] if only else sorted(self._waiting, key=lambda ticket: -ticket.arrived)
        for ticket in tickets:
            while ticket in self._waiting and (slot := self._reserve_for(ticket)):
                ticket.on_reserve = True
                self._grant(ticket, slot)

    def _reserve_for(self, ticket: Ticket) -> Slot | None:
        first = self._waiting[ticket][0]
        if self._taken[Slot.RESERVE] + self._taken[Slot.BULK] >= RESERVE_SLOTS:
            return None
        if not ticket.on_reserve and time.monotonic() - first.since < PATIENCE:
            return None
        if ticket.heavy:
            return None if first.fit or self._taken[Slot.BULK] else Slot.BULK
        # A request that has a regular slot is being served, and more slots than cores would only slow it.
        return None if ticket.regular_slots else Slot.RESERVE

    def _grant(self, ticket: Ticket, slot: Slot) -> None:
        waiters = self._waiting.pop(ticket)
        waiter = waiters.popleft()
        if waiters:
            self._waiting[ticket] = waiters
        if not waiter.granted.cancelled():
            self._count(ticket, slot, 1)
            waiter.granted.set_result(slot)

    def _count(self, ticket: Ticket, slot: Slot, change: int) -> None:
        self._taken[slot] += change
        ticket.regular_slots += change * (slot is Slot.REGULAR)

    def _forget(self, ticket: Ticket, waiter: _Waiter) -> None:
        if waiter in self._waiting.get(ticket, ()):
            self._waiting[ticket].remove(waiter)
            if not self._waiting[ticket]:
                del self._waiting[ticket]

    def _keep_ticking(self) -> None:
        if self._waiting and not self._tick:
            self._tick = asyncio.get_running_loop().call_later(PATIENCE / 2, self._on_tick)

    def _on_tick(self) -> None:
        self._tick = None
        self._serve_reserve()
        self._keep_ticking()
