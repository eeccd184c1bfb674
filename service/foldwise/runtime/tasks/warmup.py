"""Runs each kind of work once before workers are forked, so that no caller pays for a first time."""

import multiprocessing

from foldwise.engine.diagnostics.data_checks import check_data
from foldwise.engine.fitting import paths
from foldwise.engine.planning.batches import make_batches, run_batch
from foldwise.engine.planning.plan import make_plan
from foldwise.engine.results.predictions import gather_runs
from foldwise.engine.results.summary import describe_models, score_models
from foldwise.runtime.tasks import datasets as dataset_tasks  # noqa: F401
from foldwise.runtime.tasks import evaluations as evaluation_tasks  # noqa: F401
from foldwise.runtime.tasks import stored as stored_tasks  # noqa: F401
from foldwise.schemas.requests import EvaluationRequest
from foldwise.settings import Limits
from foldwise.tables.builtin import BUILTIN_TASKS, builtin_table

REQUEST = {
    "data": {"dataset": "iris"},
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
    plan = make_plan(
        builtin_table("iris"), EvaluationRequest.model_validate(REQUEST), Limits.model_construct()
    )
    check_data(plan.resampling)
    results = [run_batch(plan, batch, lambda done: None) for batch in make_batches(plan)]
    describe_models(plan, score_models(plan, gather_runs(plan, results)))
