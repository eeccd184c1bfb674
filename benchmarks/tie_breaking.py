"""Shows that trees on rounded targets score as scikit-learn's do, up to the accidents of its own rounding.

For each seed, a sample of a real table is evaluated three ways: by default, by scikit-learn, and by
scikit-learn with the target in another unit. The last is as right as the second, so the gap between those
two is the measure for the gap between the first two.
"""

import argparse

import numpy as np

from benchmarks.harness import print_table, service, store
from benchmarks.real_tables import load

TABLES = ("Auto", "hotel_rates", "diamonds")
MODELS = {"decision_tree": {}, "random_forest": {"n_estimators": 10}, "extra_trees": {"n_estimators": 10}}
N_ROWS, N_FOLDS, UNIT = 390, 5, 2.54
HEADER = ["Table", "Model", "Mean gap, with its standard error", "Typical gap", "Typical gap from the unit"]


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


def rows(server, n_seeds):
    for name in TABLES:
        by_model = np.array([gaps(server, name, seed) for seed in range(n_seeds)]).T
        for kind, (ours, by_unit) in zip(MODELS, by_model, strict=True):
            error = ours.std(ddof=1) / np.sqrt(n_seeds)
            typical = (f"{np.sqrt(np.mean(each**2)):.2%}" for each in (ours, by_unit))
            yield f"`{name}`", f"`{kind}`", f"{ours.mean():+.2%} ± {error:.2%}", *typical


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    n_seeds = parser.parse_args().seeds
    with service() as server:
        print_table(HEADER, rows(server, n_seeds))


if __name__ == "__main__":
    main()
