"""Looks at a server's workers from outside, as an operator would."""

import time
from contextlib import suppress

import psutil


def alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def computing(processes):
    """Those that are on a core, or waiting for one, at each of several looks."""
    for _ in range(4):
        processes = [process for process in processes if _is_running(process)]
        time.sleep(0.05)
    return processes


def _is_running(process):
    with suppress(psutil.Error):
        return process.status() == psutil.STATUS_RUNNING
    return False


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
