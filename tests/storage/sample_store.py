"""Writes a data folder in the current stored format, with the answers that it gave, for later releases to open."""

import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.samples import inline, mixed_table
from tests.server import Client, Server

FORMATS = Path(__file__).parent / "formats"
SETTINGS = {"api_keys": "ann:sample", "workers": 1}
TABLE = mixed_table(60).assign(code=[f"{at:03}" for at in range(60)])


def fill(client):
    """The calls to repeat, each with its answer, and an evaluation that is left unfinished."""
    dataset = client.upload(TABLE.to_csv(index=False, sep=";", decimal=",").encode(), missing_values="-1")[
        "id"
    ]
    models = [{"type": "logistic_regression"}, {"type": "random_forest", "params": {"n_estimators": 3}}]
    request = {
        "data": {"dataset": dataset},
        "target": "y",
        "id": "code",
        "models": models,
        "retention": "forever",
    }
    small = "/v1/evaluations/" + client.evaluation(**request, refit=True)["id"]
    # This one's predictions are too large for the database, and so are a file.
    large = "/v1/evaluations/" + client.evaluation(**request, cv={"n_repeats": 100})["id"]
    calls = [
        (f"/v1/datasets/{dataset}", None),
        ("/v1/splits", {"data": request["data"], "target": "y", "time": "joined"}),
        (small, None),
        (large, None),
        (f"{small}/predictions?format=json", None),
        (f"{small}/models/random_forest/predict", {"data": inline(TABLE[:5])}),
        (f"{small}/models/logistic_regression/check", {"data": request["data"]}),
    ]
    answered = [(path, body, ask(client, path, body)) for path, body in calls]
    unhurried = {"type": "extra_trees", "params": {"max_leaf_nodes": 1000}}
    slow = {"data": inline(TABLE), "models": [unhurried], "cv": {"n_repeats": 4}}
    return {"calls": answered, "report": f"{small}/report", "unfinished": client.submit(**request | slow)}


def ask(client, path, body):
    return (client.send_json(path, body) if body else client.get(path)).raise_for_status().json()


def main():
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder, **SETTINGS) as server, Client(server.url, "sample") as client:
            (Path(folder) / "expected.json").write_text(json.dumps(fill(client)))
        with closing(sqlite3.connect(server.data_dir / "foldwise.db")) as database:
            [(version,)] = database.execute("SELECT version_num FROM alembic_version")
        with tarfile.open(FORMATS / f"{version}.tar.xz", "x:xz") as archive:
            for name in ("data", "expected.json"):
                archive.add(Path(folder) / name, name)


if __name__ == "__main__":
    main()
