"""The service beside a plain FastAPI wrapper, and how its time and memory grow with the table."""

import http.client
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import joblib
import orjson

from benchmarks.harness import (
    medians,
    memory_of,
    plain_service,
    print_table,
    seconds,
    service,
    store,
    watched,
)
from benchmarks.workloads import SMALL, amounts
from tests.runtime.watching import alive, computing
from tests.samples import IRIS, endless
from tests.server import eventually

N_CLIENTS, SECONDS, ROUNDS = 8, 2, 3


def post(connection, path, body=b""):
    connection.request("POST", path, body)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    response.read()


def connect(client):
    """The clients share the cores with the servers, so they are the leanest that Python has."""
    return closing(http.client.HTTPConnection(client.base_url.host, client.base_url.port))


def requests_per_second(client, calls):
    def keep_calling(_):
        with connect(client) as connection:
            done = 0
            while time.perf_counter() < started + SECONDS:
                post(connection, *calls[done % len(calls)])
                done += 1
            return done

    started = time.perf_counter()
    with ThreadPoolExecutor(N_CLIENTS) as threads:
        return sum(threads.map(keep_calling, range(N_CLIENTS))) / (time.perf_counter() - started)


def throughput(server, plain):
    bodies = [each.request(each.table()) | {"data": store(server, each.table())} for each in SMALL]
    ours = [("/v1/evaluations", orjson.dumps(body)) for body in bodies]
    theirs = [(f"/evaluations?workload={at}",) for at in range(len(SMALL))]
    mixes = {"the three below in turn": slice(None)} | {
        each.name: slice(at, at + 1) for at, each in enumerate(SMALL)
    }
    for name, mix in mixes.items():
        rates = [
            (requests_per_second(server.client, ours[mix]), requests_per_second(plain, theirs[mix]))
            for _ in range(ROUNDS)
        ]
        our_rate, their_rate = (sorted(each)[ROUNDS // 2] for each in zip(*rates, strict=True))
        yield (
            f"8 clients, {name}",
            f"{our_rate:.0f}/s",
            f"{their_rate:.0f}/s",
            f"{our_rate / their_rate:.1f}x",
        )


def million_splits(server, plain):
    with connect(server.client) as ours, connect(plain) as theirs:
        our_time, their_time = medians(
            lambda: post(ours, "/v1/splits", b'{"n_samples": 1000000}'),
            lambda: post(theirs, "/splits?n_samples=1000000"),
        )
    return (
        "5 folds of a million rows, both index lists",
        f"{our_time * 1000:.0f} ms",
        f"{their_time * 1000:.0f} ms",
        f"{their_time / our_time:.1f}x",
    )


def under_long_fits(server):
    """The slowest of several tries, while fits that never end hold every worker."""
    client, waits, stops = server.client, [], []
    for _ in range(3):
        held = client.submit(**endless(cv={"n_splits": 2 * joblib.cpu_count()}))
        eventually(lambda: len(computing(server.workers())) == joblib.cpu_count())
        waits += [seconds(lambda: client.evaluate(data=IRIS)) for _ in range(5)]
        fitting, started = computing(server.workers()), time.perf_counter()
        client.post(f"{held}/cancel")
        eventually(lambda fitting=fitting: not any(map(alive, fitting)))
        stops.append(time.perf_counter() - started)
    yield "A default evaluation of iris", f"{max(waits) * 1000:.0f} ms", "2 s"
    yield "From a cancel until its processes are gone", f"{max(stops) * 1000:.0f} ms", "1 s"


def growth(server):
    def evaluation(n_rows):
        body = {"data": store(server, amounts(n_rows, 50)()), "target": "y", "models": [{"type": "ridge"}]}
        return lambda: server.client.post("/v1/evaluations", json=body).raise_for_status()

    small, large = evaluation(100_000), evaluation(1_000_000)
    small_time, large_time = medians(small, large)
    yield (
        "Time, over that of 100,000 rows",
        f"{large_time / small_time:.1f}x ({large_time * 1000:.0f} ms)",
        "12x",
    )
    peak = max(watched(lambda: [large() for _ in range(5)], lambda: memory_of(server)))
    yield "Peak memory of all processes, over the table's size", f"{peak / (1_000_000 * 51 * 8):.1f}x", "4x"


def main():
    with service() as server:
        with plain_service("benchmarks.plain_wrapper:app", workers=joblib.cpu_count()) as plain:
            print_table(
                ["Work", "Foldwise", "Plain FastAPI", "Ratio"],
                [million_splits(server, plain), *throughput(server, plain)],
            )
        print_table(["While long fits hold every worker", "Slowest", "At most"], under_long_fits(server))
        print_table(["1,000,000 x 50, ridge, 5 folds", "Measured", "At most"], growth(server))


if __name__ == "__main__":
    main()
