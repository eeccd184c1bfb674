"""Runs each kind of work once before workers are forked, so that no caller pays for a first time."""

import multiprocessing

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


def warm_up() -> None:
    # The trees take as long to compile as all the rest, so another process fills the cache with them.
    trees = multiprocessing.get_context("fork").Process(target=paths.SHARED_PATHS["decision_tree"].warm)
    trees.start()
    paths.warm(but=("decision_tree", "random_forest"))
    trees.join()
    paths.warm()
    for name in BUILTIN_TASKS:
        builtin_table(name)
    evaluate(builtin_table("iris"), EvaluationRequest.model_validate(REQUEST), Limits.model_construct())
