"""Each piece of work twice over: as a request, and as scikit-learn's pipeline on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, linear_model
from sklearn import model_selection as sk
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.oracle import onehot, ordinal

SEEDED = {"random_state": 0}
ESTIMATORS = {
    "svm": SVC,
    "ridge": linear_model.Ridge,
    "logistic_regression": linear_model.LogisticRegression,
    "lda": LinearDiscriminantAnalysis,
    "naive_bayes": GaussianNB,
    "knn": KNeighborsClassifier,
    "decision_tree": DecisionTreeClassifier,
    "random_forest": ensemble.RandomForestClassifier,
    "gradient_boosting": ensemble.HistGradientBoostingClassifier,
    "mlp": MLPClassifier,
}
TREES = ("decision_tree", "random_forest", "gradient_boosting")


@dataclass(frozen=True)
class Workload:
    name: str
    floor: float
    table: Callable[[], pd.DataFrame]
    kind: str
    folds: int | None
    """None is leave-one-out."""
    repeats: int = 1
    params: dict = field(default_factory=dict)
    scale: bool = True
    grid: dict | None = None

    def request(self, classes):
        model = {
            "type": self.kind,
            "params": self.params,
            "preprocess": {} if self.scale else {"scale": "none"},
        }
        cv = (
            {"n_splits": self.folds, "n_repeats": self.repeats}
            if self.folds
            else {"strategy": "leave_one_out"}
        )
        return {
            "target": "y",
            "task": "classification" if classes else "regression",
            "models": [model | ({"tune": {"grid": self.grid}} if self.grid else {})],
            "metrics": ["accuracy" if classes else "mse"],
            "cv": cv,
        }

    def peer(self, table, classes, estimator=None):
        """`cross_validate`'s arguments. It gets plain arrays and no idle step wherever the table allows."""
        x, scoring = table.drop(columns="y"), "accuracy" if classes else "neg_mean_squared_error"
        text = list(x.select_dtypes(exclude="number"))
        steps = [SimpleImputer(strategy="median")] if x.drop(columns=text).isna().any(axis=None) else []
        steps += [StandardScaler()] if self.scale and self.kind not in (*TREES, "naive_bayes") else []
        if text:
            numeric = make_pipeline(*steps) if steps else "passthrough"
            encoder = ordinal() if self.kind in TREES else onehot()
            steps = [make_column_transformer((numeric, list(x.drop(columns=text))), (encoder, text))]
        pipeline = make_pipeline(*steps, self._estimator(classes, estimator))
        if self.grid:
            grid = {f"{pipeline.steps[-1][0]}__{key}": values for key, values in self.grid.items()}
            pipeline = sk.GridSearchCV(pipeline, grid, cv=sk.KFold(shuffle=True, **SEEDED), scoring=scoring)
        splitter = sk.RepeatedStratifiedKFold if classes else sk.RepeatedKFold
        cv = (
            splitter(n_splits=self.folds, n_repeats=self.repeats, **SEEDED)
            if self.folds
            else sk.LeaveOneOut()
        )
        x = x if text else np.ascontiguousarray(x)
        return {"estimator": pipeline, "X": x, "y": table["y"].to_numpy(), "cv": cv, "scoring": scoring}

    def _estimator(self, classes, chosen):
        forest = self.kind == "random_forest" and not classes
        estimator = (chosen or (ensemble.RandomForestRegressor if forest else ESTIMATORS[self.kind]))(
            **self.params
        )
        return estimator.set_params(**SEEDED) if "random_state" in estimator.get_params() else estimator


