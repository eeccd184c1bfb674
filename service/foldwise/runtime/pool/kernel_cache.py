"""Where Numba keeps the kernels that it has compiled."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from foldwise.errors import StartupError

VARIABLE = "NUMBA_CACHE_DIR"
PACKAGE = Path(__file__).parents[2]


def choose_folder(fallback: Path) -> None:
    """Points Numba, which must not be imported yet, at a folder that it can write to."""
    named = os.environ.pop(VARIABLE, None)
    if not named and os.access(PACKAGE, os.W_OK):
        return
    for folder in (Path(named or os.path.expanduser("~/.cache/foldwise")), fallback / "kernels"):  # noqa: PTH111
        with suppress(OSError):
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            TemporaryFile(dir=folder).close()
            os.environ[VARIABLE] = str(folder.absolute())
            return
    raise StartupError(
        f"Compiled kernels cannot be written to {fallback}. Set {VARIABLE} to a writable folder."
    )


def clear() -> None:
    for file in Path(os.environ.get(VARIABLE, PACKAGE)).rglob("*.nb[ic]"):
        with suppress(OSError):
            file.unlink()
