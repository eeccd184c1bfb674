import json
import socket

import pytest

from tests.samples import IRIS, inline
from tests.server import Server, eventually, problem

SECRET = "Mrs Quillfeather"


@pytest.mark.parametrize(
    ("change", "pointer", "said"),
    [
        ({"cv": {"n_split": 10}}, "/cv/n_split", "Did you mean 'n_splits'"),
        ({"cv": {"n_splits": True}}, "/cv/n_splits", "integer"),
        ({"cv": {"n_splits": "5"}}, "/cv/n_splits", "integer"),
        ({"cv": {"strategy": "k_fold"}}, "/cv/strategy", "Did you mean 'kfold'"),
        ({"metric": ["f1"]}, "/metric", "'metrics'"),
        ({"metrics": ["acuracy"]}, "/metrics/0", "Did you mean 'accuracy'"),
        ({"models": [{"type": "forest"}]}, "/models/0/type", "Did you mean 'random_forest'"),
        ({"models": [{}]}, "/models/0/type", "needs a `type`"),
        ({"models": ["svm"]}, "/models/0", "object"),
        ({"models": [{"type": "svm", "params": {"C": -1}}]}, "/models/0/params/C", "greater than 0"),
        ({"models": [{"type": "svm", "params": {"gamma": "big"}}]}, "/models/0/params/gamma", "'scale'"),
        ({"confidence": float("nan")}, "/confidence", "finite"),
        ({"data": {}}, "/data", "exactly one"),
        ({"target": "targte"}, "/target", "Did you mean 'target'"),
    ],
)
def test_a_mistake_gets_its_field_and_the_fix(client, change, pointer, said):
    refusal = client.refusal(**{"data": IRIS} | change)
    assert [error["pointer"] for error in refusal["errors"]] == [pointer] and said in refusal["detail"]


def test_a_whole_float_is_a_count(client):
    assert len(client.splits(n_samples=9.0, cv={"n_splits": 3.0})["splits"]["folds"]) == 3


def test_errors_are_few_and_neither_they_nor_the_log_hold_data(server):
    rows = [{"name": SECRET, "x": float("nan"), "y": 1}] * 50
    for change in ({"metrics": ["?"] * 50}, {"group": "x"}, {"data": {"rows": [*rows, [SECRET]]}}):
        refusal = server.client.refusal(**{"data": {"rows": rows}, "target": "y"} | change)
        assert len(refusal["errors"]) <= 20 and SECRET not in json.dumps(refusal)
    server.client.evaluate(data=inline(x=[SECRET, "b"] * 9, y=[SECRET, "b"] * 9), target="y")
    server.client.get(f"/v1/datasets/{SECRET}?{SECRET}")
    assert "Quillfeather" not in server.log()


@pytest.mark.parametrize(
    ("body", "status"), [(b"", 400), (b"{", 400), (b"[]", 400), (b"\xff\xfe", 400), (b"[" * 100_000, 422)]
)
def test_a_body_that_is_no_request_is_refused(client, body, status):
    for path in ("/v1/splits", "/v1/evaluations"):
        assert problem(client.post(path, content=body), status)["code"] in (
            "malformed_body",
            "limit_exceeded",
        )


def test_curls_default_content_type_is_read_as_json(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/v1/splits", content='{"n_samples": 10}', headers=form).json()["n_rows"] == 10


def test_routing_errors_are_problems_too(client):
    assert problem(client.get("/v2"), 404)["code"] == "not_found"
    assert problem(client.get("/v1/evaluations?page_size=0"), 422)["code"] == "invalid_request"
    assert client.refusal(data={"dataset": "../../etc"}, status=404)["code"] == "not_found"
    refused = client.put("/v1/evaluations")
    assert problem(refused, 405)["code"] == "method_not_allowed" and refused.headers["Allow"] == "GET, POST"


def test_each_request_is_logged_under_its_id(server):
    assert server.client.get("/v1/datasets", headers={"X-Request-Id": "r-1"}).headers["X-Request-Id"] == "r-1"
    assert server.client.get("/health", headers={"X-Request-Id": "a b"}).headers["X-Request-Id"].isalnum()
    eventually(lambda: '"r-1"' in server.log())
    [line] = [
        entry for entry in map(json.loads, server.log().splitlines()) if entry.get("request_id") == "r-1"
    ]
    assert (line["route"], line["status"], line["owner"]) == ("/v1/datasets", 200, "default")


def test_limits_are_settings_that_their_refusals_name(tmp_path):
    limits = {"max_body_bytes": 5000, "max_rows": 200, "max_columns": 8, "max_fits": 20, "max_indices": 500}
    with Server(tmp_path, **limits, max_nesting=6, max_classes=5, max_predictions=4000) as server:
        client, url = server.client, server.client.base_url
        requests = {
            "ROWS": {"data": inline(y=[1] * 201)},
            "COLUMNS": {"data": {"rows": [dict.fromkeys("abcdefghi", 1)]}},
            "FITS": {"cv": {"n_splits": 11}},
            "INDICES": {"indices": "full"},
            "NESTING": {"positive_label": [[[[[[[1]]]]]]]},
            "CLASSES": {"data": inline(x=1, y=list("abcdef")), "target": "y"},
            "PREDICTIONS": {"cv": {"n_splits": 2, "n_repeats": 3}},
        }
        for name, request in requests.items():
            assert f"FOLDWISE_MAX_{name}" in client.refusal(**{"data": IRIS} | request)["detail"]
        assert problem(client.post("/v1/splits", content=iter([b" " * 3000] * 2)), 413)["code"] == "too_large"
        with socket.create_connection((url.host, url.port)) as connection:
            connection.sendall(b"POST /v1/splits HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5001\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 413"
