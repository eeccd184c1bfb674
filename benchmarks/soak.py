"""Many clients with mixed work against a service on loopback, while its workers are killed at random."""

import argparse
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil

from benchmarks.harness import memory_of, print_table, seconds, service
from tests.runtime.watching import answers, lengthy, metric
from tests.samples import IRIS, endless, inline, mixed_table
from tests.server import Client, eventually

KILL_EVERY = 3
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
    return answers(client.evaluate(**REQUESTS[at]))


def not_waiting(client, at):
    return answers(client.outcome(client.submit(**REQUESTS[at]))["result"])


def uploading(client, _):
    dataset = client.upload(FILE)["id"]
    path = client.submit(data={"dataset": dataset}, target="y")
    client.delete(f"/v1/datasets/{dataset}").raise_for_status()
    return answers(client.outcome(path)["result"])["models"]


def splitting(client, at):
    return client.splits(n_samples=20_000, cv={"seed": at})


def cancelling(client, _):
    path = client.submit(**ENDLESS)
    time.sleep(0.2)
    return client.post(f"{path}/cancel").json()["status"]


ACTIONS = [waiting, waiting, waiting, not_waiting, not_waiting, uploading, splitting, cancelling]


def keep_working(url, seed, until, expected):
    """Counts each answer against the one that an undisturbed service gave."""
    tally, chance = Counter(), random.Random(seed)
    with Client(url) as client:
        while time.monotonic() < until:
            action, at = chance.choice(ACTIONS), chance.randrange(len(REQUESTS))
            try:
                tally["right" if action(client, at) == expected[action, at] else "wrong"] += 1
            except (AssertionError, TypeError, httpx.HTTPError) as failure:
                tally["lost"] += 1
                print(action.__name__, str(failure)[:300])
    return tally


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()
    with (
        service() as server,
        ProcessPoolExecutor(1) as prober,
        ThreadPoolExecutor(options.clients + 2) as threads,
    ):
        client = server.client
        expected = {
            (action, at): action(client, at) for action in set(ACTIONS) for at in range(len(REQUESTS))
        }
        until = time.monotonic() + options.seconds
        # A process of its own, so that the clients' interpreter lock is not what is measured.
        health = prober.submit(health_times, server.url, until)
        memory = threads.submit(keep_reading, lambda: memory_of(server), until, 1)
        kills = threads.submit(keep_killing, server, until)
        tallies = threads.map(
            lambda seed: keep_working(server.url, seed, until, expected), range(options.clients)
        )
        tally = sum(tallies, Counter())
        eventually(lambda: metric(client, "foldwise_queue_length") == 0)
        fifths = [f"{np.median(part) / 2**20:,.0f}" for part in np.array_split(memory.result(), 5)]
        figures = {
            "Answers equal to an undisturbed service's": f"{tally['right']:,}",
            "Wrong answers": tally["wrong"],
            "Lost or failed": tally["lost"],
            "Responses with a 5xx status": server.log().count('"status": 5'),
            "Workers killed": kills.result(),
            "`/health`, 99th percentile": f"{np.percentile(health.result(), 99) * 1000:.0f} ms",
            "Memory of all processes in each fifth of the run, median MiB": ", ".join(fifths),
        }
    print_table([f"{options.clients} clients for {options.seconds} s", "Measured"], figures.items())


def health_times(url, until):
    with Client(url) as client:
        return keep_reading(lambda: seconds(lambda: client.get("/health").raise_for_status()), until, 0.05)


if __name__ == "__main__":
    main()
