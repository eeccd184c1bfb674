"""The process that workers are forked from. It imports and compiles once, so a new worker is warm at once.

It leads a process group of its own, and kills that group when the server's end of its socket closes.
That holds however the server died, and reaches a worker that is deep inside C.
"""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from foldwise.runtime.imports import lasting_objects
from foldwise.runtime.pool import wire


def main() -> None:
    control, interim = (socket.socket(fileno=int(each)) for each in sys.argv[1:3])
    try:
        _fork_interim_server(control, interim)
        _warm_up(control, kernels="kernels" in sys.argv, preload="preload" in sys.argv)
        _fork_on_request(control)
    except Exception:
        sys.excepthook(*sys.exc_info())
    _end_all()


def _fork_interim_server(control: socket.socket, interim: socket.socket) -> None:
    """Starts a copy of this process without kernels, which forks the workers while this one compiles."""
    with lasting_objects():
        # First, since pydantic searches every loaded module for the docstrings of the schemas' fields.
        import foldwise.schemas.history  # noqa: F401
        from foldwise.runtime.tasks.warmup import do_without_kernels

    with interim:
        if os.fork() == 0:
            try:
                control.close()
                do_without_kernels()
                signal.signal(signal.SIGCHLD, signal.SIG_IGN)
                _fork_on_request(interim)
            finally:
                os._exit(0)


def _warm_up(control: socket.socket, kernels: bool, preload: bool) -> None:
    from foldwise.runtime.tasks import warmup
    from foldwise.runtime.tasks.kernels import load_kernels

    def while_compiling() -> None:
        control.sendall(wire.COMPILING)
        if preload:
            warmup.preload()

    # A first compilation takes a while, and the server may die meanwhile. The watcher ends before any worker.
    warm = threading.Event()
    watcher = threading.Thread(target=_watch_server, args=(os.getppid(), warm))
    watcher.start()
    try:
        with lasting_objects():
            if kernels:
                load_kernels(warmup.evaluate_once, while_compiling)
            else:
                warmup.do_without_kernels()
                warmup.evaluate_once()
            if preload:
                warmup.preload()
    finally:
        warm.set()
        watcher.join()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    control.sendall(wire.WARM)


def _watch_server(server: int, warm: threading.Event) -> None:
    while not warm.wait(0.2):
        if os.getppid() != server:
            _end_all()


def _fork_on_request(control: socket.socket) -> None:
    from foldwise.runtime.pool.worker import serve

    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork() == 0:
                try:
                    control.close()
                    os.dup2(1, 2)  # What C libraries print can quote the data, and so goes nowhere too.
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    # When memory runs out, Linux should pick a worker, not the server.
                    with suppress(OSError):
                        Path("/proc/self/oom_score_adj").write_text("1000")
                    serve(connection)
                finally:
                    os._exit(0)


def _end_all() -> NoReturn:
    os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    main()
