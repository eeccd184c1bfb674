"""A service for one client.

It runs under a keeper: `keep` in a process of its own, out of reach of the terminal's signals. The keeper
waits for a byte of input, or for the end of it, which comes however the caller's process ends. It then kills the
service and removes its folder.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from foldwise.client.interrupts import stop_as_on_ctrl_c
from foldwise.errors import UnavailableError

# -P keeps the user's folder off the import path.
PYTHON = (sys.executable, "-P")


@contextmanager
def private_service() -> Iterator[tuple[str, str]]:
    """Its URL and its key, which keeps this machine's other users out."""
    key, owner = secrets.token_urlsafe(), os.getpid()
    settings = {"FOLDWISE_API_KEYS": f"private:{key}", "FOLDWISE_DASK_SCHEDULER": ""}
    with subprocess.Popen(
        [*PYTHON, "-c", f"from {__name__} import keep; keep()"],
        env=os.environ | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        bufsize=0,  # A buffer has a lock, which a forked process would find held for ever.
    ) as keeper:
        assert keeper.stdin and keeper.stdout
        try:
            url = _announced_url(keeper.stdout)
            # A full pipe would stall the service.
            threading.Thread(target=_discard, args=[keeper.stdout], daemon=True).start()
            yield url, key
        finally:
            # A process that the caller has forked may hold the pipe open, and comes here too when it ends.
            if os.getpid() == owner:
                with suppress(BrokenPipeError):
                    keeper.stdin.write(b"\n")
                keeper.wait()


def _announced_url(log: IO[bytes]) -> str:
    last = b""
    for last in log:
        if b'"listening"' in last:
            return str(json.loads(last)["url"])
    raise UnavailableError(f"The private service did not start. {last.decode(errors='replace').strip()}")


def _discard(log: IO[bytes]) -> None:
    with suppress(ValueError):  # The log is closed once the keeper has ended.
        while log.read(1 << 16):
            pass


def keep() -> None:
    stop_as_on_ctrl_c()
    with tempfile.TemporaryDirectory(prefix="foldwise-") as folder:
        service = subprocess.Popen(
            [*PYTHON, "-m", "foldwise", "serve", "--port", "0"],
            env=os.environ | {"FOLDWISE_DATA_DIR": folder},
            stdin=subprocess.DEVNULL,
            stderr=sys.stdout,
        )
        # The log must end when the service does, so our own copy of that pipe goes.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        with suppress(KeyboardInterrupt):
            sys.stdin.read(1)
        _kill_tree(service.pid)
        service.wait()


def _kill_tree(pid: int) -> None:
    """There is nothing to save, so no reason to wait for a drain. Each is stopped first, so that it forks no more."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()
