"""How `foldwise evaluate` ends."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

PASSED, FAILED, REFUSED, UNAVAILABLE, INTERRUPTED = 0, 1, 2, 3, 130
KEY_VARIABLE = "FOLDWISE_API_KEY"
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class CommandError(Exception):
    def __init__(self, message: str, exit_code: int = REFUSED) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def stop_as_on_ctrl_c() -> None:
    """So that a cancelled CI job or a closed terminal cleans up too. What `nohup` ignores stays ignored."""
    for stop in STOPS:
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds one interruption back until the block ends. A second takes effect at once."""
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        if held:
            raise KeyboardInterrupt
        held.append(number)

    before = {stop: signal.signal(stop, hold) for stop in STOPS}
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
    if held:
        signal.raise_signal(held[0])
