"""How loops are compiled: `compiled` for one that stands alone, and `entry` for one with inner functions."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite.binding import parse_assembly  # type: ignore[import-untyped]
from numba import njit, version_info
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])


class _InnerLibrary(JITCodeLibrary):
    """Holds a function that only compiled code calls, and leaves it to the entry to make machine code of it.

    Numba would do so for each function with all that it calls, and so take 1.4 times as long to compile.
    """

    def _optimize_final_module(self) -> None:
        """Does nothing, since the entry is optimised as a whole."""

    def _finalize_final_module(self) -> None:
        """Loads only the variable in which Numba goes on to record the function's environment."""
        whole = self._final_module
        wanted = [str(each) for each in whole.global_variables if "NumbaEnv" in each.name]
        self._final_module = parse_assembly("\n".join(wanted))
        JITCodeLibrary._finalize_final_module(self)
        self._final_module = whole


class _InnerCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _InnerLibrary(codegen, func.__qualname__)  # type: ignore[no-untyped-call]
        return Compiler.compile_extra(self, func)


# Inner functions allocate nothing, so they can do without reference counts, which are atomic and slow.
# `_nrt` is private to Numba. Without it, forests on five real tables take 1.5 to 2.6 times as long.
INNER: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    # It overrides private methods, so it serves only the release that it was tested with.
    "pipeline_class": _InnerCompiler if version_info.short == (0, 68) else Compiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compiles a loop. Callers pass writable C-ordered arrays, as any other kind would be compiled afresh."""
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    jit = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(Function, jit(function))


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


def fused(function: Function) -> Function:
    """Compiles an inner function whose products may be fused with additions, and so round once."""
    return cast(Function, njit(fastmath={"contract"}, **INNER)(function))


def vectorised(function: Function) -> Function:
    """Compiles an inner function whose sums may be reordered too."""
    return cast(Function, njit(fastmath={"reassoc", "contract"}, **INNER)(function))
