import pytest

from foldwise.engine.seam import Wanted
from tests.engine.shared.differential import SPLITS, awkward, candidate, compare, kfold

CLEAN_QUIRKS = [
    "collinear",
    "constant",
    "constant_in_a_fold",
    "badly_scaled",
    "offset",
    "outlier",
    "ties",
    "wide",
]
SETTINGS = [{}, {"kernel": "linear", "C": 0.3}, {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"}]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("quirk", CLEAN_QUIRKS)
def test_the_solver_gives_the_plain_paths_answers_to_the_last_bit(quirk, n_classes):
    problem = awkward(quirk, n_classes=n_classes)
    candidates = [candidate("svm", problem, **params) for params in SETTINGS]
    candidates.append(candidate("svm", problem, {"scale": "none"}, gamma=0.1, shrinking=False))
    assert compare(problem, candidates, kfold(120), Wanted(train=True, margins=True), tolerance=0).all()


@pytest.mark.parametrize("kind", SPLITS)
def test_every_kind_of_split_is_served(kind):
    problem = awkward(n_classes=2, n_rows=40, n_numeric=1)
    assert compare(problem, [candidate("svm", problem)], SPLITS[kind](40), tolerance=0).all()


def test_a_missing_class_and_an_early_stop_are_left_to_the_plain_path():
    problem = awkward("rare_class", n_classes=2)
    served = compare(problem, [candidate("svm", problem), candidate("svm", problem, max_iter=2)], kfold(120))
    assert served.sum(axis=0).tolist() == [3, 0]
