"""What must hold of the scheduler, whatever the order in which requests come and go."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from foldwise.runtime.pool.scheduler import RESERVE_SLOTS, Scheduler, Ticket

REQUESTS = st.lists(st.integers(1, 6), min_size=1, max_size=6)


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


class Trial:
    """Tasks that hold their turn until they are told to end."""

    def __init__(self, slots):
        self.scheduler, self.running, self.started, self.tasks = Scheduler(slots), [], [], []

    async def submit(self, request, n_tasks):
        ticket = Ticket(heavy=True)
        self.tasks += [asyncio.create_task(self._task(request, ticket)) for _ in range(n_tasks)]
        await settle()

    async def end_oldest(self):
        self.running[0].set()
        await settle()

    async def _task(self, request, ticket):
        async with self.scheduler.turn(ticket, fit=True):
            self.started.append(request)
            self.running.append(ended := asyncio.Event())
            try:
                await ended.wait()
            finally:
                self.running.remove(ended)


@given(st.integers(1, 4), REQUESTS)
def test_every_task_runs_and_no_slot_idles_or_is_overfilled(slots, requests):
    async def check():
        trial = Trial(slots)
        for request, n_tasks in enumerate(requests):
            await trial.submit(request, n_tasks)
        for left in range(sum(requests), 0, -1):
            assert min(slots, left) <= len(trial.running) <= slots + RESERVE_SLOTS
            await trial.end_oldest()
        assert len(trial.started) == sum(requests) and trial.scheduler.n_waiting == 0

    asyncio.run(check())


@given(st.integers(1, 4), st.integers(10, 30))
def test_a_late_request_does_not_wait_for_all_of_an_earlier_one(slots, n_tasks):
    async def check():
        trial = Trial(slots)
        await trial.submit("early", n_tasks)
        await trial.submit("late", 1)
        await trial.end_oldest()
        await trial.end_oldest()
        assert "late" in trial.started

    asyncio.run(check())


@given(st.integers(1, 4), REQUESTS, st.randoms())
def test_cancelled_tasks_give_back_their_places(slots, requests, random):
    async def check():
        trial = Trial(slots)
        for request, n_tasks in enumerate(requests):
            await trial.submit(request, n_tasks)
        for task in random.sample(trial.tasks, len(trial.tasks)):
            task.cancel()
            if random.random() < 0.5:
                await asyncio.sleep(0)
        await settle()
        assert trial.scheduler.n_waiting == 0
        await trial.submit("next", slots)
        assert len(trial.running) == slots

    asyncio.run(check())


def test_work_waits_for_a_slot_to_appear():
    async def check():
        trial = Trial(0)
        await trial.submit("only", 3)
        assert not trial.running
        trial.scheduler.resize(2)
        await settle()
        assert len(trial.running) == 2

    asyncio.run(check())
