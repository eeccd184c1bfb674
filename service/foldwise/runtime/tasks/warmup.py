"""Runs each kind of work once before workers are forked, so that no caller pays for a first time."""

import multiprocessing
from collections.abc import Callable
from importlib import import_module

from numba.core import event

from foldwise.engine.evaluate import evaluate
from foldwise.engine.fitting import paths
from foldwise.runtime.tasks import datasets, evaluations, splits, stored  # noqa: F401
from foldwise.schemas.requests import EvaluationRequest
from foldwise.settings import Limits
from foldwise.tables.builtin import BUILTIN_TASKS, builtin_table

REQUEST = {
    "data": {"dataset": "iris"},
    "retention": "none",
    "group": "petal width (cm)",
    "models": [{"type": "svm"}, {"type": "logistic_regression"}],
}


# Tasks import these themselves, so that the server's own process need not.
LATE_IMPORTS = ("skops.io", "foldwise.reports.report")


class _CompileListener(event.Listener):
    def __init__(self, on_compile: Callable[[], None]) -> None:
        self._on_compile = on_compile

    def on_start(self, event: event.Event) -> None:
        self._on_compile()

    def on_end(self, event: event.Event) -> None:
        """Does nothing, since only the start is of interest."""


def load_kernels(on_compile: Callable[[], None]) -> None:
    """Loads every kernel, and calls `on_compile` for each one that the cache lacks."""
    with event.install_listener("numba:compile", _CompileListener(on_compile)):
        # The trees take as long to compile as all the rest, so another process fills the cache with them.
        trees = multiprocessing.get_context("fork").Process(target=paths.SHARED_PATHS["decision_tree"].warm)
        trees.start()
        paths.warm(but=["decision_tree"])
        trees.join()
        paths.warm()


def do_without_kernels() -> None:
    """Sends every fit in this process, and in those forked from it, to the reference path."""
    paths.SHARED_PATHS.clear()


def warm_up() -> None:
    for module in LATE_IMPORTS:
        import_module(module)
    for name in BUILTIN_TASKS:
        builtin_table(name)
    evaluate(builtin_table("iris"), EvaluationRequest.model_validate(REQUEST), Limits.model_construct())
