"""A user's first calls through the generated Python client. `make clients` generates it and runs this."""

import io
import os

from foldwise_client import AuthenticatedClient, models
from foldwise_client.api.datasets import upload_dataset
from foldwise_client.api.evaluations import create_evaluation, get_evaluation
from foldwise_client.api.reports import get_chart, get_report
from foldwise_client.api.splits import create_splits
from foldwise_client.types import File

# The outcome is `stays` exactly when the dose is low, and a wide gap lies between low and high.
ROWS = [f"{row % 10 + 100 * (row % 2)},5;{row:03};{('stays', 'leaves')[row % 2]}" for row in range(60)]
TABLE = "\n".join(["dose;code;outcome", *ROWS, "1,5;060;unknown"])


def upload(client):
    file = File(io.BytesIO(TABLE.encode()), "doses.csv", "text/csv")
    body = models.Upload(file=file, header=True, missing_values=["unknown"], types='{"code": "category"}')
    dataset = upload_dataset.sync(client=client, body=body)
    assert isinstance(dataset, models.Dataset), dataset
    assert [(each.type_, each.n_missing) for each in dataset.columns] == [
        ("number", 0),
        ("category", 0),
        ("category", 1),
    ]
    return models.Data(dataset=dataset.id)


def evaluate(client, data):
    body = models.EvaluationRequest(
        data=data,
        target="outcome",
        exclude=["code"],
        models=[
            models.SvmModel(type_="svm", params=models.SvmParams(kernel=models.SvmParamsKernel.LINEAR)),
            models.RandomForestModel(type_="random_forest", params=models.RandomForestParams(n_estimators=5)),
        ],
        cv=models.Cv(strategy=models.Strategy.KFOLD, n_splits=3),
        metrics=[models.MetricName.ACCURACY],
    )
    accepted = create_evaluation.sync_detailed(client=client, body=body, prefer="respond-async")
    assert accepted.status_code == 202, accepted.parsed
    evaluation = get_evaluation.sync(accepted.parsed.id, client=client)
    while evaluation.status in (models.Status.QUEUED, models.Status.RUNNING):
        evaluation = get_evaluation.sync(evaluation.id, client=client, prefer="wait=1")
    assert isinstance(evaluation.result, models.EvaluationResult), evaluation
    assert [model.metrics["accuracy"].scores for model in evaluation.result.models] == [[1, 1, 1]] * 2
    return evaluation.id


def read_pictures(client, evaluation):
    chart = get_chart.sync(
        evaluation, models.ChartKind.CONFUSION, client=client, format_=models.ChartFormat.PNG
    )
    assert chart.payload.read(4) == b"\x89PNG"
    assert "Predicting <bdi>outcome</bdi>" in get_report.sync(evaluation, client=client)


def split(client):
    answer = create_splits.sync(
        client=client, body=models.SplitsRequest(n_samples=1000, cv=models.Cv(seed=1))
    )
    assert answer.splits.folds[0].test[:6] == [2, 3, 6, 8, 13, 17]


def read_error(client, data):
    problem = create_evaluation.sync(client=client, body=models.EvaluationRequest(data=data, target="outcom"))
    assert isinstance(problem, models.Problem), problem
    assert (problem.status, problem.errors[0].pointer) == (422, "/target")
    assert "Did you mean 'outcome'?" in problem.detail


if __name__ == "__main__":
    url, key = os.environ["FOLDWISE_URL"], os.environ["FOLDWISE_API_KEY"]
    with AuthenticatedClient(url, key, httpx_args={"trust_env": False}) as client:
        data = upload(client)
        read_pictures(client, evaluate(client, data))
        split(client)
        read_error(client, data)
