"""How often 95% intervals hold the true score, and how often equal models get a winner.

Each data set is drawn anew. Its true score is that of the same model, fitted by
scikit-learn on all of its rows and scored on a large fresh sample: new groups, or the rows that follow in time.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table
from foldwise.engine.evaluate import evaluate
from foldwise.engine.statistics.comparisons import compare_all
from foldwise.schemas.requests import EvaluationRequest
from foldwise.settings import Limits
from foldwise.tables.table import Column, Table

N_FEATURES, FRESH_ROWS, GROUP_SIZE = 6, 20_000, 5
FEATURES = [f"x{at}" for at in range(N_FEATURES)]
LIMITS = Limits()
DESIGNS = {
    "5 folds": {"cv": {}},
    "5 x 5 folds": {"cv": {"n_repeats": 5}},
    "holdout": {"cv": {"strategy": "holdout"}},
    "leave-one-out": {"cv": {"strategy": "leave_one_out"}},
    "grouped": {"cv": {}, "group": "unit"},
    "time": {"cv": {}, "time": "unit"},
}


@dataclass(frozen=True)
class Task:
    name: str
    classes: bool
    signal: float

    @property
    def metrics(self):
        return ["accuracy", "roc_auc", "f1", "log_loss"] if self.classes else ["rmse", "mae", "r2"]

    @property
    def model(self):
        return {"type": "logistic_regression" if self.classes else "ridge"}

    def draw(self, random, n_rows, design):
        """Every feature matters equally. Rows of a group, or near in time, share half their variance."""
        parts = random.normal(size=(n_rows, N_FEATURES + 1))
        unit = np.arange(n_rows) // (GROUP_SIZE if design == "grouped" else 1)
        if design == "grouped":
            parts = (parts + random.normal(size=parts.shape)[unit]) / np.sqrt(2)
        elif design == "time":
            parts = lfilter([np.sqrt(0.75)], [1, -0.5], parts, axis=0)
        x, noise = parts[:, 1:], parts[:, 0]
        y = self.signal * x.sum(axis=1) / np.sqrt(N_FEATURES) + noise
        return x, (y > 0).astype(int) if self.classes else y, unit

    def true_scores(self, x, y, fresh_x, truth):
        estimator = LogisticRegression(solver="newton-cholesky") if self.classes else Ridge()
        fitted = make_pipeline(StandardScaler(), estimator).fit(x, y)
        if not self.classes:
            errors = truth - fitted.predict(fresh_x)
            return [np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), 1 - np.mean(errors**2) / truth.var()]
        margin, positives = fitted.decision_function(fresh_x), truth.sum()
        called = margin > 0
        auc = (rankdata(margin)[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives)
        f1 = 2 * (called & (truth == 1)).sum() / (called.sum() + positives)
        return [np.mean(called == truth), auc, f1, -np.log(expit(margin * (2 * truth - 1))).mean()]


TASKS = [
    Task("easy classes", True, 8),
    Task("hard classes", True, 0.5),
    Task("easy numbers", False, 3),
    Task("hard numbers", False, 0.4),
]


def evaluated(table, task, design, features):
    request = {
        "data": {"rows": []},
        "target": "y",
        "features": features,
        "models": [task.model],
        "metrics": task.metrics,
    }
    return evaluate(table, EvaluationRequest.model_validate(request | DESIGNS[design]), LIMITS).scored[0]


def trial(task, n_rows, design, seed, fresh):
    """For each metric whether the truth was inside, then the first's width, and whether a twin won."""
    x, y, unit = task.draw(np.random.default_rng([seed, n_rows]), n_rows, design)
    cells = zip([*FEATURES, "y", "unit"], [*x.T, y, unit], strict=True)
    table = Table(tuple(Column(name, "number", values.astype(float)) for name, values in cells), n_rows)
    intervals = [
        estimate.interval for estimate in evaluated(table, task, design, FEATURES).estimates.values()
    ]
    truths = task.true_scores(x, y, *fresh[:2])
    inside = [each["lower"] <= truth <= each["upper"] for each, truth in zip(intervals, truths, strict=True)]
    # The same model on either half of the features: equally good, and yet wrong on different rows.
    twins = [evaluated(table, task, design, FEATURES[half::2]) for half in (0, 1)]
    [comparison] = compare_all([(("a", twins[0].primary), ("b", twins[1].primary))], task.metrics[0], 0)
    return [
        *inside,
        intervals[0]["upper"] - intervals[0]["lower"],
        comparison["verdict"] in ("better", "worse"),
    ]


@threadpool_limits.wrap(1)
def setting(task, n_rows, design, n_sets):
    fresh = task.draw(np.random.default_rng(0), FRESH_ROWS, "")
    *covered, width, winners = np.mean(
        [trial(task, n_rows, design, seed, fresh) for seed in range(n_sets)], axis=0
    )
    coverage = ", ".join(f"{100 * share:.1f}" for share in covered)
    return task.name, f"{n_rows:,}", design, coverage, f"{width:.3f}", f"{100 * winners:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=800, help="data sets for each setting")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS), choices=DESIGNS)
    options = parser.parse_args()
    print(
        "Classes: accuracy, roc_auc, f1, log_loss. Numbers: rmse, mae, r2. Width and winners are of the first."
    )
    settings = product(TASKS, options.rows, options.designs, [options.sets])
    with ProcessPoolExecutor() as processes:
        rows = processes.map(setting, *zip(*settings, strict=True))
        print_table(["Task", "Rows", "Folds", "Coverage, %", "Width", "False winners, %"], rows)


if __name__ == "__main__":
    main()
