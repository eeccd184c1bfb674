"""What the benchmarks share: a live service, interleaved timing, and a table to print."""

import io
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from statistics import median

import httpx
import psutil

from tests.server import Client, Server, eventually


@contextmanager
def service(**settings):
    with tempfile.TemporaryDirectory() as folder, Server(folder, **settings) as server:
        yield server


@contextmanager
def plain_service(app, workers=1):
    """A client of a peer: an ordinary FastAPI application under uvicorn, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        app,
        f"--port={port}",
        f"--workers={workers}",
        "--log-level=error",
    ]
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (
        subprocess.Popen(command, env=os.environ | one_thread) as process,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        try:
            eventually(lambda: _answers(client), 60)
            yield client
        finally:
            process.terminate()


def _answers(client):
    with suppress(httpx.TransportError):
        return client.get("/openapi.json").is_success


def store(server, frame):
    """The `data` that names this frame as an uploaded dataset."""
    file = io.BytesIO()
    frame.to_parquet(file, index=False)
    return {"dataset": server.client.upload(file.getvalue(), "table.parquet")["id"]}


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def medians(*calls, rounds=3, budget=4.0, settle=0.0):
    """Each call's median time, warm. They take turns, and quick ones take more of them.

    `settle` is a pause before each, in which the threads that another left spinning go to sleep.
    """
    for call in calls:
        call()
    times, until = [], time.perf_counter() + budget
    while len(times) < rounds or (len(times) < 25 and time.perf_counter() < until):
        times.append([time.sleep(settle) or seconds(call) for call in calls])
    return [median(each) for each in zip(*times, strict=True)]


def memory_of(server):
    """Of all its processes together. A page that several share counts once."""
    total = 0
    for process in [psutil.Process(server.process.pid), *server.descendants()]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def watched(call, probe, every=0.01):
    """What `probe` returned, again and again, while the call ran."""
    readings, done = [], threading.Event()

    def watch():
        while not done.wait(every):
            readings.append(probe())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return readings


def print_table(header, rows):
    """Markdown, each row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
