import psutil

from tests.samples import IRIS


def test_the_server_hands_out_tasks_without_loading_the_engine(server, client):
    path = f"/v1/evaluations/{client.evaluation(data=IRIS, refit=True)['id']}"
    for part in ("report", "predictions", "charts/scores", "models/random_forest/export"):
        assert client.get(f"{path}/{part}").is_success
    client.splits(data=IRIS)
    client.refusal(data=IRIS, target="none")
    loaded = " ".join(each.path for each in psutil.Process(server.process.pid).memory_maps())
    assert "/pydantic_core/" in loaded
    assert not [name for name in ("sklearn", "scipy", "numba", "matplotlib") if f"/{name}/" in loaded]
