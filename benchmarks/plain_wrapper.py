"""The service that one would write in an afternoon: FastAPI round scikit-learn."""

from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.model_selection import KFold, cross_validate

from benchmarks.workloads import SMALL

app = FastAPI()
ARGUMENTS = [workload.peer(workload.table()) for workload in SMALL]


class Fold(BaseModel):
    train: list[int]
    test: list[int]


@app.post("/splits")
def splits(n_samples: int) -> list[Fold]:
    folds = KFold(5, shuffle=True, random_state=0).split(range(n_samples))
    return [Fold(train=train.tolist(), test=test.tolist()) for train, test in folds]


@app.post("/evaluations")
def evaluations(workload: int) -> list[float]:
    return cross_validate(**ARGUMENTS[workload])["test_score"].tolist()
