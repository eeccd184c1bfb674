"""The shared path for trees gives the reference path's predictions to the last bit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytest

from foldwise.engine.data.training_data import TrainingData
from foldwise.engine.fitting.shared.trees import path
from foldwise.engine.fitting.shared.trees.forest import grow_trees, tree_seeds
from foldwise.engine.fitting.shared.trees.ranks import rank_features
from foldwise.engine.models.contract import Candidate, Outputs
from foldwise.engine.splits.value import Splits
from tests.engine.fitting.shared.differential import (
    QUIRKS,
    SPLITS,
    assert_same,
    awkward,
    by_pair,
    candidate,
    compare,
    holdout,
    kfold,
    make_data,
    relabelled,
)

TASKS = pytest.mark.parametrize("n_classes", [0, 2, 5])


def table(*quirks: str, n_classes: int, **shape: int) -> TrainingData:
    """An awkward table whose targets and weights are whole numbers."""
    data = awkward(*quirks, n_classes=n_classes, **shape)
    weight = None if data.weight is None else data.weight * 4
    y = data.y if n_classes else np.rint(3 * (data.y - data.y.mean()))
    return replace(data, y=y, weight=weight)


def models(data: TrainingData, preprocess: dict[str, Any] | None = None, **params: Any) -> list[Candidate]:
    return [
        candidate("random_forest", data, preprocess, n_estimators=3, **params),
        candidate("decision_tree", data, preprocess, **params),
    ]


def served(data: TrainingData, candidates: list[Candidate], splits: Splits | None = None) -> list[bool]:
    """Asserts exactly the reference path's answers, and says whether the shared path gave each of them."""
    splits = splits or holdout(data.n_rows)
    masks = [compare(data, [each], splits, Outputs(train=True), tolerance=0) for each in candidates]
    return np.concatenate(masks).ravel().tolist()


@TASKS
@pytest.mark.parametrize("quirk", QUIRKS)
def test_awkward_tables(quirk: str, n_classes: int) -> None:
    data = table(quirk, n_classes=n_classes)
    assert all(served(data, models(data), kfold(data.n_rows, 2)))


@pytest.mark.parametrize("scheme", SPLITS)
def test_every_kind_of_split_on_a_table_with_text_and_blanks(scheme: str) -> None:
    data = table("categories", "rare_category", "missing", "rare_class", n_classes=3, n_rows=30)
    splits = SPLITS[scheme](data.n_rows)
    assert all(served(data, models(data), splits))
    assert compare(data, models(data)[:1], splits, tolerance=0).all()


@TASKS
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 3},
        {"max_features": 1},
        {"max_features": 0.6, "random_state": 2**32 - 1},
        {"max_features": "log2"},
        {"max_features": 1000},
        {"min_samples_split": 9},
        {"min_samples_split": 0.1},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.02},
        {"min_samples_leaf": 1.0 - 1e-9},
        {"min_weight_fraction_leaf": 0.03},
        {"min_impurity_decrease": 0.004},
    ],
    ids=str,
)
def test_growth_parameters(params: dict[str, Any], n_classes: int) -> None:
    data = table("ties", "collinear", "constant", "categories", "weights", n_classes=n_classes, n_rows=400)
    assert all(served(data, models(data, **params)))


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_and_parameters(seed: int) -> None:
    rng = np.random.default_rng(seed)
    n_classes = int(rng.choice([0, 2, 2, 3, 12]))
    quirks = [quirk for quirk in QUIRKS if quirk != "wide" and rng.random() < 0.3]
    data = table(*quirks, n_classes=n_classes, n_rows=int(rng.integers(30, 900)), seed=seed)
    choices: dict[str, list[Any]] = {
        "criterion": ["gini", "entropy", "log_loss"] if n_classes else ["squared_error"],
        "max_depth": [None, None, 6],
        "max_features": [None, "sqrt", 2],
        "min_samples_leaf": [1, 1, 2, 5],
        "min_weight_fraction_leaf": [0.0, 0.0, 0.01],
        "random_state": [seed],
    }
    params = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    assert all(served(data, models(data, **params)))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 40])
def test_nodes_of_thousands_of_rows(n_classes: int, criterion: str) -> None:
    data = table("categories", "many_categories", "offset", n_classes=n_classes, n_rows=5000)
    assert all(served(data, models(data, criterion=criterion)[:1]))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    ("centre", "step"), [(0, 1e-9), (0, 4e-8), (0, 1e-7), (1, 6e-8), (-2, 1e-7), (1e8, 3)]
)
def test_nearly_equal_values(centre: float, step: float, criterion: str) -> None:
    rng = np.random.default_rng(0)
    steps = rng.integers(-40, 40, size=(300, 4))
    numbers = np.column_stack([centre + step * steps, rng.choice([-0.0, 0.0, 1e-45, 1.0], 300)])
    data = make_data(numbers, (steps[:, 0] + rng.integers(30, size=300) > 15).astype(np.intp))
    assert all(served(data, models(data, criterion=criterion)))


