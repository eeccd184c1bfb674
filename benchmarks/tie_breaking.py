"""Shows that trees on rounded targets, and `svm`, score as scikit-learn's do, up to the accidents of its own rounding.

For each seed, a sample of a real table is evaluated three ways: by default, by scikit-learn, and by
scikit-learn with the target in another unit. The last is as right as the second, so the gap between those
two is the measure for the gap between the first two. For `svm`, whose fit depends on the unit, the third way has
the same folds with their rows in another order.
"""

import argparse

import numpy as np

from benchmarks.harness import print_table, service, store
from benchmarks.real_tables import load

TABLES = ("Auto", "hotel_rates", "diamonds")
MODELS = {"decision_tree": {}, "random_forest": {"n_estimators": 10}, "extra_trees": {"n_estimators": 10}}
N_ROWS, N_FOLDS, UNIT = 390, 5, 2.54
HEADER = ["Table", "Model", "Mean gap, with its standard error", "Typical gap", "Typical gap from the unit"]
# With a large `C` the fits are long, and so the likeliest to take other steps than scikit-learn's.
SVM = {"type": "svm", "params": {"C": 100}}
SVM_HEADER = [*HEADER[:-1], "Typical gap from the order"]


def rmse(server, table, seed, exact):
    """Each model's score, from folds and trees that follow the seed."""
    result = server.client.evaluate(
        data=store(server, table),
        target="y",
        task="regression",
        features=list(table.columns.drop("y")),
        models=[{"type": kind, "params": params | {"random_state": seed}} for kind, params in MODELS.items()],
        cv={"strategy": "kfold", "n_splits": N_FOLDS, "seed": seed},
        metrics=["rmse"],
        exact=exact,
    )
    assert all(model["exact"] == exact for model in result["models"])
    return np.array([model["metrics"]["rmse"]["mean"] for model in result["models"]])


def gaps(server, name, seed):
    """The relative gaps from scikit-learn's scores: ours, and its own in another unit."""
    table = load(name).sample(N_ROWS, random_state=seed)
    theirs, ours = rmse(server, table, seed, exact=True), rmse(server, table, seed, exact=False)
    converted = rmse(server, table.assign(y=table["y"] * UNIT), seed, exact=True) / UNIT
    return ours / theirs - 1, converted / theirs - 1


def svm_rmse(server, table, exact):
    result = server.client.evaluate(
        data=store(server, table),
        target="y",
        task="regression",
        features=list(table.columns.drop(["y", "fold"])),
        models=[SVM],
        cv={"strategy": "predefined", "fold_column": "fold"},
        metrics=["rmse"],
        exact=exact,
    )
    assert result["models"][0]["exact"] == exact
    return result["models"][0]["metrics"]["rmse"]["mean"]


def svm_gaps(server, name, seed):
    """The relative gaps from scikit-learn's score: ours, and its own with the rows reordered."""
    table = load(name).sample(N_ROWS, random_state=seed).assign(fold=np.arange(N_ROWS) % N_FOLDS)
    theirs, ours = svm_rmse(server, table, exact=True), svm_rmse(server, table, exact=False)
    return ours / theirs - 1, svm_rmse(
        server, table.sample(frac=1, random_state=seed), exact=True
    ) / theirs - 1


def summary(ours, own, style):
    error = ours.std(ddof=1) / np.sqrt(len(ours))
    typical = (f"{np.sqrt(np.mean(each**2)):{style}}" for each in (ours, own))
    return f"{ours.mean():+{style}} ± {error:{style}}", *typical


def rows(server, n_seeds):
    for name in TABLES:
        by_model = np.array([gaps(server, name, seed) for seed in range(n_seeds)]).T
        for kind, (ours, by_unit) in zip(MODELS, by_model, strict=True):
            yield f"`{name}`", f"`{kind}`", *summary(ours, by_unit, ".2%")


def svm_rows(server, n_seeds):
    for name in TABLES:
        ours, by_order = np.array([svm_gaps(server, name, seed) for seed in range(n_seeds)]).T
        yield f"`{name}`", "`svm`", *summary(ours, by_order, ".1e")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    n_seeds = parser.parse_args().seeds
    with service() as server:
        print_table(HEADER, rows(server, n_seeds))
        print_table(SVM_HEADER, svm_rows(server, n_seeds))


if __name__ == "__main__":
    main()
