import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.samples import mixed_table
from tests.server import problem


def zero_a_block(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(512))


HARMS = [
    (zero_a_block, "does not match its checksum"),
    (lambda path: os.truncate(path, 1000), "it has 1,000 bytes"),
    (lambda path: os.truncate(path, 0), "it has 0 bytes"),
    (Path.unlink, "is missing"),
]


def stored(client, n_rows, **more):
    data = {"dataset": client.upload(mixed_table(n_rows).to_csv(index=False).encode())["id"]}
    request = {"data": data, "target": "y", "models": [{"type": "knn"}], "refit": True, **more}
    return request, client.evaluation(**request)["id"]


def assert_named(response, *words):
    found = problem(response, 500)
    assert found["code"] == "storage_damaged" and all(each in found["detail"] for each in words)


@pytest.mark.parametrize("n_rows", [200, 10_000])
def test_a_damaged_table_is_named_until_it_is_restored(server, client, n_rows):
    request, _ = stored(client, n_rows)
    dataset = request["data"]["dataset"]
    [table] = server.data_dir.glob(f"datasets/{dataset}.*.arrow")
    sound = table.read_bytes()
    for harm, words in HARMS:
        harm(table)
        assert_named(client.send_json("/v1/evaluations", request), dataset, words)
        assert_named(client.send_json("/v1/splits", {"data": request["data"]}), dataset, words)
        table.write_bytes(sound)
        assert client.splits(data=request["data"])["n_rows"] == n_rows
    table.unlink()
    assert client.delete(f"/v1/datasets/{dataset}").status_code == 204


def test_each_damaged_file_of_an_evaluation_is_named(server, client):
    _, evaluation = stored(client, 10_000, cv={"n_splits": 2, "n_repeats": 6})
    path = f"/v1/evaluations/{evaluation}"
    for pattern, call, name in [
        ("result.json", "", "result"),
        ("predictions.arrow", "/report", "predictions"),
        ("*.skops", "/models/knn/export", "'knn'"),
    ]:
        [file] = server.data_dir.glob(f"evaluations/{evaluation}/{pattern}")
        sound = file.read_bytes()
        for harm, words in HARMS:
            harm(file)
            assert_named(client.get(path + call), evaluation, name, words)
            file.write_bytes(sound)
    assert client.delete(path).status_code == 204


def test_damage_inside_the_database_is_named(server, client):
    request, evaluation = stored(client, 200)
    dataset = request["data"]["dataset"]
    with closing(sqlite3.connect(server.data_dir / "foldwise.db")) as database, database:
        database.execute(
            "UPDATE parts SET content = substr(content, 1, 99) WHERE evaluation_id = ?", [evaluation]
        )
        database.execute("UPDATE datasets SET profile = zeroblob(length(profile)) WHERE id = ?", [dataset])
    for path in (f"/v1/evaluations/{evaluation}", f"/v1/datasets/{dataset}"):
        assert_named(client.get(path), path.rpartition("/")[2])
        assert client.delete(path).status_code == 204
