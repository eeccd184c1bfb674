import pickle
from functools import partial

import psutil

from foldwise.errors import FoldwiseError
from foldwise.runtime.pool import wire, worker
from foldwise.runtime.tasks import warmup
from foldwise.schemas.problem import validated
from foldwise.schemas.requests import EvaluationRequest
from tests.samples import IRIS


def test_the_server_hands_out_tasks_without_loading_the_engine(server, client):
    path = f"/v1/evaluations/{client.evaluation(data=IRIS, refit=True)['id']}"
    for part in ("report", "predictions", "charts/scores", "models/random_forest/export"):
        assert client.get(f"{path}/{part}").is_success
    assert client.get(f"{path}/charts/residuals").status_code == 422
    client.splits(data=IRIS)
    client.refusal(data=IRIS, target="none")
    loaded = " ".join(each.path for each in psutil.Process(server.process.pid).memory_maps())
    assert "/pydantic_core/" in loaded
    assert not [name for name in ("sklearn", "scipy", "numba", "matplotlib") if f"/{name}/" in loaded]


def test_no_error_that_a_worker_raises_makes_the_server_import_its_module():
    def kinds(error):
        return [error, *(kind for each in error.__subclasses__() for kind in kinds(each))]

    warmup.preload()
    modules = {kind.__module__ for kind in kinds(FoldwiseError)}
    assert {name for name in modules if not name.startswith("foldwise.client.")} == {"foldwise.errors"}


def test_an_error_leaves_a_worker_without_its_causes():
    kind, error = worker._answer(pickle.dumps(partial(validated, EvaluationRequest, {"data": 1})))
    assert (kind, error.code, error.__cause__, error.__context__) == (
        wire.RAISED,
        "invalid_request",
        None,
        None,
    )
