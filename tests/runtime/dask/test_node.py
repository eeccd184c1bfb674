import pytest

from foldwise.runtime.dask.node import mismatch, versions


@pytest.mark.parametrize("package", ["foldwise", "scikit-learn", "numpy", "scipy", "lightgbm", "xgboost"])
def test_another_version_of_what_decides_the_answers_is_named(package):
    assert mismatch(versions()) is None
    assert f"has {package} " in mismatch(versions() | {package: "0.0"}).detail
