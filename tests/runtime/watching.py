"""Looks at a server's workers from outside, as an operator would."""

import json
import socket
import time
from contextlib import suppress

import psutil

SLOW_SPLITS = {"n_samples": 10, "cv": {"strategy": "bootstrap", "n_repeats": 1_000_000}, "indices": "none"}


def alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def computing(processes):
    """Those that are on a core, or waiting for one, at the quietest of several looks. Fits can take turns."""
    looks = []
    for _ in range(4):
        looks.append([process for process in processes if statuses([process]) == [psutil.STATUS_RUNNING]])
        time.sleep(0.05)
    return min(looks, key=len)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def statuses(processes):
    """The status of each that still exists."""
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found.append(process.status())
    return found


def metric(client, name):
    return sum(
        float(line.split()[-1]) for line in client.get("/metrics").text.splitlines() if line.startswith(name)
    )


def answers(result):
    """A result without its timings."""
    return result | {"models": [model | {"seconds": 0} for model in result["models"]]}


def lengthy(**more):
    """Some seconds of work in many fits, which no shared path shortens."""
    model = {"type": "extra_trees", "params": {"n_estimators": 60, "max_leaf_nodes": 1000}}
    return {"data": {"dataset": "wine"}, "models": [model], "cv": {"n_repeats": 8}} | more


def unread_answer(client, path, body):
    """A connection on which the answer to this request has begun to arrive, and is not being read."""
    content, url = json.dumps(body), client.base_url
    connection = socket.create_connection((url.host, url.port), timeout=120)
    head = f"POST {path} HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: {client.headers['Authorization']}"
    connection.sendall(f"{head}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode())
    connection.recv(1, socket.MSG_PEEK)
    return connection
