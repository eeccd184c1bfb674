"""Two owners' mixed work against a service on loopback, while workers are killed, readers stall and the disk fills.

It then times one owner's jobs alone, and beside a flood of the other's work.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import psutil

from benchmarks.harness import memory_of, print_table, seconds
from tests.runtime.watching import answers, lengthy, metric, unread_answer
from tests.samples import IRIS, endless, inline, mixed_table
from tests.server import Client, Server, eventually
from tests.storage.small_disk import small_disk

KILL_EVERY = 3
DISK_MIB = 1024
SETTINGS = {"api_keys": "greedy:greedy,modest:modest", "stall_seconds": 10}
# The shares of the run between which the disk is full.
FULL_DISK = [(0.3, 0.36), (0.62, 0.68)]
KEPT_SHARE = 0.1
TABLE = mixed_table(500)
FILE = TABLE.to_csv(index=False).encode()
REQUESTS = [
    {"data": IRIS, "models": [{"type": "svm"}]},
    {"data": {"dataset": "breast_cancer"}, "cv": {"n_repeats": 2}},
    {
        "data": {"dataset": "diabetes"},
        "models": [{"type": "ridge", "tune": {"grid": {"alpha": [0.1, 1, 10]}}}],
    },
    lengthy(cv={"n_splits": 3}),
    {"data": inline(TABLE), "target": "y"},
]
ENDLESS = endless()


def waiting(client, at):
    return answers(settled(client, client.evaluation(**REQUESTS[at])))


def not_waiting(client, at):
    return answers(settled(client, client.outcome(client.submit(**REQUESTS[at]))))


def uploading(client, _):
    dataset = client.upload(FILE)["id"]
    try:
        path = client.submit(data={"dataset": dataset}, target="y")
    finally:
        client.delete(f"/v1/datasets/{dataset}").raise_for_status()
    return answers(settled(client, client.outcome(path)))["models"]


def settled(client, evaluation):
    """Returns the result. Most evaluations are deleted, and the rest noted, to be read again at the end."""
    assert evaluation["status"] == "succeeded", evaluation["error"]
    if random.random() < KEPT_SHARE:
        client.kept[evaluation["id"]] = hash(json.dumps(evaluation))
    else:
        client.delete(f"/v1/evaluations/{evaluation['id']}").raise_for_status()
    return evaluation["result"]


def splitting(client, at):
    return client.splits(n_samples=20_000, cv={"seed": at})


def cancelling(client, _):
    path = client.submit(**ENDLESS)
    time.sleep(0.2)
    evaluation = client.post(f"{path}/cancel").json()
    assert evaluation["status"] == "cancelled", evaluation


ACTIONS = [waiting, waiting, waiting, not_waiting, not_waiting, uploading, splitting, cancelling]


class Caller(Client):
    def __init__(self, url, owner):
        super().__init__(url, owner)
        self.kept = {}

    def n_lost(self):
        stored = {name: self.get(f"/v1/evaluations/{name}").json() for name in self.kept}
        return sum(hash(json.dumps(stored[name])) != self.kept[name] for name in stored)


def keep_working(caller, seed, until, expected):
    """Counts each answer against the one that an undisturbed service gave."""
    tally, chance = Counter(), random.Random(seed)
    while time.monotonic() < until:
        action, at = chance.choice(ACTIONS), chance.randrange(len(REQUESTS))
        try:
            right = action(caller, at) == expected[action, at]
            tally["right" if right else "wrong"] += 1
            if not right:
                print(action.__name__, at, "gave a wrong answer")
        except (AssertionError, httpx.HTTPError) as failure:
            if "storage_full" in str(failure):
                tally["refused"] += 1
                time.sleep(0.5)
            else:
                tally["failed"] += 1
                print(action.__name__, str(failure)[:300])
    return tally


def keep_stalling(url, until):
    """Asks for 14 MB each second and reads none. Returns how many it asked for."""
    with Client(url, "greedy") as client, ExitStack() as opened:
        stall = partial(unread_answer, client, "/v1/splits", {"n_samples": 400_000})
        return len(keep_reading(lambda: opened.enter_context(stall()), until, 1))


def keep_filling(disk, began, length):
    for start, stop in FULL_DISK:
        time.sleep(max(began + start * length - time.monotonic(), 0))
        keep_reading(disk.fill, began + stop * length, 0.1)
        disk.empty()


def keep_killing(server, until):
    chance, kills = random.Random(0), 0
    while time.monotonic() < until:
        time.sleep(chance.expovariate(1 / KILL_EVERY))
        with suppress(psutil.Error, IndexError):
            chance.choice(server.workers()).kill()
            kills += 1
    return kills


def keep_reading(probe, until, every):
    readings = []
    while time.monotonic() < until:
        readings.append(probe())
        time.sleep(every)
    return readings


def soak(server, disk, callers, length):
    """The last caller is the modest owner's."""
    expected = {
        (action, at): action(callers[0], at) for action in set(ACTIONS) for at in range(len(REQUESTS))
    }
    began = time.monotonic()
    until = began + length
    with ProcessPoolExecutor(1) as prober, ThreadPoolExecutor(len(callers) + 4) as threads:
        # A process of its own, so that the clients' interpreter lock is not what is measured.
        health = prober.submit(health_times, server.url, until)
        memory = threads.submit(keep_reading, lambda: memory_of(server), until, 1)
        kills = threads.submit(keep_killing, server, until)
        stalls = threads.submit(keep_stalling, server.url, until)
        filling = threads.submit(keep_filling, disk, began, length)
        tallies = list(
            threads.map(lambda at: keep_working(callers[at], at, until, expected), range(len(callers)))
        )
        filling.result()
    eventually(lambda: metric(callers[0], "foldwise_queue_length") == 0)
    tally = sum(tallies, Counter())
    requests = [json.loads(line) for line in server.log().splitlines() if '"event": "request"' in line]
    errors = Counter(each["status"] for each in requests if each["status"] >= 500)
    lost, kept = sum(map(Caller.n_lost, callers)), sum(len(each.kept) for each in callers)
    fifths = [f"{np.median(part) / 2**20:,.0f}" for part in np.array_split(memory.result(), 5)]
    return {
        "Answers equal to an undisturbed service's": f"{tally['right']:,}",
        "Of those, the modest owner's": f"{tallies[-1]['right']:,}",
        "Wrong answers": tally["wrong"],
        "Refused for a full disk": tally["refused"],
        "Failed otherwise": tally["failed"],
        "Stored results that were lost or changed": f"{lost} of {kept:,}",
        "Responses with a 5xx status other than 507": errors.total() - errors[507],
        "Workers killed": kills.result(),
        "Readers who stalled": stalls.result(),
        "`/health`, 99th percentile": f"{np.percentile(health.result(), 99) * 1000:.0f} ms",
        "Memory of all processes in each fifth of the run, median MiB": ", ".join(fifths),
    }


