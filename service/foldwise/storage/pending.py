"""Keeps files and their rows in step through any crash.

A file bears the suffix `.pending` while its row is being added or deleted. So only a pending file can be left
over, and any other file without a row shows that the database is not the one that belongs to the files.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldwise.errors import StartupError
from foldwise.storage import blobs
from foldwise.storage.folders import id_of, own_entries

SUFFIX = ".pending"


@contextmanager
def adding(*paths: Path) -> Iterator[list[Path]]:
    """Gives a name for each path. The block puts a file or folder there, syncs it, and commits the row."""
    marked = [_marked(path) for path in paths]
    try:
        with blobs.full_disk_reported():
            yield marked
    except BaseException:
        _settle(marked, keep=False)
        raise
    _settle(marked, keep=True)


@contextmanager
def deleting(*paths: Path) -> Iterator[None]:
    """Removes those of the paths that exist, if the block commits the deletion of their row."""
    marked: list[Path] = []
    try:
        with blobs.full_disk_reported():
            for path in filter(Path.exists, paths):
                marked.append(path.rename(_marked(path)))
            blobs.sync(*{path.parent for path in marked})
        yield
    except BaseException:
        _settle(marked, keep=True)
        raise
    _settle(marked, keep=False)


def recover(folder: Path, known: set[str]) -> None:
    """Settles what a crash left pending, given the ids that have a row. It refuses any other unknown file."""
    entries = own_entries(folder)
    if unknown := sorted({id_of(path) for path in entries if path.suffix != SUFFIX} - known):
        more = f" and {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise StartupError(
            f"{folder} holds {unknown[0]}{more}, which foldwise.db does not list, so the database may be older "
            "than the files. Restore the whole data folder from one backup, or move those files out of it."
        )
    for path in entries:
        if path.suffix == SUFFIX:
            _settle([path], keep=id_of(path) in known)


def _marked(path: Path) -> Path:
    return path.with_name(path.name + SUFFIX)


def _settle(marked: list[Path], keep: bool) -> None:
    for path in marked:
        if keep:
            path.rename(path.with_suffix(""))
        elif path.is_dir():
            blobs.remove(path)
        else:
            path.unlink(missing_ok=True)
