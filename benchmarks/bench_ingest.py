"""Taking data in over HTTP: a CSV upload against `pandas.read_csv`, and inline rows against plain FastAPI."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks import harness
from tests.server import Client

MB = 10**6
WORDS = np.array(["basic", "plus", "premium", "family", "student", "trial", "Zürich", "paused"])


def numeric(n_rows):
    values = np.random.default_rng(0).normal(size=(20, n_rows)).round(6)
    return {f"x{index}": column for index, column in enumerate(values)}


def mixed(n_rows):
    """Ids and times that never repeat, days, categories, counts and measurements with gaps."""
    random = np.random.default_rng(0)
    moments = np.datetime64("2015-01-01", "s") + random.integers(0, 3 * 10**8, n_rows)
    columns = {
        "id": np.char.add("C-", random.permutation(n_rows).astype(str)),
        "seen": moments,
        "joined": random.permutation(moments).astype("datetime64[D]"),
    }
    for index in range(3):
        columns[f"kind{index}"] = random.choice(WORDS, n_rows)
        columns[f"count{index}"] = random.integers(0, 5000, n_rows)
        measured = random.normal(50, 20, n_rows).round(4)
        columns[f"size{index}"] = pa.array(measured, mask=random.random(n_rows) < 0.05)
    return columns


def write_csv(path, make, n_bytes):
    options = csv.WriteOptions(quoting_style="none")
    csv.write_csv(pa.table(make(10_000)), path, options)
    csv.write_csv(pa.table(make(10_000 * n_bytes // path.stat().st_size)), path, options)
    return path


def curl(server, *arguments):
    """curl streams from a file, so the client costs next to nothing."""
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "--header", "Expect:", *arguments]
    subprocess.run([*command, server], check=True, stdout=subprocess.DEVNULL)


def upload_row(folder, make):
    large, small = (write_csv(folder / f"{size}.csv", make, size * MB) for size in (100, 10))
    with harness.service() as server:
        upload_large, upload_small = (
            partial(curl, f"{server.url}/v1/datasets", "--form", f"file=@{path}") for path in (large, small)
        )
        # Before the timing, so that no memory kept from an earlier upload counts as idle.
        idle = harness.memory_of(server)
        peak = max(harness.watched(upload_large, partial(harness.memory_of, server))) - idle
        ours, tenth, theirs = harness.medians(upload_large, upload_small, partial(pd.read_csv, large))
    memory = peak / large.stat().st_size
    return (
        make.__name__,
        f"{ours:.2f} s",
        f"{theirs:.2f} s",
        f"{ours / theirs:.1f}x",
        f"{memory:.1f}x",
        f"{ours / tenth:.1f}x",
    )


def slowest_health(url, call):
    with Client(url) as client:
        return max(harness.watched(call, partial(harness.seconds, partial(client.get, "/health"))))


def inline_row(folder):
    rows = pd.DataFrame(numeric(100_000)).to_dict("records")
    body = folder / "rows.json"
    body.write_text(json.dumps({"data": {"rows": rows}, "indices": "none"}))
    sent = ("--header", "Content-Type: application/json", "--data-binary", f"@{body}")
    with harness.service() as server, harness.plain_service("benchmarks.plain_ingest:app") as peer:
        urls = [server.url, str(peer.base_url).rstrip("/")]
        calls = [partial(curl, f"{url}/v1/splits", *sent) for url in urls]
        ours, theirs = harness.medians(*calls)
        waits = [f"{1000 * wait:.0f} ms" for wait in map(slowest_health, urls, calls)]
    return "100,000 x 20", f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x", *waits


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        harness.print_table(
            [
                "100 MB CSV",
                "Upload to profile",
                "`read_csv`",
                "Time to `read_csv`'s",
                "Peak memory to file (under 4x)",
                "Time to 10 MB's (12x at most)",
            ],
            (upload_row(folder, make) for make in (numeric, mixed)),
        )
        harness.print_table(
            [
                "Inline rows",
                "Foldwise",
                "Plain FastAPI",
                "Faster by",
                "Slowest `/health` (100 ms)",
                "The plain route's",
            ],
            [inline_row(folder)],
        )


if __name__ == "__main__":
    main()