def fairness(greedy, modest):
    """Median times of the modest owner's jobs, beside the other's long fits and many short ones, and alone."""
    jobs = {
        "40 forests": (lengthy(), 3),
        "iris, with `refit`": ({"data": IRIS, "refit": True}, 9),
    }

    def times():
        return [
            median(seconds(lambda job=job: modest.evaluate(**job)) for _ in range(rounds))
            for job, rounds in jobs.values()
        ]

    alone = times()
    flood = [greedy.submit(**each) for each in [ENDLESS, lengthy(cv={"n_repeats": 1000})] * 8]
    beside = times()
    for path in flood:
        assert greedy.post(f"{path}/cancel").json()["status"] == "cancelled"
    for name, first, second in zip(jobs, alone, beside, strict=True):
        yield name, f"{first * 1000:,.0f} ms", f"{second * 1000:,.0f} ms", f"{second / first:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disk = stack.enter_context(small_disk(folder / "data", DISK_MIB))
        server = stack.enter_context(Server(folder, disk.command, **SETTINGS))
        owners = ["greedy"] * (options.clients - 1) + ["modest"]
        callers = [stack.enter_context(Caller(server.url, owner)) for owner in owners]
        figures = soak(server, disk, callers, options.seconds)
        print_table([f"{options.clients} clients for {options.seconds} s", "Measured"], figures.items())
        print_table(
            ["One owner's job", "Alone", "Beside another's flood", "Ratio"], fairness(callers[0], callers[-1])
        )


def health_times(url, until):
    with Client(url) as client:
        return keep_reading(lambda: seconds(lambda: client.get("/health").raise_for_status()), until, 0.05)


if __name__ == "__main__":
    main()
