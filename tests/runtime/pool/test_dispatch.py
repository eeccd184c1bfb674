"""A round's tasks run a bounded number at a time."""

import asyncio
from functools import partial

import pytest

from foldwise.runtime.pool.dispatch import run_bounded


def test_every_call_runs_and_no_more_than_the_window_at_once():
    running, most = set(), []

    async def task(at):
        running.add(at)
        most.append(len(running))
        for _ in range(at * 7 % 5):
            await asyncio.sleep(0)
        running.remove(at)

    asyncio.run(run_bounded((partial(task, at) for at in range(50)), lambda: 3))
    assert (len(most), max(most), running) == (50, 3, set())


def test_the_first_failure_stops_the_rest():
    started, stopped = [], []

    async def task(at):
        started.append(at)
        if at == 1:
            raise KeyError(at)
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(at)

    with pytest.raises(KeyError):
        asyncio.run(run_bounded((partial(task, at) for at in range(50)), lambda: 3))
    assert len(started) <= 4
    assert sorted(stopped) == [at for at in started if at != 1]
