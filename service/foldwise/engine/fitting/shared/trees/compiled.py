"""How the kernels for trees and for boosting are compiled."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Inner functions allocate nothing, so they can do without reference counts, which are atomic and slow.
# `_nrt` is private to Numba. Without it, forests on five real tables take 1.5 to 2.6 times as long.
INNER: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def entry(function: Function) -> Function:
    """Compiles a function that Python calls, and caches it with all that it calls."""
    # Numba watches only the function's own file. The cache is named after the function, so a name that
    # follows every file in its folder and in this one keeps it from serving old callees.
    folders = sorted({Path(__file__).parent, Path(function.__code__.co_filename).parent})
    sources = b"".join(path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    function.__qualname__ += f"_{sha256(sources).hexdigest()[:12]}"
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def called(function: Function) -> Function:
    """Compiles an inner function that does enough work to outweigh passing its arguments."""
    return cast(Function, njit(**INNER)(function))


def inlined(function: Function) -> Function:
    return cast(Function, njit(forceinline=True, **INNER)(function))
