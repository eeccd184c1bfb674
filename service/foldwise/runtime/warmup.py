"""Runs each kind of work once before workers are forked, so that no caller pays for a first time."""

import multiprocessing

from foldwise.engine import paths
from foldwise.engine.batches import make_batches, run_batch
from foldwise.engine.diagnostics.survey import data_findings
from foldwise.engine.plan import make_plan
from foldwise.engine.results import describe_models, judge
from foldwise.engine.runs import gather_runs
from foldwise.runtime import dataset_tasks, evaluation_tasks, stored_tasks  # noqa: F401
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
    data_findings(plan.study)
    results = [run_batch(plan, batch, lambda done: None) for batch in make_batches(plan)]
    describe_models(plan, judge(plan, gather_runs(plan, results)))