def test_a_tree_as_deep_as_the_table_is_long() -> None:
    rows = np.arange(600)
    data = make_data(rows[:, None].astype(float), rows % 2)
    assert all(served(data, models(data), SPLITS["time_windows"](600)))


def test_a_column_with_no_value_in_a_fold_and_a_fold_with_one_class() -> None:
    data = table(n_classes=2, n_rows=60)
    numbers, y = data.features.numbers(), data.y.copy()
    numbers[:45, 0], y[:30] = np.nan, 1
    data = make_data(numbers, y)
    assert all(served(data, models(data), SPLITS["time_windows"](60)))


@pytest.mark.parametrize("weights", [(), ("weights",)])
@pytest.mark.parametrize(
    "params",
    [{}, {"max_samples": 50}, {"max_samples": 0.7}, {"class_weight": "balanced", "max_samples": 0.9}],
    ids=str,
)
def test_the_bootstrap_takes_any_weights(params: dict[str, Any], weights: tuple[str, ...]) -> None:
    data = awkward("ties", *weights, n_classes=3, n_rows=200)
    forest = candidate("random_forest", data, n_estimators=4, **params)
    assert all(served(data, [forest], SPLITS["bootstrap"](200)))


def test_a_forest_without_the_bootstrap() -> None:
    data = table("ties", "weights", n_classes=3)
    assert all(served(data, [candidate("random_forest", data, n_estimators=4, bootstrap=False)]))


def test_a_grid_over_parameters_and_preprocessing() -> None:
    data = table("categories", "missing", n_classes=2)
    steps = [
        {},
        {"impute": "mean"},
        {"encode": "onehot"},
        {"encode": "target"},
        {"scale": "standard", "pca": 3},
    ]
    grid = [candidate("decision_tree", data, each, max_depth=depth) for each in steps for depth in (2, None)]
    assert compare(data, grid, kfold(data.n_rows, 2), Outputs(train=True), tolerance=0).all()


@pytest.mark.parametrize(
    "params",
    [
        {"class_weight": "balanced"},
        {"splitter": "random"},
        {"max_leaf_nodes": 5},
        {"ccp_alpha": 0.01},
        {"min_samples_split": 1},
        {"preprocess": {"impute": "none"}},
        {"preprocess": {"pca": 100}},
    ],
    ids=str,
)
def test_other_options_take_the_plain_path(params: dict[str, Any]) -> None:
    data = table("missing", n_classes=2)
    assert not any(served(data, [candidate("decision_tree", data, **params)]))


def test_large_whole_targets_whose_scores_round() -> None:
    data = table("ties", n_classes=0, n_rows=400)
    data = replace(data, y=data.y - 3_000_000)
    assert all(served(data, models(data)))


def test_sums_that_would_round_take_the_plain_path() -> None:
    whole = table(n_classes=0)
    for data in awkward(), replace(whole, y=whole.y + 1e9):
        assert not any(served(data, models(data)))
    for weight in 0.1, 1e7:
        data = replace(whole, weight=np.full(whole.n_rows, weight))
        assert served(data, models(data)) == [True, False]


def test_errors_are_left_to_the_plain_path() -> None:
    data = table(n_classes=2)
    too_large = make_data(data.features.numbers() * 1e39, data.y)
    weightless = replace(data, weight=np.zeros(data.n_rows))
    for broken in too_large, weightless:
        for model in models(broken):
            assert by_pair(broken, [model], holdout(broken.n_rows))[0, 0].error


@TASKS
def test_a_test_rows_label_does_not_move_its_prediction(n_classes: int) -> None:
    data, splits = table("categories", "missing", n_classes=n_classes), kfold(120)
    for model in models(data):
        for split in range(len(splits)):
            changed = relabelled(data, splits.test(split)[0])
            changed = replace(changed, y=changed.y.round())
            before, after = (by_pair(each, [model], splits)[split, 0] for each in (data, changed))
            assert before.method == after.method == path.METHOD
            assert_same(after.test, before.test, tolerance=0)


def test_batching_does_not_change_a_split() -> None:
    data, splits = table("rare_category", "missing", n_classes=3), kfold(120)
    forest = models(data)[:1]
    together = by_pair(data, forest, splits)
    for split in range(len(splits)):
        alone = by_pair(data, forest, splits.take(np.array([split])))
        assert_same(alone[0, 0].test, together[split, 0].test, tolerance=0)


def test_long_fits_go_to_workers_one_at_a_time() -> None:
    small, large = table(n_classes=2), table(n_classes=2, n_rows=20_000)
    assert path.batch_size(small, candidate("decision_tree", small), kfold(120)) > 10
    assert path.batch_size(large, candidate("random_forest", large), kfold(20_000)) == 1


def test_warming_compiles_every_signature() -> None:
    path.warm()
    data = table("weights", "categories", n_classes=2, n_numeric=1)
    assert all(served(data, models(data) + models(data, {"pca": 1})))
    kernels: list[Any] = [grow_trees, rank_features, tree_seeds]
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]