def frame(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def builtin(name):
    return lambda: frame(*getattr(datasets, f"load_{name}")(return_X_y=True))


def classes(n_rows, n_columns, n_classes=2):
    shape = {"n_informative": min(n_columns // 2, 20), "n_classes": n_classes, "flip_y": 0.03}
    return lambda: frame(*datasets.make_classification(n_rows, n_columns, **shape, **SEEDED))


def amounts(n_rows, n_columns):
    return lambda: frame(*datasets.make_regression(n_rows, n_columns, noise=30, **SEEDED))


def records(n_rows, levels, distinct, blanks=0):
    """Like a business table: skewed text columns, numbers with so many distinct values, and some blanks."""

    def make():
        random = np.random.default_rng(0)
        table, signal = pd.DataFrame(), random.logistic(size=n_rows) - 1
        for at, count in enumerate(levels):
            codes = random.choice(
                count, n_rows, p=random.dirichlet(np.ones(count) * (2 if count < 5 else 0.5))
            )
            table[f"text{at}"] = np.char.add("level ", codes.astype(str))
            signal += random.normal(0, 0.5, count)[codes]
        for at, count in enumerate(distinct):
            table[f"number{at}"] = values = np.floor(random.beta(2, 4, n_rows) * count)
            signal += random.normal() * (values - values.mean()) / values.std() / 2
        table.loc[random.choice(n_rows, blanks, replace=False), table.columns[-1]] = np.nan
        return table.assign(y=(signal > np.quantile(signal, 0.75)).astype(int))

    return make


TELCO = records(7043, [2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 2, 4], [3, 73, 1600, 9000], blanks=11)
ADULT = records(32_561, [9, 16, 7, 15, 6, 5, 2, 42], [74, 500_000, 16, 120, 90, 95])
LOGISTIC, FOREST, ALPHAS = "logistic_regression", "random_forest", {"alpha": np.logspace(-3, 3, 20).tolist()}
LARGE_FOREST = Workload("10,000 x 20, 100-tree forest, 5 folds", 6, classes(10_000, 20), FOREST, 5)
TARGETS = [
    Workload("iris, linear `svm`, 10 folds", 1, builtin("iris"), "svm", 10, params={"kernel": "linear"}),
    Workload("iris, 10-tree forest, 10 folds", 5, builtin("iris"), FOREST, 10, params={"n_estimators": 10}),
    Workload("breast cancer, logistic, 5 x 10", 5, builtin("breast_cancer"), LOGISTIC, 5, 10),
    Workload("like Telco churn, logistic, 5 x 5", 5, TELCO, LOGISTIC, 5, 5),
    Workload("100,000 x 50, logistic, 10 folds", 2, classes(100_000, 50), LOGISTIC, 10),
    Workload("200,000 x 50, ridge, 10 folds", 6, amounts(200_000, 50), "ridge", 10),
    Workload("2,000 x 20, ridge, leave-one-out", 50, amounts(2000, 20), "ridge", None),
    Workload("5,000 x 50, ridge, nested 20-value grid, 5 x 5", 1, amounts(5000, 50), "ridge", 5, grid=ALPHAS),
    Workload("20,000 x 20, `knn` unscaled, 5 x 5", 3, classes(20_000, 20), "knn", 5, 5, scale=False),
    Workload("100,000 x 20, decision tree, 5 folds", 6, classes(100_000, 20), "decision_tree", 5),
    LARGE_FOREST,
    Workload("like adult, 50-tree forest, 5 folds", 4, ADULT, FOREST, 5, params={"n_estimators": 50}),
]
PLAIN = [
    Workload("20,000 x 20, `gradient_boosting`, 5 folds", 0.95, classes(20_000, 20), "gradient_boosting", 5),
    Workload("6,000 x 20, RBF `svm`, 5 folds", 0.95, classes(6000, 20), "svm", 5),
    Workload("3,000 x 20, `mlp`, 5 folds", 0.95, classes(3000, 20), "mlp", 5, params={"max_iter": 100}),
    Workload(
        "3,000 x 20, regression forest, 5 folds",
        0.95,
        amounts(3000, 20),
        FOREST,
        5,
        params={"n_estimators": 30},
    ),
]
MANY_LEVELS = records(20_000, [300, 200, 100, 50, 30], [100, 1000], blanks=500)
SHAPES = [
    Workload("wide: 300 x 5,000, ridge", 1, amounts(300, 5000), "ridge", 5),
    Workload("wide: 300 x 5,000, logistic", 1, classes(300, 5000), LOGISTIC, 5),
    Workload("wide: 300 x 5,000, forest", 1, classes(300, 5000), FOREST, 5),
    Workload("wide: 2,000 x 1,000, logistic", 1, classes(2000, 1000), LOGISTIC, 5),
    Workload("wide, 5 classes: 2,000 x 1,000, logistic", 1, classes(2000, 1000, 5), LOGISTIC, 5),
    Workload("tall: 1,000,000 x 8, logistic", 1, classes(1_000_000, 8), LOGISTIC, 5),
    Workload("tall: 1,000,000 x 8, `naive_bayes`", 1, classes(1_000_000, 8), "naive_bayes", 5),
    Workload("30 classes: 10,000 x 40, logistic", 1, classes(10_000, 40, 30), LOGISTIC, 5),
    Workload("30 classes: 10,000 x 40, `lda`", 1, classes(10_000, 40, 30), "lda", 5),
    Workload(
        "30 classes: 10,000 x 40, forest", 1, classes(10_000, 40, 30), FOREST, 5, params={"n_estimators": 20}
    ),
    Workload("many categories: 20,000 x 7, logistic", 1, MANY_LEVELS, LOGISTIC, 5),
    Workload("many categories: 20,000 x 7, tree", 1, MANY_LEVELS, "decision_tree", 5),
    Workload("digits, logistic", 1, builtin("digits"), LOGISTIC, 5),
    Workload("digits, `knn`", 1, builtin("digits"), "knn", 5),
]
SMALL = [*TARGETS[:2], Workload("breast cancer, logistic, 5 folds", 3, builtin("breast_cancer"), LOGISTIC, 5)]
