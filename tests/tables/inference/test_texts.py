import numpy as np
import pytest

from tests.tables.helpers import column


def test_texts_that_look_alike_are_one_category():
    typed = column(["caf\xe9 b", "cafe\u0301 b", " caf\xe9\xa0b ", "  "])
    assert typed.values.tolist() == [0, 0, 0, -1]


@pytest.mark.parametrize("prefix", ["", "customer/é/"])
def test_many_categories_are_in_code_point_order(prefix):
    random, letters = np.random.default_rng(0), np.array(["a", "b", "\x01", "é", "😀", "abababab"])
    texts = [f"{prefix}a" + "".join(random.choice(letters, size)) for size in random.integers(0, 12, 25_000)]
    typed = column(texts)
    assert len(typed.levels) > 10_000
    assert typed.levels.to_pylist() == sorted(set(texts))
    assert typed.cells(typed.values) == texts
