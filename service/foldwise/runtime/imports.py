"""Quicker imports at the start of a process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For a block, such as one of imports, whose objects all stay. Collecting among them would only delay it."""
    gc.disable()
    try:
        yield
    finally:
        # Nor does the collector visit them later, which in a forked process would copy their pages.
        gc.freeze()
        gc.enable()
