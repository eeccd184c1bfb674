"""The one way that these paths compile a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiles a loop. Callers pass writable C-ordered arrays, as any other kind would be compiled afresh."""
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(Function, jit(function))
