"""A service for one client. It runs under `runtime/keeper.py`, which ends it when the client goes."""

import json
import os
import secrets
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from foldwise.errors import UnavailableError
from foldwise.runtime.keeper import PYTHON


@contextmanager
def private_service() -> Iterator[tuple[str, str]]:
    """Its URL and its key, which keeps this machine's other users out."""
    key, owner = secrets.token_urlsafe(), os.getpid()
    settings = {"FOLDWISE_API_KEYS": f"private:{key}", "FOLDWISE_DASK_SCHEDULER": ""}
    with subprocess.Popen(
        [*PYTHON, "-m", "foldwise.runtime.keeper"],
        env={"FOLDWISE_PRELOAD": "false"} | os.environ | settings,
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
