"""Spreads the work on a large table over a few threads. Arrow and NumPy release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

import joblib

T = TypeVar("T")
MIN_CELLS = 500_000
"""Below this, starting threads costs more than it saves."""
MOST_THREADS = 4
"""Each holds a column's temporary arrays, and other workers need cores too."""


class Map(Protocol):
    def __call__(self, function: Callable[..., T], /, *iterables: Iterable[Any]) -> Iterator[T]: ...


@contextmanager
def spread(n_cells: int) -> Iterator[Map]:
    """A stand-in for `map`. No thread outlives the block, so the process can still be forked."""
    if n_cells < MIN_CELLS:
        yield lambda function, *iterables: map(function, *iterables)
        return
    pool = ThreadPoolExecutor(min(joblib.cpu_count(), MOST_THREADS))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
