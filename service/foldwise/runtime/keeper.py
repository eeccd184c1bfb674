"""The process that a private service runs under, out of reach of the terminal's signals.

It waits for a byte of input, or for the end of it, which comes however the caller's process ends. It then kills the
service and removes its folder. The service's start waits for this module's imports, so they are few.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

from foldwise.runtime.interrupts import stop_as_on_ctrl_c

# -P keeps the user's folder off the import path.
PYTHON = (sys.executable, "-P")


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


if __name__ == "__main__":
    keep()
