import os
from functools import partial

import numba

from foldwise.engine.fitting import paths
from foldwise.runtime.tasks import kernels


def note_process(file):
    with file.open("a") as opened:
        print(os.getpid(), file=opened)


def compile_a_kernel(file):
    assert numba.njit(lambda: 1)() == 1
    note_process(file)


def test_the_trees_are_compiled_first_and_paths_that_share_kernels_together():
    names = [folder.name for folder in kernels.folders()]
    assert names[0] == "trees" and "moments" in names
    assert not {"linear", "logistic", "neighbors"} & set(names)


def test_cached_kernels_are_loaded_by_this_process_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "SHARED_PATHS", {})
    heard, file = [], tmp_path / "processes"
    kernels.load_kernels(partial(note_process, file), lambda: heard.append(True))
    assert not heard and file.read_text().split() == [str(os.getpid())]


def test_a_missing_kernel_is_announced_once_and_compiled_elsewhere_first(monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "SHARED_PATHS", {})
    heard, file = [], tmp_path / "processes"
    kernels.load_kernels(partial(compile_a_kernel, file), lambda: heard.append(True))
    other, own = map(int, file.read_text().split())
    assert heard == [True] and other != own == os.getpid()
