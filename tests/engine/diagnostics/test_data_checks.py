import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import IRIS, figures, findings, inline, mixed_table, numbers, warnings_of

LINEAR = [{"type": "logistic_regression"}]


def surveyed(client, table, **more):
    return findings(client.splits(data=inline(table), target="y", indices="none", **more))


def noise(n_rows, seed=0, **more):
    random = np.random.default_rng(seed)
    return numbers(random.normal(size=(n_rows, 4)), y=random.normal(size=n_rows)).assign(**more)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_clean_data_raises_no_warning(client, name):
    models = [{"type": "ridge"}] if name == "diabetes" else LINEAR
    assert warnings_of(client.evaluate(data={"dataset": name}, models=models, train_scores=True)) == []


@given(st.integers(0, 9999), st.integers(20, 400), st.sampled_from([0, 2, 5]))
def test_noise_raises_no_leak(client, seed, n_rows, n_classes):
    random = np.random.default_rng(seed)
    table = noise(n_rows, seed, count=random.poisson(20, n_rows), price=random.integers(0, 10**6, n_rows))
    table = table.assign(town=random.choice(list("abcdefghijkl"), n_rows))
    table = table.assign(y=random.choice(list("vwxyz")[:n_classes], n_rows)) if n_classes else table
    assert not surveyed(client, table).keys() & {
        "target_leak",
        "possible_groups",
        "id_like_feature",
        "duplicate_rows",
    }


def test_sorted_labels_are_obeyed_and_named(client):
    result = client.evaluate(
        data=IRIS, models=LINEAR, cv={"strategy": "kfold", "n_splits": 3, "shuffle": False}
    )
    assert figures(result)["estimate"] == 0 and "sorted_target" in warnings_of(result)
    unshuffled = {"strategy": "kfold", "shuffle": False}
    assert "sorted_target" in surveyed(client, noise(100).sort_values("y"), cv=unshuffled)
    assert "sorted_target" not in surveyed(client, noise(100), cv=unshuffled)


def test_row_numbers_and_codes_are_id_like(client):
    table = noise(100, y=[0] * 50 + [1] * 50, n=range(100), code=[f"c{at}" for at in range(100)])
    assert surveyed(client, table)["id_like_feature"]["columns"] == ["n", "code"]
    assert "id_like_feature" not in surveyed(client, table, id="n", exclude=["code"])


@pytest.mark.parametrize("n_rows", [200, 5000])
def test_a_target_that_is_a_sum_of_features_is_a_leak(client, n_rows):
    table = noise(n_rows).eval("y = x1 + 3 * x3")
    assert surveyed(client, table)["target_leak"]["columns"] == ["x1", "x3"]


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: np.where(y, "refunded", "kept"),
        lambda y: np.where(y, np.arange(len(y)) / 7, np.nan),
        lambda y: y + np.arange(len(y)) / 1000,
    ],
)
def test_a_feature_that_gives_the_class_away_is_a_leak(client, leak):
    table = noise(200).eval("y = y > 0.5")
    assert surveyed(client, table.assign(z=leak(table["y"])))["target_leak"]["columns"] == ["z"]


@pytest.mark.parametrize("name", ["subject#", "patientId", "batch"])
def test_repeated_subjects_are_possible_groups(client, name):
    random = np.random.default_rng(0)
    subject = random.integers(0, 30, 600)
    table = (noise(30, 1).iloc[subject].reset_index(drop=True) + 0.3 * noise(600, 2)).assign(
        **{name: subject}
    )
    assert surveyed(client, table)["possible_groups"]["columns"] == [name]
    assert "possible_groups" in surveyed(client, table, exclude=[name])
    assert "possible_groups" not in surveyed(client, table, group=name)


def test_copied_rows_warn_and_natural_ones_do_not(client):
    copied = surveyed(client, pd.concat([noise(100)] * 2))
    assert copied.keys() == {"duplicate_rows"} and copied["duplicate_rows"]["severity"] == "warning"
    assert copied["duplicate_rows"]["message"].count("100 of 200")
    assert surveyed(client, noise(500) > 0)["duplicate_rows"]["severity"] == "info"
    assert not surveyed(client, pd.concat([noise(100, g=range(100))] * 2), group="g")


def test_what_was_decided_for_the_caller_is_stated(client):
    table = noise(60, y=[3, 4, 5, None, 4, 5] * 10, same="x")
    found = surveyed(client, table, cv={"n_splits": 10})
    assert found.keys() == {"rows_dropped", "task_inferred", "constant_feature", "small_test_folds"}
    assert found["rows_dropped"]["message"].startswith("10 of 60") and found["constant_feature"][
        "columns"
    ] == ["same"]
    assert "task_inferred" not in surveyed(client, table, task="regression")


def test_troubled_fits_are_named(client):
    models = [{"type": "mlp", "params": {"max_iter": 2}}, {"type": "lasso", "params": {"alpha": 99}}]
    found = findings(client.evaluate(data=inline(noise(100)), target="y", models=models))
    assert (
        "'mlp'" in found["not_converged"]["message"] and "'lasso'" in found["constant_predictions"]["message"]
    )


def test_fail_on_turns_on_what_it_needs_and_keeps_the_result(client):
    request = {"data": inline(mixed_table()), "target": "y", "models": [{"type": "decision_tree"}]}
    assert "overfit" not in findings(client.evaluate(**request))
    refusal = client.refusal(**request, fail_on=["overfit"])
    stored = client.outcome(f"/v1/evaluations/{refusal['evaluation_id']}")
    assert (refusal["code"], stored["status"]) == ("diagnostic_failed", "failed")
    assert figures(stored["result"])["train_scores"] == [1] * 5


def test_leaks_are_seen_through_a_rare_class_and_a_skewed_target(client):
    rare = noise(20_000).eval("y = y > 2.8").eval("z = y")
    skewed = noise(500).eval("z = y").eval("y = exp(1.5 * z)")
    assert [surveyed(client, table)["target_leak"]["columns"] for table in (rare, skewed)] == [["z"], ["z"]]
    assert "target_leak" not in surveyed(client, rare.drop(columns="z"))
