import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons

from tests.samples import IRIS, figures, findings, inline, numbers

LINEAR = {"type": "logistic_regression"}


def test_scikit_learns_statistical_comparison(client):
    x, y = make_moons(100, noise=0.352, random_state=1)
    models = [
        {"type": "svm", "params": {"kernel": kernel}, "preprocess": {"scale": "none"}}
        for kernel in ("rbf", "linear")
    ]
    cv = {"n_splits": 10, "n_repeats": 10}
    result = client.evaluate(
        data=inline(numbers(x, y=y)), target="y", models=models, cv=cv, metrics=["roc_auc"], margin=0.01
    )
    [found] = result["comparisons"]
    assert [figures(result, model=at)["mean"] for at in (0, 1)] == pytest.approx([0.94, 0.93], abs=5e-5)
    assert (found["a"], found["b"], found["verdict"]) == ("svm_1", "svm_2", "inconclusive")
    assert [found["interval"][end] for end in ("lower", "upper")] == pytest.approx(
        [-0.016445, 0.036445], abs=1e-6
    )
    published = {
        "t": 0.750,
        "probability_worse": 0.068,
        "probability_better": 0.5,
        "probability_equivalent": 0.432,
    }
    assert {name: found[name] for name in published} == pytest.approx(published, abs=5e-4)


def test_the_interval_is_the_corrected_t(client):
    mae = figures(
        client.evaluate(
            data={"dataset": "diabetes"}, models=[{"type": "ridge"}], metrics=["max_error"], confidence=0.9
        )
    )
    expected = stats.t.interval(0.9, 4, mae["mean"], mae["std"] * np.sqrt(1 / 5 + 1 / 4))
    assert mae["interval"] == pytest.approx(
        {
            "lower": expected[0],
            "upper": expected[1],
            "level": 0.9,
            "method": "corrected_t",
            "approximate": False,
        }
    )


def test_equal_fold_scores_still_have_wilsons_width(client):
    data = inline(x=[0, 5] * 50, y=[0, 1] * 50)
    interval = figures(client.evaluate(data=data, target="y", models=[LINEAR]))["interval"]
    wilson = stats.binomtest(100, 100).proportion_ci(method="wilson")
    assert (interval["lower"], interval["upper"], interval["method"]) == (
        pytest.approx(wilson.low),
        1,
        "wilson",
    )


@pytest.mark.parametrize("strategy", ["holdout", "leave_one_out", "bootstrap", "time_series"])
@pytest.mark.parametrize("grouped", [False, True])
def test_every_strategy_has_intervals_and_comparisons(client, strategy, grouped):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    table = numbers(x, y=3 * x[:, 0] + random.normal(size=200), g=np.arange(200) // 4)
    role = {"time" if strategy == "time_series" else "group": "g"} if grouped else {"exclude": ["g"]}
    result = client.evaluate(
        data=inline(table), target="y", models=[{"type": "ridge"}], cv={"strategy": strategy}, **role
    )
    rmse = figures(result)
    assert 0.4 < rmse["interval"]["lower"] < rmse["estimate"] < rmse["interval"]["upper"] < 1.7
    assert rmse["interval"]["approximate"] == (grouped or strategy == "time_series")
    assert result["models"][0]["versus_baseline"]["verdict"] == "better"


def test_a_missing_interval_says_why(client):
    cv = {"strategy": "holdout"}
    worst = figures(
        client.evaluate(
            data={"dataset": "diabetes"}, models=[{"type": "ridge"}], metrics=["max_error"], cv=cv
        )
    )
    assert worst["interval"] is None and "no interval" in worst["note"]


def test_verdicts_follow_the_metrics_direction_holm_and_the_margin(client):
    models = [{"type": "ridge", "params": {"alpha": alpha}} for alpha in (1, 1.01, 1e5)]
    result = client.evaluate(data={"dataset": "diabetes"}, models=models, margin=0.5)
    found = result["comparisons"]
    assert [each["verdict"] for each in found] == ["equivalent", "better", "better"]
    assert found[1]["difference"] < 0 and found[1]["probability_better"] > 0.99
    ordered = sorted(found, key=lambda each: each["p_value"])
    holm = np.maximum.accumulate([each["p_value"] * (3 - rank) for rank, each in enumerate(ordered)])
    assert [each["p_adjusted"] for each in ordered] == pytest.approx(np.minimum(holm, 1))


def test_identical_models_are_not_shown_to_differ_nor_to_be_certainly_equal(client):
    [found] = client.evaluate(data=IRIS, models=[LINEAR, LINEAR], margin=1e-6)["comparisons"]
    assert (found["difference"], found["p_value"], found["verdict"]) == (0, 1, "inconclusive")


def test_the_baseline_uses_all_rows_except_in_time(client):
    y = np.arange(60.0) ** 1.5
    request = {
        "data": inline(x=np.arange(60) % 7, y=y),
        "target": "y",
        "models": [{"type": "ridge"}],
        "metrics": ["mae"],
        "indices": "full",
    }
    for strategy, constant in [
        ("kfold", lambda train: y.mean()),
        ("time_series", lambda train: y[train].mean()),
    ]:
        result = client.evaluate(**request, cv={"strategy": strategy})
        expected = [
            np.abs(y[fold["test"]] - constant(fold["train"])).mean() for fold in result["splits"]["folds"]
        ]
        assert result["baseline"]["metrics"]["mae"]["scores"] == pytest.approx(expected)


def test_noise_seldom_beats_the_baseline(client):
    random, cv = np.random.default_rng(0), {"strategy": "kfold", "n_repeats": 4}
    tables = (inline(numbers(random.normal(size=(90, 4)), y=np.arange(90) % 3)) for _ in range(80))
    results = [
        client.evaluate(data=data, target="y", models=[{"type": "knn"}], cv=cv, metrics=["accuracy"])
        for data in tables
    ]
    wins = [result["models"][0]["versus_baseline"]["verdict"] == "better" for result in results]
    assert np.mean(wins) <= 0.05
    assert wins == ["no_better_than_baseline" not in findings(result) for result in results]


def test_equally_good_models_seldom_get_a_winner(client):
    random, verdicts = np.random.default_rng(0), []
    models = [
        {"type": "random_forest", "params": {"n_estimators": 3, "random_state": seed}} for seed in (1, 2)
    ]
    for _ in range(60):
        x = random.normal(size=(100, 5))
        data = inline(numbers(x, y=x[:, 0] + random.normal(size=100) > 0))
        verdicts.append(
            client.evaluate(data=data, target="y", models=models, cv={"n_repeats": 10})["comparisons"][0][
                "verdict"
            ]
        )
    assert np.mean(np.isin(verdicts, ["better", "worse"])) <= 0.05
